#include "history/period_compare.h"

#include <math.h>

#include "base/error.h"
#include "base/order.h"
#include "base/units.h"
#include "compare/measurements.h"
#include "compare/stable_name.h"
#include "query/plan/plan_open.h"
#include "query/profile/stack_aggregate.h"
#include "rollup/rollup.h"

/* A change counts from this many standard errors, which few of a thousand unchanged functions reach. */
#define SIGNIFICANT_ERRORS 4

enum period {
    PERIOD_BASE,
    PERIOD_CANDIDATE,
    PERIOD_COUNT
};

/* The self time of a function in the processes of one name, or without a function all their time. */
struct change {
    const char *comm, *function, *module;
    double ns[PERIOD_COUNT], variance[PERIOD_COUNT];
    bool is_significant;
};

struct comparison {
    GArray *changes;
    struct u128_map numbers;
    GStringChunk *strings;
    GHashTable *functions; /* names that are the same in both periods, by location */
    enum period period;
    double recorded_ns[PERIOD_COUNT];
    struct range windows[PERIOD_COUNT];
};

static const char *function_of(const struct comparison *comparison, const struct source_location *location) {
    const char *known = g_hash_table_lookup(comparison->functions, location);
    if (known)
        return known;
    g_autofree char *name =
        location->named ? stable_name(location->function) : g_strdup_printf(UNNAMED_PREFIX "%s]", location->module);
    known = g_string_chunk_insert_const(comparison->strings, name);
    g_hash_table_insert(comparison->functions, (void *)location, (void *)known);
    return known;
}

static void add_time(struct comparison *comparison, struct change wanted, const struct stack_totals *totals) {
    uint32_t *number = u128_map_at(&comparison->numbers, (uintptr_t)wanted.comm, (uintptr_t)wanted.function);
    *number = *number ?: g_array_append_val(comparison->changes, wanted)->len;
    struct change *change = &g_array_index(comparison->changes, struct change, *number - 1);
    double ns = (double)totals->weight_ns, sample_ns = ns / (double)totals->samples;
    change->ns[comparison->period] += ns;
    change->variance[comparison->period] += ns * MAX(sample_ns, (double)totals->kept_by_chance_ns);
}

static void add_stack(void *context, const struct stack_totals *totals) {
    struct comparison *comparison = context;
    const struct task_info *task = totals->ref->info;
    const struct source_location *location = totals->locations[0];
    const char *comm = g_string_chunk_insert_const(comparison->strings, task->process_comm ?: task->comm ?: "");
    struct stack_totals exact = *totals;
    exact.kept_by_chance_ns = 0; /* rollups keep each process's time */
    add_time(comparison, (struct change){comm}, &exact);
    add_time(comparison,
             (struct change){comm, function_of(comparison, location),
                             g_string_chunk_insert_const(comparison->strings, location->module)},
             totals);
}

/* The window without its gaps, on the mean CPU. */
static double recorded_ns(const struct query_plan *plan) {
    double missing_ns = 0;
    unsigned cpus = 0;
    for (unsigned i = 0; i < plan->shard_count; i++)
        cpus += plan->shards[i].selected;
    for (const struct gap *gap = (const void *)plan->gaps->data, *end = gap + plan->gaps->len; gap < end; gap++)
        missing_ns += gap_is_of_task_events(gap) ? 0 : (double)(gap->end_ns - gap->start_ns);
    return (double)plan_window_ns(plan) - missing_ns / MAX(cpus, 1);
}

static int read_period(struct comparison *comparison, enum period period, const struct request *request,
                       struct answer *answer, GError **error) {
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(symbolizer) symbolizer = NULL;
    int r = plan_open_with_rollups(request, RING_BIT(RING_SAMPLES), rollup_needs_of_profile(0), answer, &plan, error);
    r = r ?: symbolizer_new(request, SYMBOLIZE_SYMBOLS, plan->store, answer, &symbolizer, error);
    if (r != 0)
        return r;
    g_hash_table_remove_all(comparison->functions);
    comparison->period = period;
    stack_aggregate(plan, symbolizer, add_stack, comparison);
    plan_finish(plan);
    comparison->recorded_ns[period] = recorded_ns(plan);
    comparison->windows[period] = (struct range){plan->start_ns, plan->end_ns};
    if (comparison->recorded_ns[period] <= 0)
        return error_set(error, ENODATA, "nothing was recorded in the time of --%s",
                         period == PERIOD_BASE ? "base-since" : "since");
    return 0;
}

static double size_of(const struct change *change) {
    return fabs(change->ns[PERIOD_CANDIDATE] - change->ns[PERIOD_BASE]);
}

static int compare_changes(const void *left, const void *right) {
    const struct change *a = left, *b = right;
    int order = ORDER_OF(b->is_significant, a->is_significant) ?: ORDER_OF(size_of(b), size_of(a));
    return order ?: strcmp(a->comm, b->comm) ?: g_strcmp0(a->function, b->function);
}

