/* Recording without the privilege for CPU-wide events. Each ring gets the events of the runs' own processes, which
 * children inherit. Inherited events cannot be changed, so the sample rate is that of the first run. */
#pragma once

#include "base/idset.h"
#include "perf/ring.h"

struct per_process_events {
    uint64_t freq_hz;
    bool user_only;                             /* the kernel's code may not be sampled */
    size_t task_ring, switch_ring, sample_ring; /* sizes that fit `allowance` */
    uint64_t allowance;                         /* bytes of locked memory per CPU */
    GPtrArray *rings;                           /* owned by the sources */
    struct idset *roots;
};

/* Fails if this process may not even record itself. */
int per_process_events_probe(GError **error);

struct per_process_events *per_process_events_new(uint64_t freq_hz);
void per_process_events_free(struct per_process_events *per_process);

/* Forgets the rings and halves their sizes, since the user's other recorders share the allowance. Returns false if they
 * are already at the minimum. */
bool per_process_events_shrink(struct per_process_events *per_process);

/* As perf_ring_open. The ring must live until `per_process` is freed or shrunk. */
int per_process_events_open_ring(struct per_process_events *per_process, struct perf_event_attr attr, uint32_t cpu,
                                 size_t size, size_t wake_bytes, struct perf_ring **ret_ring, GError **error);

/* Records a process, and those that it starts from now on. */
int per_process_events_follow(struct per_process_events *per_process, uint32_t pid, GError **error);
