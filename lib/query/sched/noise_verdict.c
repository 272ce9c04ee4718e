#include "query/sched/noise_verdict.h"

#include <math.h>

#include "base/clock.h"
#include "base/order.h"
#include "query/profile/top.h"

/* An iteration is an outlier if it is OUTLIER_SHARE slower than the median. Its profile changed if one function grew by
 * CHANGED_SHARE of the difference. */
#define OUTLIER_SHARE 0.05
#define CHANGED_SHARE 0.3

/* Noise that is common to all iterations still varies by this fraction. */
#define SHARED_SPREAD 0.25
enum {
    ITERATIONS_TO_COMPARE = 3,
    OUTLIERS_PROFILED = 3
};

typedef double metric_fn(const struct explained_iteration *iteration);

static double wall_of(const struct explained_iteration *iteration) {
    return (double)iteration->wall_ns;
}

static double noise_of(const struct explained_iteration *iteration) {
    return (double)iteration->noise_ns;
}

static double noise_share_of(const struct explained_iteration *iteration) {
    return iteration->noise_share;
}

static double inside_of(const struct explained_iteration *iteration) {
    return (double)iteration->inside_ns;
}

static double running_of(const struct explained_iteration *iteration) {
    return (double)iteration->total.ns[TIME_RUNNING];
}

static double blocked_of(const struct explained_iteration *iteration) {
    return (double)iteration->total.ns[TIME_BLOCKED];
}

static int compare_by(const void *left, const void *right, void *context) {
    metric_fn *of = *(metric_fn **)context;
    return ORDER_OF(of(*(void *const *)left), of(*(void *const *)right));
}

/* The iterations that --since and --until have not cut, in rising order. */
static GPtrArray *sort_uncut(GArray *iterations, metric_fn *of) {
    GPtrArray *sorted = g_ptr_array_new();
    FOR_EACH_ITERATION (iteration, iterations)
        if (!iteration->is_cut)
            g_ptr_array_add(sorted, iteration);
    g_ptr_array_sort_with_data(sorted, compare_by, &of);
    return sorted;
}

static struct explained_iteration *lower_median(const GPtrArray *sorted, unsigned count) {
    return sorted->pdata[(count - 1) / 2];
}

static int64_t median_ns(GArray *iterations, metric_fn *of) {
    g_autoptr(GPtrArray) sorted = sort_uncut(iterations, of);
    return (int64_t)of(lower_median(sorted, sorted->len));
}

/* Each function's self time in an iteration, by its interned name. */
static GHashTable *read_profile(struct request request, const struct explained_iteration *iteration) {
    GHashTable *times = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    g_autoptr(answer) unused = answer_new();
    g_autoptr(top_result) top = NULL;
    request.selection.iteration = iteration->number;
    request.no_inline = true;
    for (unsigned i = top_analyze(&request, NULL, unused, &top, NULL) == 0 ? top->rows->len : 0; i-- > 0;) {
        const struct top_row *row = &g_array_index(top->rows, struct top_row, i);
        int64_t *ns = g_hash_table_lookup(times, row->location->function);
        if (!ns)
            g_hash_table_insert(times, (char *)g_intern_string(row->location->function), ns = g_new0(int64_t, 1));
        *ns += row->self_ns;
    }
    return times;
}

static int64_t time_in(GHashTable *profile, const char *function) {
    const int64_t *ns = g_hash_table_lookup(profile, function);
    return ns ? *ns : 0;
}

static void compare_profiles(const struct request *request, struct explained_iteration *outlier,
                             const struct explained_iteration *typical) {
    g_autoptr(GHashTable) slow = read_profile(*request, outlier), usual = read_profile(*request, typical);
    const char *grown = NULL;
    int64_t most_ns = 0;
    GHashTableIter functions;
    g_hash_table_iter_init(&functions, slow);
    for (void *function = NULL; g_hash_table_iter_next(&functions, &function, NULL);) {
        int64_t growth_ns = time_in(slow, function) - time_in(usual, function);
        if (growth_ns > most_ns || (grown && growth_ns == most_ns && strcmp(function, grown) < 0)) {
            grown = function;
            most_ns = growth_ns;
        }
    }
    /* Sample counts differ by about their square root through chance alone. */
    bool changed = grown && (double)most_ns > MAX(CHANGED_SHARE * (double)(outlier->wall_ns - typical->wall_ns),
                                                  3 * sqrt((double)time_in(usual, grown) * NS_PER_MS));
    outlier->excess.has_profiles = true;
    outlier->excess.has_samples = g_hash_table_size(slow) && g_hash_table_size(usual);
    outlier->excess.grown_function = changed ? grown : NULL;
    outlier->excess.grown_ns = most_ns;
}

