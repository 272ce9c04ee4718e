/* What the daemon takes from a busy host, as the kernel accounts for it. */
#include "background.h"
#include "base/clock.h"

/* Together the windows span the daemon's slowest periodic work, the sync. */
enum {
    WARM_UP_S = 5,
    WINDOW_S = 3,
    WINDOWS = 12,
    TARGET_PERCENT = 1,
    TARGET_MB = 64
};

struct trial {
    const struct child *daemon;
    unsigned window_s;
};

static int measure_window(void *context, unsigned arm, struct round *round, GError **error) {
    const struct trial *trial = context;
    double before_us = 0, after_us = 0;
    int64_t start_ns = clock_now_ns();
    int r = background_cpu_time(trial->daemon, &before_us, error);
    if (r < 0)
        return r;
    g_usleep((gulong)trial->window_s * G_USEC_PER_SEC);
    r = background_cpu_time(trial->daemon, &after_us, error);
    round->arm[arm] = 100 * (after_us - before_us) * NS_PER_US / (double)(clock_now_ns() - start_ns);
    return r;
}

static int read_peak_memory(const struct child *daemon, double *ret_kib, GError **error) {
    g_autofree char *path = g_strdup_printf("/proc/%d/status", daemon->pid), *status = NULL;
    if (!g_file_get_contents(path, &status, NULL, error))
        return -EIO;
    return text_find_number(status, "VmHWM:\\s*(\\d+) kB", ret_kib, error);
}

static int start_loads(GPtrArray *loads, GError **error) {
    while (loads->len < g_get_num_processors()) {
        struct child *load = NULL;
        int r = background_load(&load, error);
        if (r < 0)
            return r;
        g_ptr_array_add(loads, load);
    }
    return 0;
}

static int measure(const struct bench *bench, GError **error) {
    g_autofree char *store = bench_path(bench, "store");
    g_autoptr(GPtrArray) loads = g_ptr_array_new_with_free_func((GDestroyNotify)child_free);
    g_autoptr(child) daemon = NULL;
    int r = background_daemon(store, NULL, &daemon, error);
    if (r == 0)
        r = start_loads(loads, error);
    if (r < 0)
        return r;
    g_usleep(bench->is_quick ? 0 : WARM_UP_S * G_USEC_PER_SEC);

    struct trial trial = {daemon, bench->is_quick ? 1 : WINDOW_S};
    g_autoptr(GArray) windows = NULL;
    double peak_kib = 0, samples = 0;
    r = bench_interleave(bench, WINDOWS, 1, measure_window, &trial, &windows, error);
    if (r == 0)
        r = read_peak_memory(daemon, &peak_kib, error);
    if (r == 0)
        r = ringside_total(store, ARGS("top", "--by", "cpu"), "samples", &samples, NULL, error);
    if (r < 0)
        return r;

    struct estimate share = estimate_from_rounds(windows, statistic_first),
                    peak = estimate_exact(peak_kib * 1024 / 1e6);
    report_add(bench->report, (struct row){"the daemon's CPU, every core busy", estimate_format(share, "%"),
                                           .target = g_strdup_printf("under %d%% of one core", TARGET_PERCENT),
                                           .verdict = verdict_at_most(share, TARGET_PERCENT)});
    report_add(bench->report, (struct row){"its peak resident memory", estimate_format(peak, " MB"),
                                           .target = g_strdup_printf("under %d MB", TARGET_MB),
                                           .verdict = verdict_at_most(peak, TARGET_MB)});
    report_note(bench->report,
                "default settings beside %u busy C++ programs (%.0f samples): the process's CPU clock over %u "
                "windows of %u s after a warm-up, and `VmHWM`. Time in interrupts and BPF programs falls on the "
                "workload and is not in this figure.",
                loads->len, samples, windows->len, trial.window_s);
    return 0;
}

const struct benchmark daemon_cost = {"daemon-cost", "the daemon's CPU and memory on a busy host", {0}, measure};
