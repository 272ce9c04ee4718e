/* For the timer method: finds the writable memory that a sampled thread was accessing. */
#pragma once

#include "track/sample_context.h"

struct sample_accesses {
    struct access_list list;
    struct mapping *mappings[ACCESSES_MAX]; /* of each access; NULL if none is known */
    uint32_t fields[ACCESSES_MAX];          /* likewise, a place in the sampled frame's module; or 0 */
    bool is_in_kernel;
};

/* Finds the accesses of a sample that was taken in user space. */
void sample_accesses_find(const struct sample_context *context, const struct sampled_task *task,
                          const struct thread_state *state, int64_t time_ns, struct sample_accesses *ret_found);

/* The same for one in the kernel, whose registers `state` has. */
void sample_accesses_find_in_kernel(const struct sample_context *context, const struct thread_state *state,
                                    struct sample_accesses *ret_found);

/* Finds the futex of a thread whose system call arguments look like those of a futex wait. */
void sample_accesses_find_futex(const struct sampled_task *task, const struct thread_state *state,
                                struct sample_accesses *ret_found);

/* Keeps only the write that hit a watchpoint on the word at `address`. */
void sample_accesses_keep_watched(const struct sampled_task *task, uint64_t address, struct sample_accesses *found);

/* Adds the accesses to a ring, after their sample. */
void sample_accesses_store(const struct sample_context *context, const struct sampled_task *task,
                           const struct sample_accesses *found, int64_t time_ns, struct ring_writer *ring);
