/* What the daemon takes from an idle host: its own CPU time, and interrupts on a core that it keeps off. */
#include <sched.h>
#include <unistd.h>

#include "background.h"
#include "base/clock.h"
#include "base/fd.h"

/* The warm-up lets idle CPUs be paused, and the windows together span the daemon's slowest periodic work, the sync. */
enum {
    WARM_UP_MS = 15000,
    WINDOW_MS = 3000,
    BARE_WINDOW_MS = 1000,
    WINDOWS = 12,
    IDLE_PERCENT = 5 /* of one core: a host that does more is not idle */
};

#define TARGET_PERCENT 0.1
#define TARGET_INTERRUPTS 1.0

/* The arms of a round. */
enum {
    DAEMON_PERCENT,
    INTERRUPTS,
    BARE_INTERRUPTS,
    HOST_PERCENT
};

struct totals {
    double wall_us, daemon_us, busy_us, interrupts;
};

static double sum_column(const char *table, const char *title) {
    g_auto(GStrv) lines = g_strsplit(table, "\n", -1);
    g_auto(GStrv) titles = g_regex_split_simple(" +", lines[0] ?: "", 0, 0);
    unsigned column = 0;
    while (titles[column] && !g_str_equal(titles[column], title))
        column++;
    double sum = 0;
    for (char **line = lines + 1; titles[column] && *line; line++) {
        g_auto(GStrv) cells = g_regex_split_simple(" +", g_strstrip(*line), 0, 0);
        sum += column < g_strv_length(cells) ? g_ascii_strtod(cells[column], NULL) : 0;
    }
    return sum;
}

static int read_totals(const struct child *daemon, int cpu, struct totals *ret_totals, GError **error) {
    g_autofree char *table = NULL, *title = g_strdup_printf("CPU%d", cpu), *uptime = file_read_text("/proc/uptime");
    if (!g_file_get_contents("/proc/interrupts", &table, NULL, error))
        return -EIO;
    struct totals totals = {.wall_us = (double)clock_now_ns() / NS_PER_US, .interrupts = sum_column(table, title)};
    double idle_s = 0;
    int r = text_find_number(uptime ?: "", " ([\\d.]+)", &idle_s, error);
    if (r == 0 && totals.interrupts == 0)
        r = error_set(error, ENOTSUP, "/proc/interrupts has none for %s", title);
    if (r == 0 && daemon)
        r = background_cpu_time(daemon, &totals.daemon_us, error);
    totals.busy_us = totals.wall_us * (double)sysconf(_SC_NPROCESSORS_ONLN) - idle_s * G_USEC_PER_SEC;
    if (r == 0)
        *ret_totals = totals;
    return r;
}

/* Fills in `count` rounds: with a NULL `daemon`, only what happens without it. */
static int measure_windows(const struct child *daemon, int cpu, unsigned ms, struct round *rounds, unsigned count,
                           GError **error) {
    struct totals before = {0}, after = {0};
    int r = read_totals(daemon, cpu, &before, error);
    for (struct round *round = rounds; r == 0 && round < rounds + count; round++, before = after) {
        g_usleep((gulong)ms * 1000);
        r = read_totals(daemon, cpu, &after, error);
        double us = after.wall_us - before.wall_us;
        round->arm[daemon ? INTERRUPTS : BARE_INTERRUPTS] = (after.interrupts - before.interrupts) / us * 1e6;
        if (daemon) {
            round->arm[DAEMON_PERCENT] = 100 * (after.daemon_us - before.daemon_us) / us;
            round->arm[HOST_PERCENT] = 100 * (after.busy_us - before.busy_us) / us;
        }
    }
    return r;
}

static double statistic_added(const double *arm) {
    return arm[INTERRUPTS] - arm[BARE_INTERRUPTS];
}

static double statistic_bare(const double *arm) {
    return arm[BARE_INTERRUPTS];
}

static double statistic_host(const double *arm) {
    return arm[HOST_PERCENT];
}

static void report(const struct bench *bench, const GArray *rounds, int cpu, json_object *status) {
    struct estimate share = estimate_from_rounds(rounds, statistic_first),
                    added = estimate_from_rounds(rounds, statistic_added);
    double host_percent = estimate_from_rounds(rounds, statistic_host).value;
    bool was_idle = host_percent < IDLE_PERCENT;
    report_add(bench->report,
               (struct row){"the daemon's CPU, idle host", estimate_format(share, "%"),
                            .target = g_strdup_printf("under %g%% of one core", TARGET_PERCENT),
                            .verdict = was_idle ? verdict_at_most(share, TARGET_PERCENT) : VERDICT_CANNOT_TELL});
    report_add(bench->report,
               (struct row){"interrupts that it adds on an idle core", estimate_format(added, " a second"),
                            .target = g_strdup_printf("under %g a second", TARGET_INTERRUPTS),
                            .verdict = was_idle ? verdict_at_most(added, TARGET_INTERRUPTS) : VERDICT_CANNOT_TELL});
    report_note(bench->report,
                "default settings, %u windows. The host was busy for %.1f%% of one core%s. CPU %d is not isolated by "
                "this benchmark, and takes %.0f interrupts a "
                "second before and after the daemon. At the end, cores %s.",
                rounds->len, host_percent, was_idle ? "" : ", which is not idle", cpu,
                estimate_from_rounds(rounds, statistic_bare).value,
                json_text(json_find(json_member(status, "rows"), "check", "idle cores"), "detail"));
}

static int measure_beside(const struct bench *bench, int cpu, GError **error) {
    g_autofree char *store = bench_path(bench, "store");
    unsigned count = bench->is_quick ? 2 : WINDOWS, haste = bench->is_quick ? 10 : 1;
    g_autoptr(GArray) array = rounds_new();
    g_array_append_vals(array, (struct round[WINDOWS]){0}, count);
    struct round *rounds = (void *)array->data;
    g_autoptr(child) daemon = NULL;
    g_autoptr(json_object) status = NULL;
    int r = measure_windows(NULL, cpu, BARE_WINDOW_MS / haste, rounds, count / 2, error)
                ?: background_daemon(store, NULL, &daemon, error);
    if (r != 0)
        return r;
    g_usleep((gulong)WARM_UP_MS / haste * 1000);
    r = measure_windows(daemon, cpu, WINDOW_MS / haste, rounds, count, error)
            ?: ringside_query(store, ARGS("status"), &status, error);
    background_stop(daemon);
    g_usleep((gulong)BARE_WINDOW_MS / haste * 1000);
    r = r ?: measure_windows(NULL, cpu, BARE_WINDOW_MS / haste, rounds + count / 2, count / 2, error);
    if (r == 0)
        report(bench, array, cpu, status);
    return r;
}

/* This process and the daemon keep off the last CPU. */
static int measure(const struct bench *bench, GError **error) {
    cpu_set_t all;
    if (sched_getaffinity(0, sizeof all, &all) < 0 || CPU_COUNT(&all) < 2)
        return error_set(error, ENOTSUP, "needs two CPUs");
    cpu_set_t others = all;
    int cpu = CPU_SETSIZE - 1;
    while (!CPU_ISSET(cpu, &all))
        cpu--;
    CPU_CLR(cpu, &others);
    sched_setaffinity(0, sizeof others, &others);
    int r = measure_beside(bench, cpu, error);
    sched_setaffinity(0, sizeof all, &all);
    return r;
}

const struct benchmark idle_host = {"idle-host", "the daemon's CPU and interrupts on an idle host", {0}, measure};
