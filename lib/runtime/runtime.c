#include "runtime/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/offload.h"
#include "base/units.h"
#include "elf/elf_file.h"
#include "format/dictionary_entry.h"

#define CALL_WAIT_NS (200 * NS_PER_MS)
#define CALL_BUDGET (64 * MIB)
#define ATTACH_RETRY_NS (5 * NS_PER_MS)
#define SYMBOL_TABLE_MAX (16 * MIB)

/* Beyond a burst, waiting for all helpers may take one part in WAIT_ONE_IN of the time, so that no process can stall
 * the recording of the others. */
#define WAIT_BURST_NS (500 * NS_PER_MS)
enum {
    WAIT_ONE_IN = 3
};

static const struct runtime_class *const classes[RUNTIME_KIND_COUNT] = {
    [RUNTIME_HOTSPOT] = &hotspot_runtime, [RUNTIME_PYTHON] = &python_runtime};

/* A helper's call holds a reference. */
struct runtime {
    const struct runtime_class *class;
    struct module module;
    _Atomic bool is_attached, is_unknown, was_used;

    GMutex mutex;         /* guards the rest, which a call in progress has to itself */
    struct offload *late; /* a call that has outlasted its caller's wait; or NULL */
    GArray *binaries;     /* NULL once they have been searched */
    struct runtime_target target;
    void *vm;
    int64_t retry_ns, retry_interval_ns;
};

struct call {
    struct runtime *runtime;
    bool is_query;
    struct runtime_query query; /* owns its stack and its capture */
    struct runtime_result result;
};

static _Atomic int64_t waits_paid_ns; /* the time until which past waits use up the allowance */

enum runtime_kind runtime_kind_of(const char *path) {
    const char *name = strrchr(path, '/');
    for (enum runtime_kind kind = RUNTIME_NONE + 1; name && REGISTERS_MACHINE == EM_X86_64 && kind < RUNTIME_KIND_COUNT;
         kind++)
        for (const char *const *pattern = classes[kind]->binaries; *pattern; pattern++)
            if (fnmatch(*pattern, name + 1, 0) == 0)
                return kind;
    return RUNTIME_NONE;
}

static void binary_clear(void *binary) {
    offload_close(&((struct runtime_binary *)binary)->fd);
}

struct runtime *runtime_new(enum runtime_kind kind, uint32_t pid, GArray *binaries) {
    g_autofree char *identity = g_strdup_printf("runtime %u %u %" PRId64, kind, pid, clock_read_ns(CLOCK_REALTIME));
    struct runtime *runtime = g_atomic_rc_box_new(struct runtime);
    *runtime = (struct runtime){classes[kind],
                                {.kind = MODULE_RUNTIME,
                                 .path = g_strdup(classes[kind]->module),
                                 .object = object_key_of(identity, strlen(identity))},
                                .binaries = binaries,
                                .target = {pid, {.fd = -1}, place_writer_new()}};
    g_array_set_clear_func(binaries, binary_clear);
    g_mutex_init(&runtime->mutex);
    entry_hash(ENTRY_MODULE, &runtime->module.entry);
    return runtime;
}

static void runtime_clear(void *pointer) {
    struct runtime *runtime = pointer;
    if (runtime->vm)
        runtime->class->detach(runtime->vm);
    g_clear_pointer(&runtime->binaries, g_array_unref);
    fd_close(&runtime->target.memory.fd);
    place_writer_free(runtime->target.places);
    entry_clear(ENTRY_MODULE, &runtime->module.entry);
    g_mutex_clear(&runtime->mutex);
}

void runtime_free(struct runtime *runtime) {
    if (!runtime)
        return;
    offload_release(runtime->late);
    g_atomic_rc_box_release_full(runtime, runtime_clear);
}

const struct module *runtime_module(const struct runtime *runtime) {
    return &runtime->module;
}

/* Returns whether the binary defines them all. */
static bool find_symbols(struct runtime *runtime, const struct runtime_binary *binary) {
    g_autoptr(elf_file) file = NULL;
    GElf_Shdr header, names_header;
    Elf_Scn *section = elf_file_open(binary->fd, &file) == 0 ? elf_file_section(file, ".dynsym", &header) : NULL;
    if (!section)
        return false;
    struct span table = elf_section_span(section, SYMBOL_TABLE_MAX);
    struct span names = elf_section_span(elf_file_section(file, ".dynstr", &names_header), SYMBOL_TABLE_MAX);
    const char *const *wanted = runtime->class->symbols;
    uint32_t found = 0;
    for (Elf64_Sym symbol; span_left(&table) && span_left(&names) && !names.end[-1];) {
        span_read(&table, &symbol, sizeof symbol);
        for (unsigned i = 0; symbol.st_shndx != SHN_UNDEF && symbol.st_name < span_left(&names) && wanted[i]; i++) {
            if (!g_str_equal(names.at + symbol.st_name, wanted[i]))
                continue;
            runtime->target.symbols[i] = symbol.st_value + binary->bias;
            found |= 1U << i;
        }
    }
    return found == (1U << g_strv_length((GStrv)wanted)) - 1;
}

static int open_target(struct runtime *runtime) {
    g_autoptr(GArray) binaries = g_steal_pointer(&runtime->binaries);
    g_autofree char *path = g_strdup_printf("/proc/%u/mem", runtime->target.pid);
    runtime->target.memory.fd = open(path, O_RDONLY | O_CLOEXEC);
    for (unsigned i = 0; runtime->target.memory.fd >= 0 && i < binaries->len; i++)
        if (find_symbols(runtime, &g_array_index(binaries, struct runtime_binary, i)))
            return 0;
    return -ENOENT;
}

