#include "compare/load_functions.h"

#include <math.h>

#include "base/lower_bound.h"
#include "base/u128_map.h"
#include "compare/metric_delta.h"
#include "compare/stable_name.h"
#include "query/plan/marks.h"
#include "query/profile/stack_aggregate.h"

/* A span's profile is used if sampling was throttled for at most one part in this many. */
enum {
    THROTTLED_ONE_IN = 4
};

/* The time whose samples are added up together: an iteration, or a slice of a benchmark. */
struct profile_span {
    int64_t from_ns, to_ns;
    int64_t selected_ns;
    unsigned iteration;
    struct measured_benchmark *benchmark; /* or NULL */
    double ops;
    unsigned fork, repeat; /* the latter is its position in the `repeats` of the benchmark's functions */
    bool is_unused;
};

/* A function's sampled time on one CPU in one span. */
struct sampled_time {
    struct metric *metric;
    uint32_t cpu, span;
    int64_t ns;
};

struct profile_loader {
    struct measurements *measurements;
    GArray *spans;
    struct u128_map metric_numbers; /* by location and benchmark */
    GArray *times;
    struct u128_map time_numbers;
};

#define FOR_EACH_SPAN(span, spans)                             \
    for (struct profile_span * (span) = (void *)(spans)->data; \
         (span) < (struct profile_span *)(void *)(spans)->data + (spans)->len; (span)++)

static void add_iteration_spans(const struct measurements *measurements, const struct query_plan *plan, GArray *spans) {
    for (unsigned i = 0; i < measurements->count; i++) {
        json_object *iteration = doc_at(plan->iterations, i);
        struct profile_span span = {doc_int(iteration, "start_ns"), doc_int(iteration, "end_ns"),
                                    measurements->iterations[i].wall_ns, i};
        g_array_append_val(spans, span);
    }
}

static void add_slice_spans(struct measurements *measurements, const struct query_plan *plan, GArray *spans) {
    g_autoptr(GArray) slices = marks_slice_benchmarks(plan->iterations, plan->selection.phase);
    for (const struct benchmark_slice *slice = (const void *)slices->data, *end = slice + slices->len; slice < end;
         slice++) {
        bool is_used = slice->ops > 0 && !measurements->iterations[slice->iteration].exit_code;
        struct profile_span span = {slice->from_ns,
                                    slice->to_ns,
                                    slice->to_ns - slice->from_ns,
                                    slice->iteration,
                                    is_used ? measurements_add_benchmark(measurements, slice->name) : NULL,
                                    slice->ops,
                                    slice->fork,
                                    .is_unused = !is_used};
        g_array_append_val(spans, span);
    }
}

/* A function's metric, keyed by a name that is stable across builds: without its address, its binary's name or the
 * compiler's numbering. */
static struct metric *add_metric(struct measurements *measurements, const struct source_location *location,
                                 struct measured_benchmark *benchmark) {
    const char *versions = strstr(location->module, ".so");
    g_autofree char *name =
        location->named ? stable_name(location->function)
        : versions ? g_strdup_printf(UNNAMED_PREFIX "%.*s.so]", (int)(versions - location->module), location->module)
                   : g_strdup_printf(UNNAMED_PREFIX "%s]", location->is_library ? location->module : "the program");
    struct metric *metric =
        measurements_add(measurements, &(struct metric){METRIC_FUNCTION, name, (char *)"ns", (char *)location->module,
                                                        1, .benchmark = benchmark});
    metric->full_name = metric->full_name ?: location->full_name ? stable_name(location->full_name) : NULL;
    return metric;
}

static void add_stack(void *context, const struct stack_totals *totals) {
    struct profile_loader *loader = context;
    const struct profile_span *spans = (const void *)loader->spans->data;
    unsigned begun = COUNT_LEADING(at, loader->spans->len, spans[at].from_ns <= totals->time_ns);
    unsigned span = begun ? begun - 1 : 0;
    if (span >= loader->spans->len || spans[span].is_unused)
        return;
    uint32_t *known =
        u128_map_at(&loader->metric_numbers, (uintptr_t)totals->locations[0], (uintptr_t)spans[span].benchmark);
    struct metric *metric = *known ? g_array_index(loader->times, struct sampled_time, *known - 1).metric
                                   : add_metric(loader->measurements, totals->locations[0], spans[span].benchmark);
    struct sampled_time time = {metric, totals->cpu, span};
    uint32_t *number = u128_map_at(&loader->time_numbers, (uintptr_t)metric, (uint64_t)time.cpu << 32 | span);
    *known = *number = *number ?: g_array_append_val(loader->times, time)->len;
    g_array_index(loader->times, struct sampled_time, *number - 1).ns += totals->weight_ns;
    metric->resolution = MAX(metric->resolution, (double)totals->weight_ns / (double)totals->samples);
    row_add(loader->measurements->profile->quality, "samples", totals->samples);
}

