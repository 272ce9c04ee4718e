/* Records what runtimes do besides running their programs, which the JIT thread reads from their counters. */
#include "base/clock.h"
#include "daemon/sources/sources.h"
#include "format/dictionary_entry.h"
#include "track/jit_watcher.h"

#define CATCH_UP_NS (100 * NS_PER_MS)

struct runtimes {
    struct collector *collector;
    GArray *pending; /* struct runtime_activity that end after the collector's last drain */
};

static void add_record(const struct collector *collector, struct runtime_activity *activity) {
    const struct task *task = task_table_find(collector->tasks, activity->pid);
    struct event_info cause = {.name = activity->cause};
    entry_hash(ENTRY_EVENT, &cause.entry);
    if (task)
        ring_writer_add(
            collector_first_cpu(collector)->rings[RING_SUMMARY],
            &(struct record){RECORD_RUNTIME, collector->drained_ns, activity->end_ns - activity->start_ns, &task->info,
                             .runtime = {*cause.name ? &cause : NULL, activity->work, (uint64_t)activity->count,
                                         activity->ns, collector->drained_ns - activity->end_ns}});
}

static bool record_until(struct runtimes *source, int64_t time_ns) {
    bool is_complete =
        jit_watcher_take_activities(archiver_jits(source->collector->archiver), time_ns, source->pending);
    unsigned kept = 0;
    for (unsigned i = 0; i < source->pending->len; i++) {
        struct runtime_activity *activity = &g_array_index(source->pending, struct runtime_activity, i);
        if (activity->end_ns <= source->collector->drained_ns)
            add_record(source->collector, activity);
        else
            g_array_index(source->pending, struct runtime_activity, kept++) = *activity;
    }
    g_array_set_size(source->pending, kept);
    return is_complete && !kept;
}

static bool catch_up(void *source, int64_t time_ns) {
    return record_until(source, time_ns) || clock_now_ns() - time_ns > CATCH_UP_NS;
}

static void maintain(void *source) {
    record_until(source, 0);
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    (void)error;
    struct runtimes source = {collector, g_array_new(FALSE, FALSE, sizeof(struct runtime_activity))};
    *ret_source = g_memdup2(&source, sizeof source);
    return 0;
}

static void stop(void *pointer) {
    struct runtimes *source = pointer;
    g_array_unref(source->pending);
    g_free(source);
}

const struct source_class runtimes_source = {
    .name = "runtimes", .start = start, .stop = stop, .maintain = maintain, .catch_up = catch_up};
