/* Records a made-up host into a store through the daemon's own code: its rings, ordering, schedule and writer.
 * The store has scheduler events and summaries, and samples if it is given some. */
#pragma once

#include <stdbool.h>

#include "base/clock.h"
#include "model.h"
#include "sample_pool.h"

/* The host's history begins at this time of its clock, and Unix time is that clock plus the offset. */
#define SIMULATION_START_NS (1000 * NS_PER_S)
#define SIMULATION_WALL_OFFSET_NS (1700000000 * NS_PER_S)
#define SIMULATION_BOOT ((struct boot_id){{1}})
#define SIMULATION_MAX_SIZE (UINT64_C(1) << 40)

struct simulation {
    /* These decide the history; more events only make it longer. A 0 means the default. */
    unsigned cores, threads;    /* 256 and 20,000 */
    unsigned core_events_per_s; /* 20,000 */
    uint64_t seed, events;

    /* These decide what is recorded of it. */
    int64_t from_ns, for_ns; /* if `for_ns` is not 0, the daemon runs for so long, from so far into the history */
    bool has_one_cpu;        /* the daemon records only `cpu`; the truth is still that of all */
    uint32_t cpu;
    uint64_t max_size; /* the budget; by default, more than is needed */

    const struct sample_pool *samples;  /* each core takes `sample_hz` of these a second; or NULL */
    unsigned sample_hz, sample_threads; /* the latter as the daemon's setting */
    bool is_timed; /* each drain waits for its writes, so that none of them overlaps the model's work */
};

struct simulation_result {
    struct model_truth truth; /* of the time in which the daemon ran */
    int64_t draining_cpu_ns;  /* of the calling thread, without the model's */
    int64_t writing_cpu_ns;   /* of all other threads of the process */
    int64_t resident_bytes;   /* the most that recording added to the process, without the kernel's rings */
    int64_t sorting_cpu_ns, sampling_cpu_ns; /* the parts of `writing_cpu_ns` that are those threads' */
    int64_t draining_wall_ns;
    uint64_t samples;
};

/* Makes the store at `path`. Fails if a write did. */
int simulate(struct simulation simulation, const char *path, struct simulation_result *ret_result, GError **error);

void simulation_result_clear(struct simulation_result *result);
#define auto_simulation_result __attribute__((cleanup(simulation_result_clear)))