/* Adds up the throttles of each CPU in a span. Returns false if it has other gaps, or too many. */
static bool sum_throttles(const GArray *gaps, int64_t from_ns, int64_t to_ns, unsigned span,
                          struct u128_map *throttled_us) {
    for (const struct gap *gap = (const void *)gaps->data, *end = gap + gaps->len; gap < end; gap++) {
        if (gap->start_ns >= to_ns || gap->end_ns <= from_ns)
            continue;
        uint32_t *us = u128_map_at(throttled_us, gap->cpu, span);
        *us += (uint32_t)((MIN(gap->end_ns, to_ns) - MAX(gap->start_ns, from_ns)) / NS_PER_US);
        if (!gap_is_throttle(gap) || *us * NS_PER_US * THROTTLED_ONE_IN > to_ns - from_ns)
            return false;
    }
    return true;
}

static void leave_out_gaps(const struct profile_loader *loader, const struct query_plan *plan,
                           struct u128_map *throttled_us) {
    int64_t shift_ns = plan_run_shift(plan);
    unsigned index = 0;
    FOR_EACH_SPAN (span, loader->spans) {
        if (sum_throttles(plan->gaps, span->from_ns + shift_ns, span->to_ns + shift_ns, index++, throttled_us))
            continue;
        span->is_unused = true;
        loader->measurements->iterations[span->iteration].lacks_samples = !loader->measurements->benchmarks->len;
    }
}

static bool begins_execution(const struct profile_span *span, const struct profile_span *previous) {
    return !previous || previous->iteration != span->iteration || previous->fork != span->fork;
}

/* Each execution of a benchmark is a repeat. With too few of those, each slice is one. */
static void count_operations(const struct profile_loader *loader) {
    g_autoptr(GHashTable) previous = g_hash_table_new(NULL, NULL);
    FOR_EACH_SPAN (span, loader->spans) {
        if (span->is_unused || !span->benchmark)
            continue;
        span->benchmark->ops[span->iteration] += span->ops;
        span->benchmark->executions += begins_execution(span, g_hash_table_lookup(previous, span->benchmark));
        g_hash_table_insert(previous, span->benchmark, span);
    }
    g_hash_table_remove_all(previous);
    FOR_EACH_SPAN (span, loader->spans) {
        if (span->is_unused || !span->benchmark)
            continue;
        GArray *ops = span->benchmark->repeat_ops;
        if (span->benchmark->executions < ITERATIONS_NEEDED ||
            begins_execution(span, g_hash_table_lookup(previous, span->benchmark)))
            g_array_set_size(ops, ops->len + 1);
        span->repeat = ops->len - 1;
        g_array_index(ops, double, span->repeat) += span->ops;
        g_hash_table_insert(previous, span->benchmark, span);
    }
}

/* Throttling starts after a fixed number of samples whatever code runs, so all functions are scaled up equally. */
static void add_times(const struct profile_loader *loader, struct u128_map *throttled_us) {
    for (const struct sampled_time *time = (const void *)loader->times->data, *end = time + loader->times->len;
         time < end; time++) {
        const struct profile_span *span = &g_array_index(loader->spans, struct profile_span, time->span);
        if (span->is_unused)
            continue;
        double throttled =
            (double)(u128_map_get(throttled_us, time->cpu, time->span) * NS_PER_US) / (double)MAX(span->selected_ns, 1);
        double ns = (double)time->ns / (1 - MIN(throttled, 1.0 / THROTTLED_ONE_IN));
        const struct measured_benchmark *benchmark = span->benchmark;
        time->metric->values[span->iteration] += benchmark ? ns / benchmark->ops[span->iteration] : ns;
        if (benchmark)
            g_array_index(time->metric->repeats, double, span->repeat) +=
                ns / g_array_index(benchmark->repeat_ops, double, span->repeat);
    }
}

int measurements_read_functions(struct measurements *measurements, const struct request *request,
                                struct query_plan *plan, GError **error) {
    measurements->has_benchmarks = marks_have_benchmarks(plan->iterations);
    if (measurements->has_benchmarks && plan->has_summary) {
        answer_note(plan->answer, "a summary cannot give functions per operation; 'ringside keep' keeps a run whole");
        return 0;
    }
    g_autoptr(symbolizer) symbolizer = NULL;
    int r = symbolizer_new(request, SYMBOLIZE_SYMBOLS, plan->store, plan->answer, &symbolizer, error);
    if (r != 0)
        return r;
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(struct profile_span));
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(struct sampled_time));
    if (measurements->has_benchmarks)
        add_slice_spans(measurements, plan, spans);
    else
        add_iteration_spans(measurements, plan, spans);
    unsigned first = measurements->metrics->len;
    struct profile_loader loader = {measurements, spans, .times = times};
    stack_aggregate(plan, symbolizer, add_stack, &loader);
    u128_map_clear(&loader.metric_numbers);
    u128_map_clear(&loader.time_numbers);
    plan_finish(plan);
    struct u128_map throttled_us = {0};
    leave_out_gaps(&loader, plan, &throttled_us);
    count_operations(&loader);
    for (unsigned i = first; i < measurements->metrics->len; i++)
        measurements_clear_metric(measurements, measurements->metrics->pdata[i]);
    add_times(&loader, &throttled_us);
    u128_map_clear(&throttled_us);
    measurements->is_complete[METRIC_FUNCTION] = measurements->metrics->len > first || !plan->gaps->len;
    return 0;
}
