#include "query/sched/offcpu_stacks.h"

#include <inttypes.h>

#include "base/lower_bound.h"
#include "base/order.h"
#include "base/text.h"
#include "query/profile/sample_cursor.h"
#include "query/symbolize/runtime_names.h"

struct offcpu_sample {
    uint32_t thread;
    bool is_resuming;
    int64_t time_ns;
    struct offcpu_stack stack;
};

static void place_free(void *pointer) {
    g_ptr_array_unref(((struct wait_place *)pointer)->stack);
    g_free(pointer);
}

/* The frames of the tracepoint and the scheduler are the same for every wait. */
static unsigned first_frame(const GPtrArray *locations) {
    unsigned first = 0;
    for (unsigned i = 0; i + 1 < locations->len && source_location_is_in_kernel(locations->pdata[i]); i++)
        if (g_strv_contains((const char *const[]){"__schedule", "schedule", NULL},
                            ((const struct source_location *)locations->pdata[i])->function))
            first = i + 1;
    return first;
}

/* The address of a lock on the heap differs between executions, and there may be one for each object. */
static char *name_futex(struct symbolizer *symbolizer, const struct sample_cursor *at, const GPtrArray *locations) {
    const struct source_location *const *stack = (const void *)locations->pdata;
    const struct record *record = &at->cursor->record;
    g_autofree char *field = NULL;
    const char *variable = symbolizer_variable(symbolizer, record->access.region, sample_cursor_address(at), &field);
    if (variable)
        return g_strdup(field ?: variable);
    if (stack_kind_of(stack, locations->len) == STACK_LOCK)
        return g_strdup_printf(HEAP_LOCK_PREFIX "%s", stack_own_frame(stack, locations->len)->function);
    return g_strdup_printf("futex at 0x%" PRIx64 " in %s", sample_cursor_address(at), record->access.region->name);
}

static bool is_in_java(const struct source_location *location) {
    return g_str_equal(location->module, JAVA_MODULE) && *location->function != '[';
}

/* The address of a JVM's futex says nothing. What the program called does. NULL for other stacks. */
static const char *java_object_of(const GPtrArray *locations) {
    const char *called = NULL;
    for (unsigned i = 0; i < locations->len; i++) {
        const struct source_location *location = locations->pdata[i];
        if (g_str_has_prefix(location->function, "SafepointSynchronize::block"))
            return "a safepoint";
        if (!called && g_str_has_prefix(location->function, "ObjectMonitor::enter"))
            return "a monitor";
        if (!called && g_str_has_prefix(location->function, "Mutex::lock"))
            return "the JVM";
        if (is_in_java(location) && !location->is_library)
            return called ?: "the JVM";
        called = is_in_java(location) ? location->function : called;
    }
    return called;
}

/* What a stack waits on. `futex` is the sample's access, or NULL. It is used only if the stack is in futex code. */
static const char *object_of(const struct offcpu_stacks *stacks, const GPtrArray *locations,
                             const struct sample_cursor *futex) {
    const char *call = NULL;
    for (unsigned i = 0; i < locations->len && source_location_is_in_kernel(locations->pdata[i]); i++) {
        const char *function = ((const struct source_location *)locations->pdata[i])->function,
                   *prefix = strstr(function, "_sys_");
        call = g_str_has_prefix(function, "__") && prefix ? prefix + strlen("_sys_")
               : strstr(function, "page_fault")           ? "page fault"
                                                          : call;
        call = g_str_has_prefix(function, "ksys_") ? function + strlen("ksys_") : call;
        if (futex && strstr(function, "futex") && java_object_of(locations))
            return java_object_of(locations);
        if (futex && strstr(function, "futex")) {
            g_autofree char *name = name_futex(stacks->symbolizer, futex, locations);
            return g_string_chunk_insert_const(stacks->strings, name);
        }
    }
    return call;
}

static bool is_idle_function(const char *function) {
    static const char *const parts[] = {"nanosleep",
                                        "pthread_join",
                                        "pthread_clockjoin",
                                        "do_wait",
                                        "sigsuspend",
                                        "sys_pause",
                                        "JVM_Sleep",
                                        "java.lang.Thread.join",
                                        "java.lang.ProcessImpl.waitFor"};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (strstr(function, parts[i]))
            return true;
    return false;
}

/* A thread of Go's runtime that has no goroutine to run. */
static bool is_go_scheduler(const char *function) {
    static const char *const functions[] = {"runtime.schedule",       "runtime.stopm",         "runtime.sysmon",
                                            "runtime.templateThread", "os/signal.signal_recv", NULL};
    return g_strv_contains(functions, function);
}

