/* How fast hot functions and hot lines are listed, for optimised C++ with heavy inlining. */
#include "background.h"
#include "perf_tool.h"

#define FREQ "999"

enum {
    TARGET_FUNCTION_SPEEDUP = 3,
    TARGET_LINE_SPEEDUP = 20
};

static int record_both(const struct bench *bench, const char *store, const char *perf_data, GError **error) {
    const char *program = NULL;
    int r = inlined_program(&program, error);
    if (r < 0)
        return r;
    const char *const *workload = ARGS(program, bench->is_quick ? "0.1" : "6");
    g_auto(GStrv) ours = ringside_command(store, ARGS("run", "--freq", FREQ), workload);
    double our_samples = 0, peer_samples = 0;
    r = command_run(AS_ARGS(ours), NULL, error);
    if (r == 0)
        r = ringside_total(store, ARGS("top", "--run", "last"), "samples", &our_samples, NULL, error);
    if (r == 0)
        r = perf_run(bench, ARGS("record", "-F", FREQ, "-o", perf_data), workload, NULL, error);
    if (r == 0)
        r = perf_count_samples(bench, perf_data, NULL, &peer_samples, error);
    if (r == 0)
        report_note(bench->report,
                    "%.0f samples with whole stacks, against %.0f from `perf record -F " FREQ "` without stacks, "
                    "which is perf's fastest case. perf's report by line is timed once, so that interval shows only "
                    "ringside's spread.",
                    our_samples, peer_samples);
    return r;
}

static int compare_functions(const struct bench *bench, const char *store, const char *perf_data, GError **error) {
    g_auto(GStrv) ours = ringside_command(store, ARGS("top", "--run", "last", "--by", "function"), NULL);
    g_auto(GStrv) peer = perf_command(bench, ARGS("report", "--stdio", "-i", perf_data), NULL);
    g_autoptr(GArray) rounds = NULL;
    int r = bench_race(bench, AS_ARGS(ours), AS_ARGS(peer), &rounds, error);
    if (r == 0)
        bench_report_speedup(bench, "`top --by function` against `perf report --stdio`", rounds,
                             TARGET_FUNCTION_SPEEDUP);
    return r;
}

static int compare_lines(const struct bench *bench, const char *store, const char *perf_data, GError **error) {
    g_auto(GStrv) ours = ringside_command(store, ARGS("top", "--run", "last", "--by", "line"), NULL);
    g_auto(GStrv) peer = perf_command(bench, ARGS("report", "--stdio", "--sort", "srcline", "-i", perf_data), NULL);
    g_autoptr(GArray) rounds = NULL;
    double peer_ms = 0;
    int r = bench_race(bench, AS_ARGS(ours), NULL, &rounds, error);
    if (r == 0)
        r = command_time(AS_ARGS(peer), &peer_ms, error);
    if (r < 0)
        return r;
    for (unsigned i = 0; i < rounds->len; i++)
        g_array_index(rounds, struct round, i).arm[1] = peer_ms;
    bench_report_speedup(bench, "`top --by line` against `perf report --stdio --sort srcline`", rounds,
                         TARGET_LINE_SPEEDUP);
    return 0;
}

static int measure(const struct bench *bench, GError **error) {
    g_autofree char *store = bench_path(bench, "store"), *perf_data = bench_path(bench, "perf.data");
    int r = record_both(bench, store, perf_data, error);
    if (r == 0)
        r = compare_functions(bench, store, perf_data, error);
    return r < 0 ? r : compare_lines(bench, store, perf_data, error);
}

const struct benchmark top_query = {
    "top-query", "time to list hot functions and lines", {"perf", "addr2line"}, measure};