/* Attributes an outlier's extra time to whatever exceeds its median. Some thread is nearly always blocked waiting for
 * the others, so blocking explains only the part that extra running time does not. */
static void attribute_excess(struct explained_iteration *outlier, const struct explained_iteration *medians) {
    int64_t excess_ns = outlier->wall_ns - medians->wall_ns;
    excess_ns -= CLAMP(outlier->noise_ns - medians->noise_ns, 0, excess_ns);
    excess_ns -= CLAMP(outlier->inside_ns - medians->inside_ns, 0, excess_ns);
    int64_t idle_ns =
        excess_ns - CLAMP(outlier->total.ns[TIME_RUNNING] - medians->total.ns[TIME_RUNNING], 0, excess_ns);
    outlier->excess.blocked_ns = CLAMP(outlier->total.ns[TIME_BLOCKED] - medians->total.ns[TIME_BLOCKED], 0, idle_ns);
    outlier->excess.unexplained_ns = excess_ns - outlier->excess.blocked_ns;
}

void verdict_find_outliers(GArray *iterations, const struct request *request) {
    g_autoptr(GPtrArray) by_wall = sort_uncut(iterations, wall_of);
    if (by_wall->len < ITERATIONS_TO_COMPARE)
        return;
    const struct explained_iteration *typical = lower_median(by_wall, by_wall->len);
    const struct explained_iteration medians = {
        .wall_ns = typical->wall_ns,
        .total.ns =
            {[TIME_RUNNING] = median_ns(iterations, running_of), [TIME_BLOCKED] = median_ns(iterations, blocked_of)},
        .noise_ns = median_ns(iterations, noise_of),
        .inside_ns = median_ns(iterations, inside_of),
    };
    for (unsigned i = 0; i < by_wall->len; i++) {
        struct explained_iteration *iteration = by_wall->pdata[i];
        bool is_outlier = (double)(iteration->wall_ns - typical->wall_ns) > OUTLIER_SHARE * (double)typical->wall_ns;
        iteration->excess = (struct excess){true, is_outlier, typical->wall_ns};
        if (is_outlier)
            attribute_excess(iteration, &medians);
        if (is_outlier && request && by_wall->len - i <= OUTLIERS_PROFILED)
            compare_profiles(request, iteration, typical);
    }
}

/* The median of the quietest iterations, if even those are over the limit; else NULL. */
static const struct explained_iteration *find_shared_noise(GArray *iterations, double max_noise) {
    g_autoptr(GPtrArray) by_noise = sort_uncut(iterations, noise_share_of);
    if (by_noise->len < ITERATIONS_TO_COMPARE || noise_share_of(by_noise->pdata[0]) <= max_noise)
        return NULL;
    double most = noise_share_of(by_noise->pdata[0]) * (1 + SHARED_SPREAD);
    unsigned similar = 1;
    while (similar < by_noise->len && noise_share_of(by_noise->pdata[similar]) <= most)
        similar++;
    return lower_median(by_noise, similar);
}

void verdict_judge(struct explanation *explanation, double max_noise) {
    explanation->verdict = explanation->iterations->len ? VERDICT_QUIET : VERDICT_UNKNOWN;
    FOR_EACH_ITERATION (iteration, explanation->iterations) {
        iteration->verdict = iteration->reason                    ? VERDICT_UNKNOWN
                             : iteration->noise_share > max_noise ? VERDICT_DISTURBED
                                                                  : VERDICT_QUIET;
        if (explanation->verdict != VERDICT_DISTURBED && iteration->verdict != VERDICT_QUIET)
            explanation->verdict = iteration->verdict;
    }
    explanation->shared_noise = find_shared_noise(explanation->iterations, max_noise);
}

const char *verdict_name(enum verdict verdict) {
    static const char *const names[] = {"unknown", "quiet", "disturbed"};
    return names[verdict];
}