/* If nothing changed, both periods estimate one rate, and that gives the variance even where one has no samples. */
static void judge(struct change *change, double scale) {
    double variance = change->variance[PERIOD_CANDIDATE] + change->variance[PERIOD_BASE] * scale * scale;
    double pooled = (change->variance[PERIOD_CANDIDATE] + change->variance[PERIOD_BASE]) * scale;
    change->ns[PERIOD_BASE] *= scale;
    change->is_significant = size_of(change) > SIGNIFICANT_ERRORS * sqrt(MAX(variance, pooled));
}

static void describe(const struct change *change, json_object *row) {
    double base_ns = change->ns[PERIOD_BASE], candidate_ns = change->ns[PERIOD_CANDIDATE];
    doc_set_string(row, "kind", change->function ? "function" : "process");
    doc_set_string(row, "comm", change->comm);
    doc_set_string(row, "function", change->function);
    doc_set_string(row, "module", change->module);
    doc_set_int(row, "base_ns", llround(base_ns));
    doc_set_int(row, "candidate_ns", llround(candidate_ns));
    doc_set_int(row, "excess_ns", llround(candidate_ns - base_ns));
    doc_set_int(row, "size_ns", llround(size_of(change)));
    row_set_share(row, "change", candidate_ns - base_ns, base_ns);
    doc_set_bool(row, "significant", change->is_significant);
}

static void describe_base(const struct answer *base, struct answer *answer) {
    json_object *window = json_object_get(base->window), *notes = doc_get(base->quality, "notes");
    doc_set(answer->doc, "base", window);
    doc_set(window, "quality", json_object_get(base->quality));
    for (size_t i = 0; i < doc_length(notes); i++)
        if (!answer_has_note(answer, json_object_get_string(doc_at(notes, i))))
            answer_note(answer, "in the base, %s", json_object_get_string(doc_at(notes, i)));
    if (doc_length(doc_get(base->quality, "gaps")))
        answer_note(answer, "the base has gaps, and is scaled by the time that it has data for");
    if (doc_int(base->quality, "resolution_ns") > doc_int(answer->quality, "resolution_ns"))
        DOC_SHARE(answer->quality, base->quality, "resolution_ns");
}

static int read_periods(struct comparison *comparison, const struct request *request, struct answer *answer,
                        GError **error) {
    const struct selection *selection = &request->selection;
    if (selection->since_ns == INT64_MIN || selection->run)
        return error_set(error, ERROR_USAGE, "--base-since goes with --since, and not with --run");
    const struct range *windows = comparison->windows;
    int r = read_period(comparison, PERIOD_CANDIDATE, request, answer, error);
    if (r != 0)
        return r;
    struct request earlier = *request;
    int64_t length_ns =
        MIN(selection->until_ns == INT64_MAX ? windows[PERIOD_CANDIDATE].to_ns : selection->until_ns, FAR_NS) -
        CLAMP(selection->since_ns, 0, FAR_NS);
    earlier.selection.since_ns = request->base.since_ns;
    earlier.selection.until_ns =
        request->base.typed.until ? request->base.until_ns : sum_saturated(request->base.since_ns, MAX(length_ns, 0));
    g_autoptr(answer) base = answer_new();
    r = read_period(comparison, PERIOD_BASE, &earlier, base, error);
    bool are_apart =
        earlier.selection.until_ns <= selection->since_ns || earlier.selection.since_ns >= selection->until_ns;
    if (r == 0 && are_apart &&
        MIN(windows[0].to_ns, windows[1].to_ns) - MAX(windows[0].from_ns, windows[1].from_ns) > NS_PER_S &&
        doc_int(base->quality, "resolution_ns"))
        return error_set(error, ENODATA,
                         "both periods reach into one rollup, and no finer data is left; choose periods further apart");
    if (r == 0)
        describe_base(base, answer);
    return r;
}

int query_period_compare(const struct request *request, struct answer *answer, GError **error) {
    g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(struct change));
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
    struct comparison comparison = {changes, .strings = strings, .functions = functions};
    int r = read_periods(&comparison, request, answer, error);
    u128_map_clear(&comparison.numbers);
    if (r != 0)
        return r;
    for (unsigned i = 0; i < changes->len; i++)
        judge(&g_array_index(changes, struct change, i),
              comparison.recorded_ns[PERIOD_CANDIDATE] / comparison.recorded_ns[PERIOD_BASE]);
    g_array_sort(changes, compare_changes);
    for (unsigned i = 0, count = answer_limit_rows(answer, changes->len); i < count; i++)
        describe(&g_array_index(changes, struct change, i), doc_append_map(answer->rows));
    ANSWER_COLUMNS(answer, {"kind"}, {"comm", "PROCESS"}, {"function", "FUNCTION"}, {"module"},
                   {"base_ns", "BASE", COLUMN_DURATION}, {"candidate_ns", "NOW", COLUMN_DURATION},
                   {"excess_ns", "MORE", COLUMN_DURATION}, {"change", "CHANGE", COLUMN_SHARE}, {"significant"});
    return 0;
}
