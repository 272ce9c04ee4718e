#include "anomalies/anomalies.h"

#include <inttypes.h>
#include <math.h>

#include "anomalies/episodes.h"
#include "anomalies/host_series.h"
#include "base/clock.h"
#include "base/order.h"
#include "store/store.h"

/* A process is new if it has no sample in so many steps before. A lightly loaded service has few. */
enum {
    NEW_PROCESS_STEPS = 60
};

/* A function explains a process's anomaly if it has this share of the largest excess. */
#define EXPLAINING_SHARE 0.7

struct anomaly {
    const struct time_series *series;
    struct episode episode;
    const struct time_series *function; /* or NULL */
    bool is_new_process, is_new_function;
};

static bool is_new(const struct anomaly *anomaly) {
    return anomaly->episode.usual_ns == 0;
}

/* The step just before the episode may have its start. */
static bool is_new_process(const struct anomaly *anomaly) {
    unsigned first = anomaly->episode.first;
    for (unsigned i = first - MIN(first, NEW_PROCESS_STEPS); i + 1 < first; i++)
        if (anomaly->series->ns[i] > 0)
            return false;
    return anomaly->series->kind == SERIES_PROCESS && is_new(anomaly);
}

static int compare_anomalies(const void *left, const void *right) {
    const struct anomaly *a = left, *b = right;
    int order = ORDER_OF(b->episode.excess_ns, a->episode.excess_ns) ?: ORDER_OF(a->episode.first, b->episode.first);
    order = order ?: ORDER_OF(a->series->kind, b->series->kind) ?: g_strcmp0(a->series->comm, b->series->comm);
    return order ?: g_strcmp0(a->series->function, b->series->function);
}

/* A new function's callees are new too, and a grown function's callers grow too, but by a smaller share. So the cause
 * is the outermost of the new ones, or else the one that grew by the largest share. */
static bool is_better_cause(const struct anomaly *a, const struct anomaly *b) {
    if (is_new(a) != is_new(b))
        return is_new(a);
    if (a->series->is_library != b->series->is_library && is_new(a))
        return b->series->is_library;
    if (is_new(a))
        return a->series->depth < b->series->depth;
    double growth = a->episode.excess_ns * b->episode.usual_ns, other = b->episode.excess_ns * a->episode.usual_ns;
    return fabs(growth - other) < 0.01 * other ? a->series->depth > b->series->depth : growth > other;
}

static bool is_of_profile(const struct anomaly *anomaly) {
    return anomaly->series->kind <= SERIES_FUNCTION;
}

static bool belong_together(const struct anomaly *a, const struct anomaly *b) {
    return is_of_profile(a) && is_of_profile(b) && a->series->comm == b->series->comm &&
           a->episode.first < b->episode.end && b->episode.first < a->episode.end;
}

/* Folds into the largest of a process's anomalies the others of that time, and takes them from `rest`. */
static struct anomaly take_group(GArray *rest) {
    struct anomaly first = g_array_index(rest, struct anomaly, 0), cause = {0};
    unsigned kept = 0;
    for (unsigned i = 0; i < rest->len; i++) {
        struct anomaly other = g_array_index(rest, struct anomaly, i);
        if (i && !belong_together(&first, &other)) {
            g_array_index(rest, struct anomaly, kept++) = other;
            continue;
        }
        if (other.episode.excess_ns < EXPLAINING_SHARE * first.episode.excess_ns)
            continue;
        first.is_new_process |= is_new_process(&other);
        if (other.series->function && (!cause.series || is_better_cause(&other, &cause)))
            cause = other;
    }
    g_array_set_size(rest, kept);
    first.function = first.is_new_process ? NULL : cause.series;
    first.is_new_function = cause.series && is_new(&cause);
    first.episode = first.function ? cause.episode : first.episode;
    return first;
}

static GArray *find_anomalies(const struct host_series *series) {
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(struct anomaly));
    for (unsigned i = 0; i < series->all->len; i++) {
        const struct time_series *one = &g_array_index(series->all, struct time_series, i);
        if (!one->ns)
            continue;
        g_autoptr(GArray) episodes = episodes_find(
            (struct bucket_series){one->ns, one->kind >= SERIES_DELAY ? series->has_switches : series->has_samples,
                                   series->buckets.count, (double)series->buckets.bucket_ns, one->quantum_ns});
        for (unsigned j = 0; j < episodes->len; j++)
            g_array_append_vals(all, &(struct anomaly){one, g_array_index(episodes, struct episode, j)}, 1);
    }
    g_array_sort(all, compare_anomalies);
    GArray *anomalies = g_array_new(FALSE, FALSE, sizeof(struct anomaly));
    while (all->len) {
        struct anomaly anomaly = take_group(all);
        g_array_append_val(anomalies, anomaly);
    }
    g_array_sort(anomalies, compare_anomalies);
    return anomalies;
}