uint32_t offcpu_stacks_place(const struct offcpu_stacks *stacks, const GPtrArray *locations, const char *object) {
    struct wait_place place = {.object = object, .stack = g_ptr_array_new()};
    g_autoptr(GString) key = g_string_new(place.object);
    bool is_in_jvm = false;
    for (unsigned i = first_frame(locations); i < locations->len; i++) {
        const struct source_location *location = locations->pdata[i];
        place.is_idle |= (location->is_library || source_location_is_in_kernel(location)) && !place.location &&
                         is_idle_function(location->function);
        place.is_go_scheduler |= !place.location && is_go_scheduler(location->function);
        is_in_jvm |= g_str_equal(location->module, "libjvm.so");
        g_ptr_array_add(place.stack, (void *)location);
        g_string_append_printf(key, "\n%p", (const void *)location->function);

        place.location = place.location ?: location->is_library ? NULL : location;
    }
    /* A JVM's own threads, and those of its pools, wait for work. */
    place.is_idle |= place.is_go_scheduler || (is_in_jvm && !place.location);
    const struct source_location *const *stack = (const void *)place.stack->pdata;
    place.location = stack_own_frame(stack, place.stack->len);
    place.kind = stack_kind_of(stack, place.stack->len);
    place.operation = place.kind == STACK_DISK ? stack_disk_operation(stack, place.stack->len) : NULL;
    place.function = place.location->function;
    g_string_append_printf(key, ":%u", place.location->line);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(stacks->numbers, key->str));
    if (number) {
        g_ptr_array_unref(place.stack);
        return number;
    }
    g_ptr_array_add(stacks->places, g_memdup2(&place, sizeof place));
    g_hash_table_insert(stacks->numbers, g_strdup(key->str), GUINT_TO_POINTER(stacks->places->len));
    return stacks->places->len;
}

uint32_t offcpu_stacks_place_at(const struct offcpu_stacks *stacks, const struct sample_cursor *at, bool has_access) {
    g_autoptr(GPtrArray) locations = g_ptr_array_new();
    stack_symbolize(at->cursor, stacks->symbolizer, &at->sample, locations);
    return offcpu_stacks_place(stacks, locations, object_of(stacks, locations, has_access ? at : NULL));
}

static void read_shard(struct query_plan *plan, struct shard *shard, void *context) {
    const struct offcpu_stacks *stacks = context;
    GArray *samples = stacks->samples;
    g_autoptr(cursor) cursor = cursor_new_whole(plan, shard, RING_SAMPLES);
    cursor->quiet = true;
    unsigned last = 0;
    for (struct sample_cursor at = {cursor, .wants_blocking = true}; sample_cursor_next(&at);) {
        if (offcpu_sample_is(&at.sample, EVENT_WAKING))
            continue;
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
        bool is_access = cursor->record.type == RECORD_ACCESS;
        struct offcpu_sample sample = {at.ref->identities[IDENTITY_THREAD]->number,
                                       offcpu_sample_is(&at.sample, EVENT_RESUMING),
                                       at.sample.time_ns,
                                       {.period = (uint32_t)at.sample.sample.period}};
        last = is_access ? last : g_array_append_val(samples, sample)->len - 1;
        g_array_index(samples, struct offcpu_sample, last).stack.place = offcpu_stacks_place_at(stacks, &at, is_access);
    }
}

static int compare_samples(const void *left, const void *right) {
    const struct offcpu_sample *a = left, *b = right;
    return ORDER_OF(a->thread, b->thread) ?: ORDER_OF(a->time_ns, b->time_ns);
}

struct offcpu_stacks *offcpu_stacks_new(struct symbolizer *symbolizer) {
    struct offcpu_stacks *stacks = g_new(struct offcpu_stacks, 1);
    *stacks = (struct offcpu_stacks){
        g_ptr_array_new_with_free_func(place_free), g_array_new(FALSE, FALSE, sizeof(struct offcpu_sample)),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), symbolizer, g_string_chunk_new(1024)};
    return stacks;
}

struct offcpu_stacks *offcpu_stacks_read(struct query_plan *plan, struct symbolizer *symbolizer) {
    struct offcpu_stacks *stacks = offcpu_stacks_new(symbolizer);
    plan_each_shard(plan, read_shard, stacks);
    g_array_sort(stacks->samples, compare_samples);
    return stacks;
}

void offcpu_stacks_free(struct offcpu_stacks *stacks) {
    if (!stacks)
        return;
    g_ptr_array_unref(stacks->places);
    g_array_unref(stacks->samples);
    g_hash_table_unref(stacks->numbers);
    g_string_chunk_free(stacks->strings);
    g_free(stacks);
}

struct offcpu_stack offcpu_stacks_find(const struct offcpu_stacks *stacks, const struct task_ref *ref,
                                       const struct blocked_interval *wait, unsigned *hint) {
    const struct offcpu_sample *all = (const void *)stacks->samples->data;
    struct offcpu_sample wanted = {ref->identities[IDENTITY_THREAD]->number, .time_ns = wait->left_ns};
    unsigned low = *hint;
    if (low == 0 || compare_samples(&all[low - 1], &wanted) >= 0 ||
        (low < stacks->samples->len && compare_samples(&all[low], &wanted) < 0))
        *hint = low = COUNT_LEADING(at, stacks->samples->len, compare_samples(&all[at], &wanted) < 0);
    if (low == stacks->samples->len || all[low].thread != wanted.thread)
        return (struct offcpu_stack){0};
    bool found = all[low].is_resuming ? all[low].time_ns >= wait->resumed_ns &&
                                            all[low].time_ns <= wait->resumed_ns + OFFCPU_LAG_MAX_NS &&
                                            wait->woken_ns - wait->left_ns > LONG_WAIT_NS / 2
                                      : all[low].time_ns <= MIN(wait->left_ns + OFFCPU_LAG_MAX_NS, wait->woken_ns);
    return found ? all[low].stack : (struct offcpu_stack){0};
}
