/* What --since selects of a history in which the wall clock was stepped. */
#include <inttypes.h>

#include "base/units.h"
#include "fixture.h"
#include "query/sched/sched_answer.h"

TestSuite(epochs, .init = scratch_enter, .fini = scratch_leave);

enum {
    EPOCH_S = 100,
    DAY_S = 86400
};

/* An epoch for each of the clock's errors, with a switch in the middle of each second. */
static void write_store(const int64_t *errors_s, unsigned count) {
    struct recorder recorder = recorder_open(GIB);
    struct ring_writer *ring = recorder_begin(&recorder, 0, RING_SCHED, START_NS);
    int64_t time_ns = START_NS;
    for (unsigned epoch = 0; epoch < count; epoch++) {
        store_writer_set_wall_offset(recorder.writer, time_ns, WALL_OFFSET_NS + errors_s[epoch] * NS_PER_S);
        for (unsigned second = 0; second < EPOCH_S; second++) {
            ring_writer_add(ring, &(struct record){.type = RECORD_SWITCH, .time_ns = time_ns + NS_PER_S / 2});
            store_writer_flush(recorder.writer, time_ns += NS_PER_S, true);
        }
    }
    ring_writer_end(ring, time_ns);
    recorder_close(&recorder);
}

/* `since_s` counts from the start, on the right clock. */
static void expect_selection(int64_t since_s, int64_t recorded_s, bool leaves_out) {
    struct request request = request_of("store");
    g_autoptr(answer) answer = answer_new();
    g_autofree char *since = g_strdup_printf("@%" PRId64, (START_NS + WALL_OFFSET_NS) / NS_PER_S + since_s);
    request.selection.typed.since = since;
    cr_assert_eq(selection_parse(&request.selection, NULL), 0);
    request.by = BY_CPU;
    cr_assert_eq(query_sched(&request, answer, NULL), 0);
    const char *text = json_object_to_json_string(answer->doc);
    int64_t missing_ns = 0;
    for (size_t i = 0; i < doc_length(doc_get(answer->quality, "gaps")); i++)
        missing_ns += doc_int(doc_at(doc_get(answer->quality, "gaps"), i), "duration_ns");
    cr_expect_eq(doc_int(answer->window, "duration_ns") - missing_ns, recorded_s * NS_PER_S, "%s", text);
    cr_expect_eq(strstr(text, "add --until") != NULL, leaves_out, "%s", text);
}

Test(epochs, a_clock_that_was_wrong_for_a_while_hides_nothing_before_it) {
    write_store((const int64_t[]){0, -DAY_S, 0}, 3);
    expect_selection(EPOCH_S / 2, EPOCH_S / 2 + EPOCH_S, false);
}

Test(epochs, what_a_fast_clock_dated_later_is_left_out_with_a_note) {
    write_store((const int64_t[]){DAY_S, 0}, 2);
    expect_selection(EPOCH_S + 10, EPOCH_S - 10, true);
}
