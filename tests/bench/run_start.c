/* The fixed cost of recording a command. */
#include "background.h"
#include "perf_tool.h"

enum {
    ROUNDS = 30
};

enum {
    ARM_FRESH_STORE,
    ARM_EXISTING_STORE,
    ARM_DAEMON,
    ARM_PERF,
    ARM_COUNT
};

struct trial {
    const struct bench *bench;
    unsigned fresh_stores;
};

static int time_run(const struct bench *bench, const char *name, bool with_daemon, double *ret_ms, GError **error) {
    g_autofree char *store = bench_path(bench, name);
    g_auto(GStrv) command = ringside_command(store, ARGS("run"), ARGS("true"));
    g_autoptr(child) daemon = NULL;
    int r = with_daemon ? background_daemon(store, NULL, &daemon, error) : 0;
    /* A daemon in service is long past its own start. */
    if (r == 0 && with_daemon)
        r = command_run(AS_ARGS(command), NULL, error);
    if (r == 0)
        r = command_time(AS_ARGS(command), ret_ms, error);
    background_stop(daemon);
    return r;
}

static int measure_arm(void *context, unsigned arm, struct round *round, GError **error) {
    struct trial *trial = context;
    if (arm == ARM_PERF) {
        g_autofree char *path = bench_path(trial->bench, "perf.data");
        g_auto(GStrv) command = perf_command(trial->bench, ARGS("record", "-o", path), ARGS("true"));
        return command_time(AS_ARGS(command), &round->arm[arm], error);
    }
    g_autofree char *name = g_strdup_printf("store-%u-%u", arm, arm == ARM_FRESH_STORE ? trial->fresh_stores++ : 0);
    return time_run(trial->bench, name, arm == ARM_DAEMON, &round->arm[arm], error);
}

static void report_arm(const struct bench *bench, const GArray *rounds, unsigned arm, const char *work, double limit) {
    g_autoptr(GArray) pairs = rounds_pair(rounds, arm, ARM_PERF);
    struct estimate ratio = estimate_from_rounds(pairs, statistic_ratio);
    report_add(bench->report, (struct row){work, estimate_format(estimate_from_rounds(pairs, statistic_first), " ms"),
                                           estimate_format(estimate_from_rounds(pairs, statistic_second), " ms"),
                                           estimate_format(ratio, ""), g_strdup_printf("ratio under %g", limit),
                                           verdict_at_most(ratio, limit)});
}

static int measure(const struct bench *bench, GError **error) {
    g_autoptr(GArray) rounds = NULL;
    int r = bench_interleave(bench, ROUNDS, ARM_COUNT, measure_arm, &(struct trial){bench}, &rounds, error);
    if (r < 0)
        return r;
    report_arm(bench, rounds, ARM_FRESH_STORE, "`run -- true`, no daemon, new store", 0.5);
    report_arm(bench, rounds, ARM_EXISTING_STORE, "`run -- true`, no daemon, existing store", 0.5);
    report_arm(bench, rounds, ARM_DAEMON, "`run -- true` with a daemon", 0.1);
    report_note(bench->report, "wall time over %u rounds, against `perf record true`. The daemon is at its defaults.",
                rounds->len);
    return 0;
}

const struct benchmark run_start = {"run-start", "time to record a command that does nothing", {"perf"}, measure};
