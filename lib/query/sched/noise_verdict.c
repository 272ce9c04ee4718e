#include "query/sched/noise_verdict.h"

#include <math.h>

#include "base/clock.h"
#include "base/order.h"

/* An iteration is an outlier if it is so much slower than the median. */
#define OUTLIER_SHARE 0.05

/* Noise that is common to all iterations still varies by this fraction. */
#define SHARED_SPREAD 0.25
enum {
    ITERATIONS_TO_COMPARE = 3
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

void verdict_find_outliers(GArray *iterations) {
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
