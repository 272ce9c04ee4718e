#include "sampling.h"

#include <string.h>

#include "background.h"
#include "base/clock.h"

enum {
    WARM_UP_MS = 2000,
    WINDOW_MS = 3000,
    QUICK_MS = 500
};

struct trial {
    const struct bench *bench;
    const struct sampling *sampling;
    GArray *interrupts;
    unsigned calls;
};

struct reading {
    int64_t wall_ns;
    double cpu_us, interrupts;
};

/* Summed over the cores; 0 where there is no such line, as on arm64. */
static double count_timer_interrupts(void) {
    g_autofree char *table = NULL;
    char *next = g_file_get_contents("/proc/interrupts", &table, NULL, NULL) ? strstr(table, "LOC:") : NULL;
    if (!next)
        return 0;
    double total = 0;
    next += strlen("LOC:");
    for (const char *cursor = NULL; cursor != next;) {
        cursor = next;
        total += (double)g_ascii_strtoull(cursor, &next, 10);
    }
    return total;
}

static int read_after(unsigned delay_ms, const struct child *daemon, struct reading *reading, GError **error) {
    g_usleep(delay_ms * 1000UL);
    reading->wall_ns = clock_read_ns(CLOCK_REALTIME);
    reading->interrupts = count_timer_interrupts();
    return background_cpu_time(daemon, &reading->cpu_us, error);
}

static int count_samples(const char *store, int64_t start_ns, int64_t end_ns, double *ret_count, GError **error) {
    g_autofree char *since = clock_format_rfc3339(start_ns), *until = clock_format_rfc3339(end_ns);
    return ringside_total(store, ARGS("top", "--by", "cpu", "--since", since, "--until", until), "samples", ret_count,
                          NULL, error);
}

static int measure_arm(void *context, unsigned arm, struct round *round, GError **error) {
    struct trial *trial = context;
    bool is_quick = trial->bench->is_quick;
    g_autofree char *store = bench_path(trial->bench, arm == 0 ? "first" : "second");
    g_autoptr(child) daemon = NULL;
    struct reading start = {0}, end = {0};
    double samples = 0;
    int r = background_daemon(store, trial->sampling->flags[arm], &daemon, error);
    if (r == 0)
        r = read_after(is_quick ? QUICK_MS : WARM_UP_MS, daemon, &start, error);
    if (r == 0)
        r = read_after(is_quick ? QUICK_MS : WINDOW_MS, daemon, &end, error);
    background_stop(daemon);
    if (r == 0)
        r = count_samples(store, start.wall_ns, end.wall_ns, &samples, error);
    if (r < 0)
        return r;

    double seconds = (double)(end.wall_ns - start.wall_ns) / NS_PER_S;
    round->arm[SAMPLING_CPU_US + arm] = (end.cpu_us - start.cpu_us) / seconds;
    round->arm[SAMPLING_SAMPLES + arm] = samples / seconds;
    unsigned index = trial->calls++ / 2;
    if (end.interrupts > 0) {
        g_array_set_size(trial->interrupts, index + 1);
        g_array_index(trial->interrupts, struct round, index).arm[arm] = (end.interrupts - start.interrupts) / seconds;
    }
    return 0;
}

int sampling_compare(const struct bench *bench, const struct sampling *sampling, GArray **ret_rounds,
                     GArray **ret_interrupts, GError **error) {
    g_autoptr(GArray) interrupts = rounds_new();
    g_autoptr(child) load = sampling->load ? child_start(sampling->load, NULL) : NULL;
    struct trial trial = {bench, sampling, interrupts};
    int r = load ? 0 : background_load(&load, error);
    if (r == 0)
        r = bench_interleave(bench, sampling->round_count, 2, measure_arm, &trial, ret_rounds, error);
    if (r < 0 || !ret_interrupts)
        return r;
    if (interrupts->len > (*ret_rounds)->len)
        g_array_remove_index(interrupts, 0); /* the warm-up */
    *ret_interrupts = g_steal_pointer(&interrupts);
    return 0;
}