static const char *name_of(const struct anomaly *anomaly) {
    static const char *const names[] = {
        [SERIES_CONTENTION] = "contention", [SERIES_DELAY] = "run-queue delay", [SERIES_STEAL] = "steal"};
    return !is_of_profile(anomaly)    ? names[anomaly->series->kind]
           : anomaly->is_new_process  ? "new neighbour"
           : !anomaly->function       ? "busier process"
           : anomaly->is_new_function ? "new function"
                                      : "grown function";
}

/* A profile is compared with the time just before it, or at the start of the data with that just after it. */
static char *command_for(const struct anomaly *anomaly, const struct time_buckets *buckets, const char *store) {
    static const char *const queries[] = {"compare", "compare", "contention", "sched --by process", "sched --by cpu"};
    int64_t step_s = buckets->bucket_ns / NS_PER_S, first_s = buckets->start_ns / NS_PER_S;
    int64_t start_s = first_s + anomaly->episode.first * step_s, end_s = first_s + anomaly->episode.end * step_s;
    GString *command = g_string_new(NULL);
    g_string_printf(command, "ringside %s --since @%" PRId64 " --until @%" PRId64, queries[anomaly->series->kind],
                    start_s, end_s);
    if (is_of_profile(anomaly))
        g_string_append_printf(command, " --base-since @%" PRId64,
                               anomaly->episode.first >= NORM_BUCKETS_MIN ? 2 * start_s - end_s : end_s);
    g_autofree char *quoted = g_shell_quote(store);
    if (!g_str_equal(store, STORE_SYSTEM_PATH))
        g_string_append_printf(command, " --store %s", quoted);
    return g_string_free(command, FALSE);
}

static void describe(const struct anomaly *anomaly, const struct time_buckets *buckets, const char *store,
                     json_object *row) {
    g_autofree char *start = clock_format_rfc3339(buckets->start_ns + anomaly->episode.first * buckets->bucket_ns);
    g_autofree char *end = clock_format_rfc3339(buckets->start_ns + anomaly->episode.end * buckets->bucket_ns);
    g_autofree char *command = command_for(anomaly, buckets, store);
    doc_set_string(row, "start", start);
    doc_set_string(row, "end", end);
    doc_set_int(row, "duration_ns", (anomaly->episode.end - anomaly->episode.first) * buckets->bucket_ns);
    doc_set_string(row, "comm", anomaly->series->comm);
    doc_set_string(row, "what", name_of(anomaly));
    doc_set_string(row, "function", anomaly->function ? anomaly->function->function : NULL);
    doc_set_int(row, "excess_ns", llround(anomaly->episode.excess_ns));
    doc_set_int(row, "usual_ns", llround(anomaly->episode.usual_ns));
    doc_set_string(row, "command", command);
}

int query_anomalies(const struct request *request, struct answer *answer, GError **error) {
    g_autoptr(host_series) series = NULL;
    int r = host_series_read(request, answer, &series, error);
    if (r != 0)
        return r;
    unsigned known = 0;
    for (unsigned i = 0; i < series->buckets.count; i++)
        known += series->has_samples[i];
    bool is_judged = known >= 2 * NORM_BUCKETS_MIN;
    doc_set_bool(answer->quality, "has_norm", is_judged);
    doc_set_int(answer->quality, "step_ns", series->buckets.bucket_ns);
    if (!is_judged)
        answer_note(answer, "a norm takes %d steps with data, and there are %u; select more time", 2 * NORM_BUCKETS_MIN,
                    known);
    g_autoptr(GArray) anomalies = find_anomalies(series);
    for (unsigned i = 0; is_judged && i < anomalies->len; i++)
        describe(&g_array_index(anomalies, struct anomaly, i), &series->buckets, request->store,
                 doc_append_map(answer->rows));
    ANSWER_COLUMNS(answer, {"start", "START", COLUMN_TIME}, {"end"}, {"duration_ns", "WITHIN", COLUMN_DURATION},
                   {"excess_ns", "EXCESS", COLUMN_DURATION}, {"usual_ns", "USUAL", COLUMN_DURATION},
                   {"comm", "PROCESS"}, {"what", "WHAT"}, {"function", "FUNCTION", COLUMN_REMARK}, {"command"});
    return 0;
}
