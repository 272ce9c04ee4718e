/* Turns a raw sample into what the store keeps of it: a stack of frames, and the memory that it accessed.
 * Registers and stack bytes go no further than this. */
#pragma once

#include "track/sample_context.h"

/* How one sampler's samples are stored. */
struct sampler_config {
    const struct event_info *event;
    double ns_per_count; /* turns a period into CPU time */
    bool profile;        /* they are part of the profile */
    bool examine;        /* their accesses are decoded, for the timer method */
    bool watched;        /* they are hits of a watchpoint on their `address` */
    bool blocking;       /* they were taken as their thread blocked */
    bool hardware;       /* they are PMU samples of memory operations */
    bool precise;        /* their IP may precede their registers and call chain */
    struct span capture; /* the Python frames that BPF read with this one sample */
};

/* Adds the sample to a ring, followed by its accesses. */
enum unwinding sample_store(const struct sample_context *context, const struct sampler_config *config,
                            const struct sampled_task *task, const struct perf_record *raw, struct ring_writer *ring);
