/* The daemon's CPU for one more sample. Taking the difference between two rates cancels its fixed costs. */
#include "sampling.h"

#define HIGH_FREQ "3999"
#define LOW_FREQ "99"

enum {
    ROUNDS = 8,
    TARGET_US = 10
};

static double cost_per_sample(const double *arm) {
    return ratio_of(arm[SAMPLING_CPU_US] - arm[SAMPLING_CPU_US + 1], arm[SAMPLING_SAMPLES] - arm[SAMPLING_SAMPLES + 1]);
}

static int measure(const struct bench *bench, GError **error) {
    struct sampling sampling = {
        {ARGS("--contention", "off", "--freq", HIGH_FREQ), ARGS("--contention", "off", "--freq", LOW_FREQ)}, ROUNDS};
    g_autoptr(GArray) rounds = NULL;
    int r = sampling_compare(bench, &sampling, &rounds, NULL, error);
    if (r < 0)
        return r;
    struct estimate cost = estimate_from_rounds(rounds, cost_per_sample);
    report_add(bench->report, (struct row){"the daemon's CPU per sample", estimate_format(cost, " µs"),
                                           .target = g_strdup_printf("at most %d µs", TARGET_US),
                                           .verdict = verdict_at_most(cost, TARGET_US)});
    report_note(bench->report,
                "the difference in CPU time between " HIGH_FREQ " and " LOW_FREQ " Hz over the difference in samples, "
                "with `--contention off` and warm caches, on a C++ program without frame pointers; %u rounds.",
                rounds->len);
    return 0;
}

const struct benchmark sample_cpu = {"sample-cpu", "the daemon's CPU for a sample", {0}, measure};
