#include "cli/record/harness_phases.h"

#include "base/error.h"
#include "cli/record/timer_calls.h"
#include "harness/jmh_windows.h"
#include "harness/loop_position.h"
#include "harness/streamed_windows.h"
#include "query/plan/plan_open.h"
#include "query/profile/stack_aggregate.h"
#include "wire/control.h"
#include "wire/frame.h"

/* A harness stops its timer at both ends of a window too. */
#define EDGE_SHARE 0.1

/* What the samples of an iteration show of a harness. */
struct evidence {
    struct symbolizer *symbolizer;
    struct range iteration;
    GArray *loop_samples; /* of JMH */
    GArray *benchmark_samples;
    GArray *pause_times; /* of the samples in which a benchmark stops or starts its timer, or is in a function that does
                            so in a loop */
    GHashTable *pausing; /* whether a function does, by its name */
    bool is_jmh;
};

static bool is_java(const struct source_location *location) {
    return location->place && location->place->kind == PLACE_JAVA;
}

/* Around a fixture, the loop reads the clock. In the mode "sample" it always does. */
static bool is_untimed(const struct source_location *const *locations, unsigned loop) {
    const char *function = locations[loop]->function;
    if (loop > 0 && is_java(locations[loop - 1]))
        return jmh_is_fixture(function, locations[loop - 1]->function);
    for (unsigned i = 0; i < loop && !g_str_has_suffix(function, "_sample_jmhStub"); i++)
        if (strstr(locations[i]->function, "clock_gettime") || strstr(locations[i]->function, "javaTimeNanos"))
            return true;
    return false;
}

static void examine_jmh_stack(struct evidence *evidence, const GPtrArray *stack, int64_t time_ns, uint32_t process) {
    const struct source_location *const *locations = (const void *)stack->pdata;
    for (unsigned i = 0; i < stack->len; i++) {
        if (!jmh_is_loop(locations[i]->function))
            continue;
        struct loop_sample sample = {time_ns, process, locations[i]->function, is_untimed(locations, i)};
        g_array_append_val(evidence->loop_samples, sample);
        return;
    }
}

static bool is_harness(const struct source_location *location) {
    return g_str_equal(location->function, "testing.(*B).runN") ||
           g_str_has_prefix(location->function, "benchmark::") || g_str_has_prefix(location->module, "libbenchmark");
}

static bool pauses_in_loop(struct evidence *evidence, const struct source_location *location) {
    void *name = (void *)(location->full_name ?: location->function), *pauses = NULL;
    if (!g_hash_table_lookup_extended(evidence->pausing, name, NULL, &pauses))
        g_hash_table_insert(evidence->pausing, name, pauses = GINT_TO_POINTER(calls_timer_in_loop(location)));
    return pauses;
}

/* A call of the timer is too short to be sampled, unless the operations are short too. */
static void examine_stack(struct evidence *evidence, const GPtrArray *stack, int64_t time_ns) {
    const struct source_location *const *locations = (const void *)stack->pdata;
    unsigned inner = stack->len;
    while (inner > 0 && !is_harness(locations[inner - 1]))
        inner--;
    while (inner > 0 && is_harness(locations[inner - 1]))
        inner--;
    struct benchmark_sample sample = {time_ns};
    bool pauses = false;
    for (unsigned depth = 0;
         depth < MIN(inner, BENCHMARK_DEPTH) && !source_location_is_in_kernel(locations[inner - 1 - depth]); depth++) {
        const struct source_location *location = locations[inner - 1 - depth];
        sample.functions[depth] = location->named ? location->function : location->module;
        pauses |= !location->is_library && pauses_in_loop(evidence, location);
    }
    for (unsigned i = 0; i < stack->len; i++)
        pauses |= is_timer_function(locations[i]->function);
    if (sample.functions[0])
        g_array_append_val(evidence->benchmark_samples, sample);
    if (pauses)
        g_array_append_val(evidence->pause_times, time_ns);
}

/* Off-CPU samples count too, since a benchmark may be blocked for most of its time. */
static void read_shard(struct query_plan *plan, struct shard *shard, void *context) {
    struct evidence *evidence = context;
    g_autoptr(cursor) cursor = cursor_new(plan, shard, RING_SAMPLES);
    g_autoptr(GPtrArray) stack = g_ptr_array_new();
    for (enum cursor_step step; (step = cursor_next(cursor));) {
        const struct task_ref *ref =
            step == CURSOR_RECORD && cursor->record.type == RECORD_SAMPLE ? cursor_selected_ref(cursor) : NULL;
        int64_t time_ns = ref ? cursor->record.time_ns - cursor->segment_range->shift_ns : 0;
        if (!ref || time_ns < evidence->iteration.from_ns || time_ns > evidence->iteration.to_ns)
            continue;
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
        stack_symbolize(cursor, evidence->symbolizer, &cursor->record, stack);
        if (evidence->is_jmh)
            examine_jmh_stack(evidence, stack, time_ns, ref->identities[IDENTITY_PROCESS]->number);
        else
            examine_stack(evidence, stack, time_ns);
    }
}

