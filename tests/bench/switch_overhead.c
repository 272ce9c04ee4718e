/* What recording every switch costs a program that does nothing but switch. */
#include <stdio.h>

#include "background.h"
#include "perf_tool.h"

enum {
    ROUNDS = 150,
    LOOPS = 30000,
    QUICK_LOOPS = 5000
};

enum {
    ARM_NOTHING,
    ARM_RINGSIDE,
    ARM_PERF,
    ARM_COUNT
};

#define TARGET_RATIO 0.2

struct trial {
    const struct bench *bench;
    const char *store, *perf_data;
    const char *const *workload;
    double lost_events;
};

/* The daemon lives only as long as this arm, so that nothing of it is attached during the others. */
static int run_recorded(struct trial *trial, char **ret_output, GError **error) {
    g_autoptr(child) daemon = NULL;
    g_autoptr(json_object) answer = NULL;
    double switches = 0, lost = 0;
    int r = background_daemon(trial->store, ARGS("--mode", "runs"), &daemon, error);
    if (r == 0)
        r = ringside_record(trial->store, trial->workload, ret_output, error);
    if (r == 0)
        r = ringside_total(trial->store, ARGS("sched", "--run", "last", "--by", "thread"), "switches", &switches,
                           &answer, error);
    if (r == 0)
        r = answer_quality(answer, "lost_events", &lost, error);
    background_stop(daemon);
    trial->lost_events += lost;
    return r;
}

static int measure_arm(void *context, unsigned arm, struct round *round, GError **error) {
    struct trial *trial = context;
    g_autofree char *output = NULL;
    int r;
    if (arm == ARM_NOTHING)
        r = command_run(trial->workload, &output, error);
    else if (arm == ARM_RINGSIDE)
        r = run_recorded(trial, &output, error);
    else
        r = perf_run(trial->bench, ARGS("sched", "record", "-o", trial->perf_data), trial->workload, &output, error);
    /* Left in place, its dirty pages would be written back during another arm. */
    (void)remove(trial->perf_data);
    return r < 0 ? r : text_find_number(output, "([\\d.]+) usecs/op", &round->arm[arm], error);
}

static double added_by_ringside(const double *arm) {
    return arm[ARM_RINGSIDE] - arm[ARM_NOTHING];
}

static double added_by_perf(const double *arm) {
    return arm[ARM_PERF] - arm[ARM_NOTHING];
}

static double added_ratio(const double *arm) {
    return ratio_of(added_by_ringside(arm), added_by_perf(arm));
}

static int measure(const struct bench *bench, GError **error) {
    unsigned loops = bench->is_quick ? QUICK_LOOPS : LOOPS;
    g_autofree char *store = bench_path(bench, "store"), *perf_data = bench_path(bench, "perf.data");
    g_auto(GStrv) workload = perf_pipe_workload(loops);
    struct trial trial = {bench, store, perf_data, AS_ARGS(workload)};
    g_autoptr(GArray) rounds = NULL;
    int r = perf_need_tracefs(error);
    if (r == 0)
        r = bench_interleave(bench, ROUNDS, ARM_COUNT, measure_arm, &trial, &rounds, error);
    if (r != 0)
        return r;

    struct estimate ratio = estimate_from_rounds(rounds, added_ratio), lost = estimate_exact(trial.lost_events);
    report_add(bench->report,
               (struct row){"time added to an operation of `perf bench sched pipe`",
                            estimate_format(estimate_from_rounds(rounds, added_by_ringside), " µs"),
                            estimate_format(estimate_from_rounds(rounds, added_by_perf), " µs"),
                            estimate_format(ratio, ""), g_strdup_printf("ratio at most %g", TARGET_RATIO),
                            verdict_at_most(ratio, TARGET_RATIO)});
    report_add(bench->report, (struct row){"events lost meanwhile", estimate_format(lost, ""), .target = g_strdup("0"),
                                           .verdict = verdict_at_most(lost, 0)});
    g_autofree char *plain = estimate_format(estimate_from_rounds(rounds, statistic_first), " µs");
    report_note(bench->report,
                "%u rounds of %u operations (two switches each) pinned to one core, in shuffled order: unrecorded, "
                "under `ringside run` with a daemon in `--mode runs`, and under `perf sched record`. Unrecorded, an "
                "operation takes %s.",
                rounds->len, loops, plain);
    return 0;
}

const struct benchmark switch_overhead = {
    "switch-overhead", "time that recording adds to a context switch", {"perf", "taskset"}, measure};
