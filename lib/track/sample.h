/* Turns a raw sample into what the store keeps of it: a stack of frames, and the memory that it accessed.
 * Registers and stack bytes go no further than this. */
#pragma once

#include "track/sample_context.h"

/* How one sampler's samples are to be kept. */
struct sampler_config {
    const struct event_info *event;
    double ns_per_count; /* turns a period into CPU time */
    bool profile;        /* they are part of the profile */
    bool examine;        /* the timer method looks at them */
    bool watched;        /* they are hits of a watchpoint on their `address` */
    bool blocking;       /* they were taken as their thread blocked */
    bool hardware;       /* a PMU took them of memory operations */
    bool precise;        /* their address may be from before their registers and call chain */
};

/* Adds the sample to a ring, followed by its accesses. */
enum unwinding sample_store(const struct sample_context *context, const struct sampler_config *role, struct task *task,
                            const struct perf_record *raw, struct ring_writer *ring);
