/* The readers of HotSpot and CPython, on mock processes. */
#include <elf.h>
#include <errno.h>

#include "../fuzz/mock_process.h"
#include "base/clock.h"
#include "bpf/python.h"
#include "fixture.h"

#define JAVA_STACK "[stub] vtable chunks:0 demo.Shop.inner:11 demo.Shop.outer:21 demo.Shop.run:31"

static struct mock_process *mock;
static struct runtime_result result;

static void release(void) {
    g_clear_pointer(&mock, mock_process_free);
}

TestSuite(runtime, .fini = release);

static void attach(struct mock_process *process) {
    release();
    cr_assert_eq(mock_attach(mock = process), 0);
}

static void attach_jvm(unsigned version) {
    if (REGISTERS_MACHINE != EM_X86_64)
        cr_skip_test("needs x86-64");
    attach(mock_jvm_new(version));
}

static char *ask(enum runtime_operation operation, int64_t time_ns) {
    mock_ask(mock, operation, time_ns, &result);
    return mock_describe(mock, &result);
}

Test(runtime, java_is_unwound_through_stubs_inlining_and_the_interpreter) {
    for (unsigned version = 17; version <= 25; version += 8) {
        attach_jvm(version);
        assert_text(ask(RUNTIME_UNWIND, clock_now_ns()), JAVA_STACK);
        cr_assert(result.has_caller && !result.is_partial && result.caller.registers[REGISTER_PC] == MOCK_SIZE);
        for (unsigned i = 0; i < 3; i++) {
            g_free(ask(RUNTIME_NAME_FIELD, 0));
            cr_assert_not(result.is_handled);
        }
        assert_text(ask(RUNTIME_NAME_FIELD, 0), "demo.Shop.total:0");
        cr_assert(result.is_handled);
    }
}

Test(runtime, other_versions_are_left_to_perf_maps) {
    struct mock_process *all[] = {mock_jvm_new(16), mock_jvm_new(26), mock_python_new(10), mock_python_new(14)};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) {
        cr_expect_eq(mock_attach(all[i]), -ENOTSUP);
        mock_process_free(all[i]);
    }
}

Test(runtime, freed_code_has_no_name_and_no_guessed_caller) {
    attach_jvm(25);
    assert_text(ask(RUNTIME_UNWIND, clock_now_ns()), JAVA_STACK);
    mock_put(mock, mock->unloaded, 1);
    mock_set(mock, mock->outer_code, JVM_BLOB_NAME, 0);
    g_autofree char *stack = ask(RUNTIME_UNWIND, clock_now_ns());
    cr_assert(!strstr(stack, "outer") && (result.is_partial || !result.has_caller), "%s", stack);
}

Test(runtime, a_method_does_not_name_the_samples_of_an_unloaded_one) {
    attach_jvm(25);
    assert_text(ask(RUNTIME_UNWIND, clock_now_ns()), JAVA_STACK);
    int64_t before_ns = clock_now_ns();
    mock_put(mock, mock->unloaded, 1);
    mock_define_method(mock, mock->run, "successor", 40);
    assert_text(ask(RUNTIME_UNWIND, before_ns), "[stub] vtable chunks:0 demo.Shop.inner:11 demo.Shop.outer:21 ?:0");
    g_autofree char *stack = ask(RUNTIME_UNWIND, clock_now_ns());
    cr_assert(g_str_has_suffix(stack, " demo.Shop.successor:41"), "%s", stack);
}

Test(runtime, the_remnant_of_a_method_does_not_name_its_successor) {
    attach_jvm(25);
    assert_text(ask(RUNTIME_UNWIND, clock_now_ns()), JAVA_STACK);
    int64_t before_ns = clock_now_ns();
    mock_put(mock, mock->unloaded, 1);
    assert_text(ask(RUNTIME_UNWIND, before_ns), JAVA_STACK);
    mock_put(mock, mock->loaded, 2);
    mock_define_method(mock, mock->run, "successor", 40);
    g_autofree char *stack = ask(RUNTIME_UNWIND, clock_now_ns());
    cr_assert(g_str_has_suffix(stack, " demo.Shop.successor:41"), "%s", stack);
}

/* The pauses since the last call, as "WORK COUNT NS CAUSE;". */
static char *poll_pauses(void) {
    g_autoptr(GArray) activities = g_array_new(FALSE, FALSE, sizeof(struct runtime_activity));
    GString *text = g_string_new(NULL);
    mock_poll(mock, activities);
    for (unsigned i = 0; i < activities->len; i++) {
        const struct runtime_activity *activity = &g_array_index(activities, struct runtime_activity, i);
        if (activity->work <= RUNTIME_SAFEPOINT)
            g_string_append_printf(text, "%s %d %d %s;", activity->work == RUNTIME_GC ? "gc" : "other",
                                   (int)activity->count, (int)activity->ns, activity->cause);
    }
    return g_string_free(text, FALSE);
}

Test(runtime, a_collection_is_counted_once_whenever_it_is_read) {
    attach_jvm(17);
    assert_text(poll_pauses(), "");
    mock_put(mock, mock->safepoints, 1);
    mock_put(mock, mock->stopping_ns, 7);
    mock_put(mock, mock->collections, 1);
    mock_put(mock, mock->entered, 1000);
    assert_text(poll_pauses(), "");
    mock_put(mock, mock->left, 1500);
    mock_put(mock, mock->collection_ns, 500);
    assert_text(poll_pauses(), "gc 1 500 System.gc();");
    mock_put(mock, mock->safepoint_ns, 520);
    assert_text(poll_pauses(), "gc 0 27 ;");
    mock_put(mock, mock->safepoints, 2);
    mock_put(mock, mock->safepoint_ns, 600);
    assert_text(poll_pauses(), "other 1 80 ;");
}

Test(runtime, python_is_named_unless_its_code_object_was_replaced) {
    for (unsigned minor = 12; minor <= 13; minor++) {
        attach(mock_python_new(minor));
        assert_text(ask(RUNTIME_NAME_CAPTURE, 0), "total:8");
        cr_assert(!result.is_partial && result.frames[0].stack_address == mock->stack);
        mock->bytes[mock->capture + offsetof(struct python_frame, fingerprint)]++;
        assert_text(ask(RUNTIME_NAME_CAPTURE, 0), "?:0");
        mock_put(mock, mock->capture + sizeof(struct python_frame) + offsetof(struct python_frame, position),
                 PYTHON_STALE_ENTRY);
        assert_text(ask(RUNTIME_NAME_CAPTURE, 0), "");
    }
}
