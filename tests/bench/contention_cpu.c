/* What looking for contended cache lines adds: CPU in the daemon, and interrupts in the workload. */
#include "sampling.h"

#define FREQ "3999"
#define TOLERANCE 0.02

enum {
    ROUNDS = 14,
    TARGET_US = 2
};

static double added_per_sample(const double *arm) {
    return ratio_of(arm[SAMPLING_CPU_US], arm[SAMPLING_SAMPLES]) -
           ratio_of(arm[SAMPLING_CPU_US + 1], arm[SAMPLING_SAMPLES + 1]);
}

static void report_sameness(const struct bench *bench, const char *work, const GArray *pairs) {
    struct estimate ratio = estimate_from_rounds(pairs, statistic_ratio);
    enum verdict below = verdict_at_most(ratio, 1 + TOLERANCE), above = verdict_at_least(ratio, 1 - TOLERANCE);
    report_add(bench->report,
               (struct row){work,
                            g_strdup_printf("%.0f and %.0f", estimate_from_rounds(pairs, statistic_first).value,
                                            estimate_from_rounds(pairs, statistic_second).value),
                            NULL, g_strdup_printf("%.3f (%.3f to %.3f)", ratio.value, ratio.low, ratio.high),
                            g_strdup_printf("the same within %g%%", 100 * TOLERANCE),
                            below == VERDICT_MET || above == VERDICT_MISSED ? above : below});
}

static void report_cost(const struct bench *bench, const char *work, const GArray *rounds) {
    struct estimate cost = estimate_from_rounds(rounds, added_per_sample);
    report_add(bench->report,
               (struct row){work, estimate_format(cost, " µs"), .target = g_strdup_printf("at most %d µs", TARGET_US),
                            .verdict = verdict_at_most(cost, TARGET_US)});
}

static int measure(const struct bench *bench, GError **error) {
    struct sampling large = {{ARGS("--contention", "on", "--freq", FREQ), ARGS("--contention", "off", "--freq", FREQ)},
                             ROUNDS};
    struct sampling contended = {{large.flags[0], large.flags[1]}, ROUNDS / 2, ARGS(path_workload("p_linreg"), "3600")};
    g_autoptr(GArray) rounds = NULL;
    g_autoptr(GArray) large_rounds = NULL;
    g_autoptr(GArray) interrupts = NULL;
    int r = sampling_compare(bench, &contended, &rounds, &interrupts, error);
    if (r == 0)
        r = sampling_compare(bench, &large, &large_rounds, NULL, error);
    if (r != 0)
        return r;
    report_cost(bench, "CPU per sample added by `--contention on`, a contended loop", rounds);
    report_cost(bench, "the same, a C++ program with much hot code", large_rounds);
    g_autoptr(GArray) samples = rounds_pair(rounds, SAMPLING_SAMPLES, SAMPLING_SAMPLES + 1);
    report_sameness(bench, "samples a second, on and off", samples);
    if (interrupts->len > 0)
        report_sameness(bench, "timer interrupts a second, on and off", interrupts);
    else
        report_absence(bench->report, "not run", "timer interrupts: /proc/interrupts has no LOC line");
    report_note(bench->report,
                "%u rounds of `p_linreg`, which the rates are of too, and %u of the C++ program; at " FREQ
                " Hz, in a new daemon's third to fifth second.",
                rounds->len, large_rounds->len);
    return 0;
}

const struct benchmark contention_cpu = {
    "contention-cpu", "what looking for contention adds to a sample", {0}, measure};
