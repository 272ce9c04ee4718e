/* Whether the time of each query grows no faster than the number of threads, on a simulated run. */
#include "bench.h"
#include "simulator/script.h"

enum {
    THREADS = 100000,
    QUICK_THREADS = 1000,
    GROWTH = 10,
    TARGET_GROWTH = 15,
    ROUNDS = 3
};

/* Each thread computes, waits for a lock that the first thread holds, computes and exits. The first thread
 * waits for that, and one in four of those waits is sampled. */
static void simulate(const char *store, unsigned threads) {
    struct script *script = script_new(store, "0,1", 1000 * NS_PER_S);
    struct script_run *run = script_begin_run(script, "threads");
    script_begin_iteration(run);
    struct script_thread *holder = script_spawn(script, path_workload("locks"), 0);
    for (unsigned i = 0; i < threads; i++) {
        struct script_thread *thread = script_clone(holder, "worker", 1);
        script_compute(thread, NS_PER_MS, STACK("work"));
        script_compute(holder, 2 * NS_PER_MS, STACK("work"));
        script_wait(thread, STACK("work", "take", "[kernel]__x64_sys_futex"), "ledger_lock", holder);
        script_compute(holder, NS_PER_MS / 4, STACK("work"));
        script_compute(thread, NS_PER_MS / 2, STACK("work"));
        script_wait(holder, i % 4 ? NULL : STACK("main", "[kernel]__x64_sys_futex"), "ledger_lock", thread);
        script_exit(thread);
        script_compute(holder, NS_PER_MS, STACK("work"));
    }
    script_exit(holder);
    script_end_iteration(run);
    script_finish(script);
}

static int measure(const struct bench *bench, GError **error) {
    static const char *const queries[] = {"top --by thread",
                                          "sched",
                                          "waits",
                                          "explain",
                                          "stat",
                                          "contention",
                                          "export --format folded -o /dev/null",
                                          "export --format html -o /dev/null"};
    g_autofree char *many = bench_path(bench, "many"), *few = bench_path(bench, "few");
    unsigned threads = bench->is_quick ? QUICK_THREADS : THREADS;
    simulate(many, threads);
    simulate(few, threads / GROWTH);
    int r = 0;
    for (size_t i = 0; r == 0 && i < G_N_ELEMENTS(queries); i++) {
        g_autofree char *line = g_strconcat(queries[i], " --run last", NULL),
                        *work = g_strdup_printf("`%s`", queries[i]);
        g_auto(GStrv) arguments = g_strsplit(line, " ", -1);
        g_auto(GStrv) larger = ringside_command(many, AS_ARGS(arguments), NULL);
        g_auto(GStrv) smaller = ringside_command(few, AS_ARGS(arguments), NULL);
        g_autoptr(GArray) rounds = NULL;
        r = bench_race_for(bench, ROUNDS, AS_ARGS(larger), AS_ARGS(smaller), &rounds, error);
        if (r != 0)
            break;
        struct estimate growth = estimate_from_rounds(rounds, statistic_ratio);
        report_add(bench->report,
                   (struct row){work, estimate_format(estimate_from_rounds(rounds, statistic_first), " ms"),
                                estimate_format(estimate_from_rounds(rounds, statistic_second), " ms"),
                                estimate_format(growth, ""), g_strdup_printf("ratio at most %d", TARGET_GROWTH),
                                verdict_at_most(growth, TARGET_GROWTH)});
    }
    report_note(bench->report, "%u threads against %u, in %d rounds.", threads, threads / GROWTH, ROUNDS);
    return r;
}

const struct benchmark thread_scale = {"thread-scale", "each query on 100,000 threads against 10,000", {NULL}, measure};
