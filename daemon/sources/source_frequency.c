/* Each CPU's clock rate, about once a second, where cpufreq tells it. Some drivers interrupt the CPU to ask, and x86
 * before Linux 5.19 sleeps for 10 ms, so the files are read on a thread of their own. */
#include <stdatomic.h>

#include "base/fd.h"
#include "daemon/sources/sources.h"

#define REQUEST_AFTER_NS (50 * NS_PER_MS)
#define RATE_PATH "/sys/devices/system/cpu/cpu%u/cpufreq/scaling_cur_freq"

struct frequency_reading {
    uint32_t cpu;
    _Atomic bool is_pending;
    _Atomic uint64_t rate_hz; /* 0 once it has been stored */
};

struct frequency {
    const struct collector *collector;
    struct idset *tickless;             /* the kernel measures at each tick, and so not on these */
    struct frequency_reading *readings; /* parallel to collector->cpus */
    GThreadPool *reader;
    bool has_requested; /* since the last summary */
};

static void read_rate(void *pointer, void *unused) {
    (void)unused;
    struct frequency_reading *reading = pointer;
    g_autofree char *khz = file_read_text(RATE_PATH, reading->cpu);
    reading->rate_hz = g_ascii_strtoull(khz ?: "", NULL, 10) * 1000;
    reading->is_pending = false;
}

static void request_readings(struct frequency *source) {
    for (unsigned i = 0; i < source->collector->cpu_count; i++) {
        const struct cpu_state *cpu = &source->collector->cpus[i];
        if (cpu->rings[RING_SCHED] && !cpu->paused && !idset_contains(source->tickless, cpu->cpu) &&
            !atomic_exchange(&source->readings[i].is_pending, true))
            g_thread_pool_push(source->reader, &source->readings[i], NULL);
    }
}

static void summarize(void *pointer, int64_t start_ns, int64_t end_ns) {
    struct frequency *source = pointer;
    for (unsigned i = 0; i < source->collector->cpu_count; i++) {
        struct record record = {.type = RECORD_FREQUENCY, .time_ns = end_ns, .duration_ns = end_ns - start_ns};
        record.frequency_hz = atomic_exchange(&source->readings[i].rate_hz, 0);
        if (record.frequency_hz)
            ring_writer_add(source->collector->cpus[i].rings[RING_SCHED], &record);
    }
    source->has_requested = false;
}

/* Reads at the first drain of each summary interval, so that the reading belongs to that interval, and to a run that
 * began with it. */
static void maintain(void *pointer) {
    struct frequency *source = pointer;
    if (!source->has_requested &&
        source->collector->drained_ns - source->collector->summarized_ns >= REQUEST_AFTER_NS) {
        source->has_requested = true;
        request_readings(source);
    }
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    (void)error;
    g_autofree char *path = g_strdup_printf(RATE_PATH, collector->cpus[0].cpu);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return 0;
    struct frequency *source = *ret_source = g_new(struct frequency, 1);
    *source = (struct frequency){collector, idset_read_cpus("nohz_full"),
                                 g_new0(struct frequency_reading, collector->cpu_count),
                                 g_thread_pool_new(read_rate, NULL, 1, TRUE, NULL)};
    for (unsigned i = 0; i < collector->cpu_count; i++)
        source->readings[i].cpu = collector->cpus[i].cpu;
    return 0;
}

static void stop(void *pointer) {
    struct frequency *source = pointer;
    g_thread_pool_free(source->reader, TRUE, TRUE);
    idset_free(source->tickless);
    g_free(source->readings);
    g_free(source);
}

const struct source_class frequency_source = {
    .name = "frequency", .start = start, .stop = stop, .maintain = maintain, .summarize = summarize};