static void attach(struct runtime *runtime) {
    int r = (runtime->binaries ? open_target(runtime) : 0) ?: runtime->class->attach(&runtime->target, &runtime->vm);
    runtime->retry_interval_ns = runtime->retry_interval_ns / 4 * 5 + ATTACH_RETRY_NS;
    runtime->retry_ns = clock_now_ns() + runtime->retry_interval_ns;
    runtime->is_unknown = r != 0 && (r != -EAGAIN || runtime->target.memory.is_gone);
    runtime->is_attached = r == 0;
}

static void answer(struct runtime *runtime, const struct runtime_query *query, struct runtime_result *result) {
    result->is_handled = result->has_caller = result->is_partial = result->is_past_copy = false;
    result->count = 0;
    runtime->target.memory.has_missed = false;
    runtime->class->operations[query->operation](runtime->vm, query, result);
}

static void run_call(void *pointer) {
    struct call *call = pointer;
    struct process_memory *memory = &call->runtime->target.memory;
    memory->may_block = true;
    memory->budget = CALL_BUDGET;
    if (call->is_query)
        answer(call->runtime, &call->query, &call->result);
    else
        attach(call->runtime);
    memory->may_block = false;
}

static void call_free(void *pointer) {
    struct call *call = pointer;
    g_free((void *)call->query.state.stack.at);
    g_free((void *)call->query.capture.at);
    g_atomic_rc_box_release_full(call->runtime, runtime_clear);
    g_free(call);
}

static struct span span_copy(struct span span) {
    return span_of(g_memdup2(span.at, span_left(&span)), span_left(&span));
}

/* Attaches if `query` is NULL. Returns whether the call has ended. */
static bool call_helper(struct runtime *runtime, const struct runtime_query *query, struct runtime_result *ret_result) {
    int64_t start_ns = clock_now_ns(), paid_ns = MAX(waits_paid_ns, start_ns);
    if (paid_ns - start_ns > WAIT_ONE_IN * WAIT_BURST_NS)
        return false;
    struct call *call = g_new(struct call, 1);
    call->runtime = g_atomic_rc_box_acquire(runtime);
    call->is_query = query;
    call->query = query ? *query : (struct runtime_query){0};
    call->query.state.stack = span_copy(call->query.state.stack);
    call->query.capture = span_copy(call->query.capture);
    runtime->late = offload_start(run_call, call_free, call);
    bool has_ended = offload_wait(runtime->late, CALL_WAIT_NS);
    waits_paid_ns = paid_ns + WAIT_ONE_IN * (clock_now_ns() - start_ns);
    if (has_ended && query)
        memcpy(ret_result, &call->result,
               offsetof(struct runtime_result, frames) + call->result.count * sizeof *call->result.frames);
    if (has_ended)
        g_clear_pointer(&runtime->late, offload_release);
    return has_ended;
}

static bool is_free(struct runtime *runtime) {
    if (runtime->late && offload_wait(runtime->late, 0))
        g_clear_pointer(&runtime->late, offload_release);
    return !runtime->late;
}

const struct runtime_target *runtime_prepare(struct runtime *runtime, int64_t time_ns) {
    if (!runtime->was_used)
        runtime->was_used = true;
    if (G_UNLIKELY(!runtime->is_attached) && !runtime->is_unknown) {
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&runtime->mutex);
        if (is_free(runtime) && !runtime->is_attached && !runtime->is_unknown &&
            time_ns >= runtime->retry_ns - runtime->retry_interval_ns / 2)
            call_helper(runtime, NULL, NULL);
    }
    return runtime->is_attached ? &runtime->target : NULL;
}

void runtime_ask(struct runtime *runtime, const struct runtime_query *query, struct runtime_result *ret_result) {
    ret_result->is_handled = false;
    if (!runtime_prepare(runtime, query->time_ns) || !runtime->class->operations[query->operation])
        return;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&runtime->mutex);
    if (!is_free(runtime))
        return;
    answer(runtime, query, ret_result);
    if (runtime->target.memory.has_missed &&
        (!call_helper(runtime, query, ret_result) || runtime->target.memory.has_missed))
        ret_result->is_handled = false;
}

bool runtime_take_use(struct runtime *runtime) {
    return atomic_exchange(&runtime->was_used, false);
}

bool runtime_is_attached(const struct runtime *runtime) {
    return runtime->is_attached;
}

bool runtime_has_activities(const struct runtime *runtime) {
    return !runtime->is_unknown && runtime->class->poll;
}

void runtime_poll(struct runtime *runtime, GArray *activities) {
    if (runtime->is_attached && runtime->class->poll)
        runtime->class->poll(runtime->vm, &(struct process_memory){runtime->target.memory.fd, true, CALL_BUDGET},
                             activities);
}

size_t runtime_encoded_size(struct runtime *runtime) {
    return place_writer_size(runtime->target.places);
}

void runtime_encode(struct runtime *runtime, struct bytes *places, struct bytes *code) {
    g_autoptr(json_object) facts = json_object_new_object();
    doc_set_int(facts, "machine", REGISTERS_MACHINE);
    doc_set_bool(facts, "has_inexact_lines", runtime->is_attached && runtime->target.has_inexact_lines);
    doc_encode(facts, places);
    doc_encode(facts, code);
    size_t empty_size = code->size;
    place_writer_encode(runtime->target.places, places, code);
    code->size = code->size > empty_size ? code->size : 0;
}
