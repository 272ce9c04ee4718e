/* What a daemon that is simply left on takes from a server's throughput. */
#include "background.h"
#include "base/clock.h"
#include "bpf_time.h"
#include "support/servers.h"

enum {
    ROUNDS = 120,
    TIMED_ROUNDS = 8,
    TARGET_PERCENT = 1,
    RUN_TARGET_PERCENT = 2,
    BUDGET_ACTS_S = 4,
    STEADY_ROUND_S = 2,
    SETTLE_MS = 150
};

enum {
    ARM_NOTHING,
    ARM_RINGSIDE,
    ARM_RUN,
    ARM_COUNT
};

enum {
    PART_BPF,
    PART_DAEMON
};

struct trial {
    const char *store;
    const char *const *client;
};

static int start_daemon(const struct trial *trial, struct child **ret_daemon, GError **error) {
    int r = background_daemon(trial->store, NULL, ret_daemon, error);
    g_usleep(SETTLE_MS * G_TIME_SPAN_MILLISECOND);
    return r;
}

static int measure_arm(void *context, unsigned arm, struct round *round, GError **error) {
    const struct trial *trial = context;
    g_autoptr(child) daemon = NULL;
    g_autofree char *output = NULL;
    g_auto(GStrv) run = ringside_command(trial->store, ARGS("run"), trial->client);
    int r = arm == ARM_NOTHING ? 0 : start_daemon(trial, &daemon, error);
    if (r == 0)
        r = command_run(arm == ARM_RUN ? AS_ARGS(run) : trial->client, &output, error);
    background_stop(daemon);
    return r < 0 ? r : text_find_number(output, "\"GET\",\"([\\d.]+)\"", &round->arm[arm], error);
}

struct timed_trial {
    const struct child *daemon;
    const char *const *client;
};

static int measure_parts(void *context, unsigned arm, struct round *round, GError **error) {
    (void)arm;
    const struct timed_trial *trial = context;
    struct bpf_time time = {0};
    double before_us = 0, after_us = 0;
    int r = background_cpu_time(trial->daemon, &before_us, error)
                ?: bpf_time_measure(trial->daemon, trial->client, &time, error)
                       ?: background_cpu_time(trial->daemon, &after_us, error);
    /* Server and client keep a core busy each. */
    round->arm[PART_BPF] = 100 * ratio_of(time.run_ns, 2 * time.wall_ns);
    round->arm[PART_DAEMON] = 100 * ratio_of(1000 * (after_us - before_us), 2 * time.wall_ns);
    return r;
}

static double lost_percent(const double *arm) {
    return 100 * (1 - ratio_of(arm[ARM_RINGSIDE], arm[ARM_NOTHING]));
}

static double lost_in_run_percent(const double *arm) {
    return 100 * (1 - ratio_of(arm[ARM_RUN], arm[ARM_NOTHING]));
}

static void report_loss(const struct bench *bench, const char *work, struct estimate lost, int target_percent) {
    report_add(bench->report,
               (struct row){work, estimate_format(lost, "%"), .target = g_strdup_printf("at most %d%%", target_percent),
                            .verdict = verdict_at_most(lost, target_percent)});
}

/* The time that the daemon and the kernel have taken so far. `status` covers the last minute. */
static int stated_cost(const struct trial *trial, const struct child *daemon, double *ret_us, GError **error) {
    g_autoptr(json_object) status = NULL;
    int r = ringside_query(trial->store, ARGS("status"), &status, error) ?: background_cpu_time(daemon, ret_us, error);
    *ret_us += doc_double(json_find(json_member(status, "rows"), "check", "recording cost"), "kernel_ns") / NS_PER_US;
    return r;
}

/* Pairs of rounds cannot measure this, since each start of a daemon would have to wait for its budget to act. */
static int report_steady_cost(const struct bench *bench, const struct trial *trial, const char *port, GError **error) {
    g_autoptr(child) daemon = NULL;
    g_autoptr(GArray) rounds = rounds_new();
    scratch_remove(trial->store);
    int r = start_daemon(trial, &daemon, error);
    g_autoptr(child) load = child_start(
        ARGS("redis-benchmark", "-h", "127.0.0.1", "-p", port, "--csv", "-t", "get", "-n", "1000000000"), NULL);
    gulong second_us = G_USEC_PER_SEC / (bench->is_quick ? 20 : 1);
    g_usleep(BUDGET_ACTS_S * second_us);
    double before_us = 0, after_us = 0;
    r = r ?: stated_cost(trial, daemon, &before_us, error);
    for (unsigned i = 0; r == 0 && i < (bench->is_quick ? 2 : TIMED_ROUNDS); i++) {
        g_usleep(STEADY_ROUND_S * second_us);
        r = stated_cost(trial, daemon, &after_us, error);
        g_array_append_vals(
            rounds, &(struct round){{100 * (after_us - before_us) / (2.0 * STEADY_ROUND_S * (double)second_us)}}, 1);
        before_us = after_us;
    }
    if (r == 0)
        report_loss(bench, "the stated cost once max-overhead acts", estimate_from_rounds(rounds, statistic_first),
                    TARGET_PERCENT);
    return r;
}

static int measure(const struct bench *bench, GError **error) {
    g_autofree char *store = bench_path(bench, "store");
    const char *port = NULL;
    g_autoptr(child) redis = redis_start(&port);
    g_autoptr(child) daemon = NULL;
    if (!redis)
        return error_set(error, EIO, "redis-server did not start; its message is on stderr");
    struct trial trial = {store, ARGS("redis-benchmark", "-h", "127.0.0.1", "-p", port, "--csv", "-t", "get", "-n",
                                      bench->is_quick ? "5000" : "50000")};
    g_autoptr(GArray) rounds = NULL;
    g_autoptr(GArray) parts = NULL;
    int r = bench_interleave(bench, ROUNDS, ARM_COUNT, measure_arm, &trial, &rounds, error)
                ?: start_daemon(&trial, &daemon, error);
    if (r == 0)
        r = bench_interleave(bench, TIMED_ROUNDS, 1, measure_parts, &(struct timed_trial){daemon, trial.client}, &parts,
                             error);
    if (r != 0)
        return r;

    background_stop(daemon);
    report_loss(bench, "throughput that redis loses while every event is recorded",
                estimate_from_rounds(rounds, lost_percent), TARGET_PERCENT);
    report_loss(bench, "the same in the first second of a run", estimate_from_rounds(rounds, lost_in_run_percent),
                RUN_TARGET_PERCENT);
    report_add(bench->report, (struct row){"the BPF programs' share of its two cores",
                                           estimate_format(estimate_from_rounds(parts, statistic_first), "%")});
    report_add(bench->report,
               (struct row){"the daemon's share", estimate_format(estimate_from_rounds(parts, statistic_second), "%")});
    g_autofree char *plain = estimate_format(estimate_from_rounds(rounds, statistic_first), "");
    report_note(bench->report,
                "%u shuffled rounds of `redis-benchmark -t get` over loopback, with and without a daemon; without, it "
                "makes %s requests a second. The shares are from %u more rounds, with the kernel's timing of BPF "
                "programs on, which adds to them.",
                rounds->len, plain, parts->len);
    return report_steady_cost(bench, &trial, port, error);
}

const struct benchmark redis_overhead = {
    "redis-overhead", "throughput that redis loses to the daemon", {"redis-server", "redis-benchmark"}, measure};
