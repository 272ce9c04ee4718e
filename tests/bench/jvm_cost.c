/* ringside's own CPU time during a run of a JVM that keeps two cores busy. */
#include "background.h"

enum {
    ROUNDS = 4,
    TARGET_MS = 200
};

enum {
    PART_ALL,
    PART_DAEMON
};

struct trial {
    const struct child *daemon;
    const char *const *run;
};

/* The shell's `times` has the JVM's CPU time, and the client's own is the rest of what its parent is told. */
static int measure_run(void *context, unsigned arm, struct round *round, GError **error) {
    (void)arm;
    const struct trial *trial = context;
    double before_us = 0, after_us = 0, user_s = 0, system_s = 0;
    int r = background_cpu_time(trial->daemon, &before_us, error);
    g_autoptr(child) client = child_run(trial->run);
    r = r ?: background_cpu_time(trial->daemon, &after_us, error)
          ?: text_find_number(client->out, "\\n0m([\\d.]+)s 0m[\\d.]+s\\n$", &user_s, error)
          ?: text_find_number(client->out, " 0m([\\d.]+)s\\n$", &system_s, error);
    const struct timeval *user = &client->usage.ru_utime, *system = &client->usage.ru_stime;
    double tree_ms = 1e3 * (double)(user->tv_sec + system->tv_sec) + 1e-3 * (double)(user->tv_usec + system->tv_usec);
    round->arm[PART_DAEMON] = (after_us - before_us) / 1e3;
    round->arm[PART_ALL] = round->arm[PART_DAEMON] + tree_ms - 1e3 * (user_s + system_s);
    return r;
}

static int measure(const struct bench *bench, GError **error) {
    g_autofree char *store = bench_path(bench, "store");
    const char *source = PROGRAM_SOURCES "/Maps.java";
    g_auto(GStrv) run = ringside_command(
        store, ARGS("run"),
        ARGS("bash", "-c", "LC_ALL=C; java \"$@\"; times", "bash", source, bench->is_quick ? "0" : "10"));
    g_autoptr(child) daemon = NULL;
    g_autoptr(GArray) rounds = NULL;
    int r =
        background_daemon(store, NULL, &daemon, error)
            ?: bench_interleave(bench, ROUNDS, 1, measure_run, &(struct trial){daemon, AS_ARGS(run)}, &rounds, error);
    if (r != 0)
        return r;
    struct estimate all = estimate_from_rounds(rounds, statistic_first);
    report_add(bench->report, (struct row){"ringside's CPU time in an 11 s run of a JVM", estimate_format(all, " ms"),
                                           .target = g_strdup_printf("at most %d ms", TARGET_MS),
                                           .verdict = verdict_at_most(all, TARGET_MS)});
    report_add(bench->report, (struct row){"the daemon's part",
                                           estimate_format(estimate_from_rounds(rounds, statistic_second), " ms")});
    report_note(bench->report, "%u runs of a program that is compiled from source and then fills maps on two threads.",
                rounds->len);
    return 0;
}

const struct benchmark jvm_cost = {"jvm-cost", "ringside's own work in a run of a JVM", {"java", "bash"}, measure};