/* A window is as long as the time that was timed, so with pauses in it it holds fewer operations than the row. */
static void uncount_paused(struct timings *timings, const GArray *pause_times) {
    for (unsigned i = 0; i < timings->windows->len; i++) {
        struct benchmark_window *window = &g_array_index(timings->windows, struct benchmark_window, i);
        int64_t edge_ns = (int64_t)(EDGE_SHARE * (double)(window->to_ns - window->from_ns));
        for (unsigned j = 0; window->ops > 0 && j < pause_times->len; j++) {
            int64_t time_ns = g_array_index(pause_times, int64_t, j);
            if (time_ns < window->from_ns + edge_ns || time_ns > window->to_ns - edge_ns)
                continue;
            window->ops = 0;
            timings_remark(timings, window->name, "no operations, since the timer is stopped within the loop");
        }
    }
}

static int place_by_samples(struct timings *timings, const char *store, struct daemon_client *client,
                            json_object *iteration, GError **error) {
    g_autoptr(json_object) flush = control_request("flush");
    g_autoptr(answer) unused = answer_new();
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(symbolizer) symbolizer = NULL;
    struct range range = {doc_int(iteration, "start_ns"), doc_int(iteration, "end_ns")};
    struct request request = request_of_run(store, daemon_client_run_id(client));
    request.pending_iteration = iteration;
    int r =
        daemon_client_call(client, flush, error) ?: plan_open(&request, RING_BIT(RING_SAMPLES), unused, &plan, error);
    if (r != 0)
        return r;
    r = symbolizer_new(&request, SYMBOLIZE_SYMBOLS, plan->store, unused, &symbolizer, error);
    if (r != 0)
        return r;
    g_autoptr(GArray) loop_samples = g_array_new(FALSE, FALSE, sizeof(struct loop_sample));
    g_autoptr(GArray) pause_times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    g_autoptr(GArray) benchmark_samples = g_array_new(FALSE, FALSE, sizeof(struct benchmark_sample));
    g_autoptr(GHashTable) pausing = g_hash_table_new(NULL, NULL);
    struct evidence evidence = {
        symbolizer, range, loop_samples, benchmark_samples, pause_times, pausing, g_str_equal(timings->harness, "jmh")};
    plan_each_shard(plan, read_shard, &evidence);
    if (evidence.is_jmh)
        return timings_place_jmh(timings, loop_samples, error);
    timings_find_loops(timings, benchmark_samples);
    uncount_paused(timings, pause_times);
    return 0;
}

static int place_windows(struct timings *timings, const GArray *growth, const char *store, struct daemon_client *client,
                         json_object *iteration, GError **error) {
    if (g_str_equal(timings->harness, "jmh-csv"))
        return error_set(error, ENOTSUP, "JMH's CSV does not give the iterations; use -rf json");
    if (g_str_equal(timings->harness, "jmh"))
        return place_by_samples(timings, store, client, iteration, error);
    if (!timings->rows->len)
        return 0;
    if (!growth)
        return error_set(error, ENOTSUP, "the folder of the results could not be watched with inotify");
    int r = timings_place_streamed(timings, growth, doc_int(iteration, "start_ns"), error);
    return r != 0 || !timings->windows->len ? r : place_by_samples(timings, store, client, iteration, error);
}

/* A benchmark may have begun within --delay. */
static void drop_early_windows(struct timings *timings, int64_t start_ns) {
    for (unsigned i = timings->windows->len; i-- > 0;) {
        const struct benchmark_window *window = &g_array_index(timings->windows, struct benchmark_window, i);
        if (window->from_ns >= start_ns)
            continue;
        timings_remark(timings, window->name, "what began before the iteration did is in no phase");
        g_array_remove_index_fast(timings->windows, i);
    }
}

static bool fits_message(json_object *iteration) {
    auto_bytes struct bytes encoded = {0};
    doc_encode(iteration, &encoded);
    return encoded.size <= FRAME_SIZE_MAX && doc_weigh(span_of(encoded.data, encoded.size)) <= FRAME_WEIGHT_MAX;
}

void harness_phases_attach(struct timings *timings, const GArray *growth, const char *store,
                           struct daemon_client *client, json_object *iteration) {
    if (doc_get(iteration, "marks") || !timings->harness)
        return;
    g_autoptr(GError) error = NULL;
    if (place_windows(timings, growth, store, client, iteration, &error) == 0) {
        drop_early_windows(timings, doc_int(iteration, "start_ns"));
        g_autofree char *remarks = timings_describe_remarks(timings);
        doc_set_string(iteration, "phases_note", remarks);
        doc_set(iteration, "marks", timings_to_marks(timings, doc_int(iteration, "start_ns")));
        if (!fits_message(iteration))
            error_format(&error, E2BIG, 0, "there are too many; run fewer at a time");
    }
    if (error || !doc_get(iteration, "marks"))
        json_object_object_del(iteration, "marks");
    g_autofree char *failure = error ? g_strconcat("the benchmarks have no phases: ", error->message, NULL) : NULL;
    if (failure)
        doc_set_string(iteration, "phases_note", failure);
    if (!doc_get(iteration, "phases_note"))
        json_object_object_del(iteration, "phases_note");
}
