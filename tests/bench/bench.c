#include "bench.h"

enum {
    QUICK_ROUNDS = 2,
    RACE_ROUNDS = 15
};

char *bench_path(const struct bench *bench, const char *name) {
    return g_build_filename(bench->folder, name, NULL);
}

int bench_interleave(const struct bench *bench, unsigned round_count, unsigned arm_count, arm_fn measure, void *context,
                     GArray **ret_rounds, GError **error) {
    g_autoptr(GArray) rounds = rounds_new();
    unsigned warm_up = bench->is_quick ? 0 : 1, total = bench->is_quick ? QUICK_ROUNDS : warm_up + round_count;
    for (unsigned i = 0; i < total; i++) {
        unsigned order[ROUND_ARMS_MAX] = {0};
        struct round round = {0};
        rounds_shuffle(i, order, arm_count);
        for (unsigned k = 0; k < arm_count; k++) {
            int r = measure(context, order[k], &round, error);
            if (r < 0)
                return r;
        }
        if (i >= warm_up)
            g_array_append_val(rounds, round);
    }
    *ret_rounds = g_steal_pointer(&rounds);
    return 0;
}

static int time_arm(void *context, unsigned arm, struct round *round, GError **error) {
    const char *const **commands = context;
    return command_time(commands[arm], &round->arm[arm], error);
}

int bench_race_for(const struct bench *bench, unsigned round_count, const char *const *ours, const char *const *peer,
                   GArray **ret_rounds, GError **error) {
    const char *const *commands[] = {ours, peer};
    return bench_interleave(bench, round_count, peer ? 2 : 1, time_arm, (void *)commands, ret_rounds, error);
}

int bench_race(const struct bench *bench, const char *const *ours, const char *const *peer, GArray **ret_rounds,
               GError **error) {
    return bench_race_for(bench, RACE_ROUNDS, ours, peer, ret_rounds, error);
}

static double statistic_speedup(const double *arm) {
    return ratio_of(arm[1], arm[0]);
}

void bench_report_speedup(const struct bench *bench, const char *work, const GArray *rounds, double factor) {
    struct estimate speedup = estimate_from_rounds(rounds, statistic_speedup);
    report_add(bench->report,
               (struct row){work, estimate_format(estimate_from_rounds(rounds, statistic_first), " ms"),
                            estimate_format(estimate_from_rounds(rounds, statistic_second), " ms"),
                            estimate_format(speedup, "× as fast"), g_strdup_printf("at least %g× as fast", factor),
                            verdict_at_least(speedup, factor)});
}
