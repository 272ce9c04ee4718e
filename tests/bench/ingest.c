/* Whether the daemon's threads keep up with a large host, and what a second CPU gains them. */
#include <sched.h>

#include "background.h"
#include "base/units.h"
#include "simulator/simulator.h"
#include "writer/write_queue.h"

enum {
    ROUNDS = 5,
    CORES = 256,
    EVENTS_PER_S = 50000,
    SAMPLE_HZ = 999,
    SECONDS = 2,
    QUICK_EVENTS = 400000, /* more than a batch of 256 cores, or no thread would start */
    POOL_SAMPLES = 4000,   /* 64 MiB, so that none stays in the cache */
    SAMPLE_THREADS = 3,    /* the daemon's default for so many cores */
    THREADS_MAX = 8
};

#define TARGET_SPEEDUP 1.8

/* The arms of a round: the CPU time of each kind of thread, for each second of the host. */
enum {
    STAGE_DRAIN,
    STAGE_SORT,
    STAGE_SAMPLES,
    STAGE_SHARDS,
    STAGE_COUNT
};

struct trial {
    const struct bench *bench;
    const struct sample_pool *pool;
    GArray *loads, *sizes;
};

/* The first arm has one CPU, and the second has two. Threads inherit the affinity, and last for one simulation. */
static int measure_arm(void *context, unsigned arm, struct round *round, GError **error) {
    struct trial *trial = context;
    cpu_set_t all, used;
    CPU_ZERO(&used);
    sched_getaffinity(0, sizeof all, &all);
    for (int cpu = 0; cpu < CPU_SETSIZE && CPU_COUNT(&used) <= (int)arm; cpu++)
        if (CPU_ISSET(cpu, &all))
            CPU_SET(cpu, &used);
    g_autofree char *store = bench_path(trial->bench, "store");
    auto_simulation_result struct simulation_result result = {0};
    struct simulation simulation = {CORES,
                                    .core_events_per_s = EVENTS_PER_S,
                                    .events = trial->bench->is_quick ? QUICK_EVENTS
                                                                     : (uint64_t)SECONDS * CORES * EVENTS_PER_S,
                                    .max_size = STORE_DEFAULT_MAX_SIZE,
                                    trial->pool,
                                    SAMPLE_HZ,
                                    SAMPLE_THREADS,
                                    .is_timed = true};
    double bytes = 0;
    sched_setaffinity(0, sizeof used, &used);
    int r = simulate(simulation, store, &result, error) ?: files_size(store, "cpu*/sched-*.seg", &bytes, error);
    sched_setaffinity(0, sizeof all, &all);
    scratch_remove(store);
    double host_ns = (double)simulation.events / CORES / EVENTS_PER_S * NS_PER_S;
    struct round load = {{(double)result.draining_cpu_ns / host_ns, (double)result.sorting_cpu_ns / host_ns,
                          (double)result.sampling_cpu_ns / host_ns,
                          (double)(result.writing_cpu_ns - result.sorting_cpu_ns - result.sampling_cpu_ns) / host_ns}};
    if (arm) {
        g_array_append_val(trial->loads, load);
        g_array_append_vals(
            trial->sizes, &(struct round){{(double)result.resident_bytes / MIB, bytes / (double)simulation.events}}, 1);
    }
    round->arm[arm] = (double)result.draining_wall_ns;
    return r;
}

static void report_stage(const struct bench *bench, const GArray *loads, unsigned stage, const char *work,
                         unsigned threads) {
    g_autoptr(GArray) own = rounds_pair(loads, stage, stage);
    struct estimate load = estimate_from_rounds(own, statistic_first);
    report_add(bench->report,
               (struct row){work, estimate_format(load, " CPUs"),
                            .target = g_strdup_printf("at most its %u of %d threads", threads, THREADS_MAX),
                            .verdict = verdict_at_most(load, threads)});
}

static int measure(const struct bench *bench, GError **error) {
    const char *program = NULL;
    g_autoptr(sample_pool) pool = NULL;
    g_autoptr(GArray) rounds = NULL;
    g_autoptr(GArray) loads = rounds_new();
    g_autoptr(GArray) sizes = rounds_new();
    int r = inlined_program(&program, error)
                ?: sample_pool_capture(ARGS(program, "inf"), bench->is_quick ? 100 : POOL_SAMPLES, &pool, error);
    r = r
            ?: bench_interleave(bench, ROUNDS, 2, measure_arm, &(struct trial){bench, pool, loads, sizes}, &rounds,
                                error);
    if (r != 0)
        return r;
    report_stage(bench, loads, STAGE_DRAIN, "following tasks, for 256 cores", 1);
    report_stage(bench, loads, STAGE_SORT, "ordering events", 1);
    report_stage(bench, loads, STAGE_SAMPLES, "unwinding and storing samples", SAMPLE_THREADS);
    report_stage(bench, loads, STAGE_SHARDS, "storing events",
                 MIN(write_queue_thread_count(CORES), THREADS_MAX - 2 - SAMPLE_THREADS));
    struct estimate speedup = estimate_from_rounds(rounds, statistic_ratio);
    report_add(bench->report, (struct row){"throughput on two CPUs against one", estimate_format(speedup, "×"),
                                           .target = g_strdup_printf("at least %g", TARGET_SPEEDUP),
                                           .verdict = verdict_at_least(speedup, TARGET_SPEEDUP)});
    report_add(bench->report, (struct row){"memory, without the kernel's rings",
                                           estimate_format(estimate_from_rounds(sizes, statistic_first), " MiB")});
    report_add(bench->report,
               (struct row){"disk per event", estimate_format(estimate_from_rounds(sizes, statistic_second), " B")});
    report_note(bench->report,
                "%d simulated cores, each with %d scheduler events and %d samples a second, of 20,000 threads. The "
                "samples are real ones of a C++ program. The simulator's own time is left out.",
                CORES, EVENTS_PER_S, SAMPLE_HZ);
    return 0;
}

const struct benchmark ingest = {"ingest", "the daemon's threads on a large host", {NULL}, measure};
