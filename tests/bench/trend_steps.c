/* How often `trend` places a step, and how often it finds one in noise. */
#include "bench.h"
#include "support/seeded_series.h"
#include "trend/series.h"

#define NOISE 0.01
#define OUTLIER_SHARE 0.05
#define STEP 0.03

enum {
    TRIALS = 20000,
    QUICK_TRIALS = 20,
    RUNS = 60,
    EDGE_RUNS = 10 /* at least so many runs are on each side of a step */
};

/* The number of steps found, and the index of the run at the first. */
static unsigned find_steps(GRand *random, struct series_shape shape, unsigned *ret_first) {
    struct series *series = series_new(&(struct metric){METRIC_WALL, .worse = 1}, RUNS);
    seeded_series_fill(random, shape, series->values, RUNS);
    series_fit(series, RUNS, SERIES_RISK);
    unsigned steps = series->fit->level_count - 1;
    *ret_first = steps ? series->fit->levels[1].from : 0;
    series_free(series);
    return steps;
}

static struct estimate percentage_of(unsigned count, unsigned trials) {
    double share = (double)count / trials, margin = 1.96 * sqrt(share * (1 - share) / trials);
    return (struct estimate){100 * share, 100 * fmax(share - margin, 0), 100 * fmin(share + margin, 1)};
}

static int measure(const struct bench *bench, G_GNUC_UNUSED GError **error) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned trials = bench->is_quick ? QUICK_TRIALS : TRIALS, placed = 0, invented = 0, first = 0;
    for (unsigned i = 0; i < trials; i++) {
        unsigned at = (unsigned)g_rand_int_range(random, EDGE_RUNS, RUNS - EDGE_RUNS + 1);
        placed += find_steps(random, (struct series_shape){NOISE, OUTLIER_SHARE, at, STEP}, &first) == 1 &&
                  first + 1 >= at && first <= at + 1;
        invented += find_steps(random, (struct series_shape){NOISE, OUTLIER_SHARE}, &first) > 0;
    }
    struct estimate hits = percentage_of(placed, trials), false_steps = percentage_of(invented, trials);
    report_add(bench->report,
               (struct row){"a 3% step is the only one found, within one run", estimate_format(hits, "%"),
                            .target = g_strdup("at least 95%"), .verdict = verdict_at_least(hits, 95)});
    report_add(bench->report, (struct row){"a step is found in a flat series", estimate_format(false_steps, "%"),
                                           .target = g_strdup("under 2%"), .verdict = verdict_at_most(false_steps, 2)});
    report_note(bench->report, "%u seeded series of each kind.", trials);
    return 0;
}

const struct benchmark trend_steps = {
    "trend-steps", "how often trend places a step, and how often it finds one in noise", .measure = measure};
