/* What explaining a run costs, beside summing up its switches. */
#include "perf_tool.h"

enum {
    LOOPS = 1000000,
    QUICK_LOOPS = 10000,
    TARGET_RATIO = 3
};

static int measure(const struct bench *bench, GError **error) {
    g_autofree char *store = bench_path(bench, "store");
    g_auto(GStrv) workload = perf_pipe_workload(bench->is_quick ? QUICK_LOOPS : LOOPS);
    g_auto(GStrv) explain = ringside_command(store, ARGS("explain", "--run", "last"), NULL);
    g_auto(GStrv) sched = ringside_command(store, ARGS("sched", "--run", "last"), NULL);
    g_autoptr(GArray) rounds = NULL;
    double wall_ns = 0;
    int r = ringside_record(store, AS_ARGS(workload), NULL, error);
    if (r == 0)
        r = ringside_total(store, ARGS("explain", "--run", "last"), "wall_ns", &wall_ns, NULL, error);
    if (r == 0)
        r = bench_race(bench, AS_ARGS(explain), AS_ARGS(sched), &rounds, error);
    if (r != 0)
        return r;
    struct estimate ratio = estimate_from_rounds(rounds, statistic_ratio);
    report_add(bench->report, (struct row){"`explain` against `sched`",
                                           estimate_format(estimate_from_rounds(rounds, statistic_first), " ms"), NULL,
                                           estimate_format(ratio, ""), g_strdup_printf("ratio under %d", TARGET_RATIO),
                                           verdict_at_most(ratio, TARGET_RATIO)});
    report_note(bench->report, "%u rounds over a run of `perf bench sched pipe` that took %.1f s.", rounds->len,
                wall_ns / 1e9);
    return 0;
}

const struct benchmark explain_query = {
    "explain-query", "time to explain a run full of switches", {"perf", "taskset"}, measure};
