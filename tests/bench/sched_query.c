/* How fast a long record of switches is summed up by thread. */
#include "perf_tool.h"

enum {
    ROUNDS = 80,
    LOOPS = 300000,
    QUICK_LOOPS = 10000,
    LONG_FACTOR = 16,
    TARGET_SPEEDUP = 20
};

static int race_cores(const struct bench *bench, const char *work, const char *const *query, GError **error) {
    g_auto(GStrv) one = command_on_cores(1, query);
    g_auto(GStrv) two = command_on_cores(2, query);
    g_autoptr(GArray) rounds = NULL;
    if (!two) {
        report_absence(bench->report, "not run", "one core against two needs two");
        return 0;
    }
    int r = bench_race_for(bench, ROUNDS, AS_ARGS(two), AS_ARGS(one), &rounds, error);
    if (r == 0)
        bench_report_speedup(bench, work, rounds, BENCH_TWO_CORE_SPEEDUP);
    return r;
}

static int measure(const struct bench *bench, GError **error) {
    g_autofree char *store = bench_path(bench, "store"), *perf_data = bench_path(bench, "perf.data");
    const char *const *query = ARGS("sched", "--run", "last", "--by", "thread");
    g_auto(GStrv) workload = perf_pipe_workload(bench->is_quick ? QUICK_LOOPS : LOOPS);
    g_auto(GStrv) ours = ringside_command(store, query, NULL);
    g_auto(GStrv) peer = perf_command(bench, ARGS("sched", "-i", perf_data, "timehist", "-s"), NULL);
    g_autoptr(GArray) rounds = NULL;
    double our_switches = 0, peer_switches = 0;
    int r = perf_need_tracefs(error);
    if (r == 0)
        r = ringside_record(store, AS_ARGS(workload), NULL, error);
    if (r == 0)
        r = ringside_total(store, query, "switches", &our_switches, NULL, error);
    if (r == 0)
        r = perf_run(bench, ARGS("sched", "record", "-o", perf_data), AS_ARGS(workload), NULL, error);
    if (r == 0)
        r = perf_count_samples(bench, perf_data, "sched:sched_switch", &peer_switches, error);
    if (r == 0)
        r = bench_race_for(bench, ROUNDS, AS_ARGS(ours), AS_ARGS(peer), &rounds, error);
    if (r != 0)
        return r;
    bench_report_speedup(bench, "`sched --by thread` against `perf sched timehist -s`", rounds, TARGET_SPEEDUP);
    report_note(bench->report, "%u rounds over %.0f switches (perf: %.0f), from the page cache.", rounds->len,
                our_switches, peer_switches);
    /* Each CPU's records are read by one thread. Starting the program takes one core, and much of a short query. */
    g_auto(GStrv) longer = perf_pipe_workload(LONG_FACTOR / 2 * (bench->is_quick ? QUICK_LOOPS : LOOPS));
    g_auto(GStrv) on_two =
        command_join(ARGS("sh", "-c", "\"$@\" & shift 3; taskset -c 0 \"$@\"; wait", "sh"), AS_ARGS(longer), NULL);
    return ringside_record(store, AS_ARGS(on_two), NULL, error)
               ?: race_cores(bench, "16 times the switches, on two CPUs: two cores against one", AS_ARGS(ours), error);
}

const struct benchmark sched_query = {"sched-query", "time to sum up 600,000 switches", {"perf", "taskset"}, measure};
