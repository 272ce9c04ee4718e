/* Stores samples on other threads, each for a group of CPUs, while the caller goes on with the records after them. A
 * queued sample holds its task and address space as they were, and stays in the kernel's ring until it is stored. */
#pragma once

#include "track/cpu_state.h"
#include "track/sample.h"

struct sample_queue;

/* Where a ring's reader tells the kernel how far it may overwrite. */
struct ring_release {
    __u64 *tail; /* or NULL */
    uint64_t position;
};

struct queued_sample {
    struct perf_record record;
    struct sampler_config config; /* owns its capture */
    struct cpu_state *cpu;
    struct ring_release release;
    unsigned *truncated; /* counts those whose copy of the stack had `stack_bytes`, and was too small; or NULL */
    uint32_t stack_bytes;
};

/* With 0 threads, each sample is stored at once. The writer's samples must have as many groups. */
struct sample_queue *sample_queue_new(const struct sample_context *context, unsigned threads);
void sample_queue_free(struct sample_queue *queue);

/* Whether it has threads, so that the bytes of a sample are needed after the call. */
bool sample_queue_is_deferred(const struct sample_queue *queue);

void sample_queue_add(struct sample_queue *queue, struct task *task, const struct queued_sample *sample);

/* As ring_writer_add_loss for a CPU's samples. */
void sample_queue_add_loss(struct sample_queue *queue, struct cpu_state *cpu, enum lost_kind kind, uint64_t count,
                           int64_t start_ns, int64_t end_ns);

/* Waits until all is stored. Until then, the caller may only apply the records of tasks and of the scheduler, and write
 * to other rings. */
void sample_queue_finish(struct sample_queue *queue);
