/* Turns a raw sample into what the store keeps of it: a stack of frames, and the memory that it accessed.
 * Registers and stack bytes go no further than this. */
#pragma once

#include "store/writer.h"
#include "symbols/unwind.h"
#include "track/archiver.h"
#include "track/kernel_code.h"
#include "track/peeker.h"
#include "track/task.h"

/* Knows the base of each thread's %fs, which no sample holds. `find` may be NULL, and gives 0 if it does not. */
struct thread_pointers {
    uint64_t (*find)(void *context, uint32_t tid);
    void *context;
};

/* Knows the JIT code of a recording from elsewhere. `find` may be NULL. */
struct jit_names {
    bool (*find)(void *context, const struct task_info *task, uint64_t address, struct frame *ret_frame);
    void *context;
};

/* What samples are resolved against. */
struct sample_context {
    struct binary_table *binaries;
    struct kernel_code *kernel;
    struct archiver *archiver; /* NULL for a recording from elsewhere */
    struct peeker *peeker;     /* these two may be NULL */
    const struct thread_pointers *thread_pointers;
    struct jit_names jit_names;
};

/* How one sampler's samples are to be kept. */
struct sample_role {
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
enum unwinding sample_store(const struct sample_context *context, const struct sample_role *role, struct task *task,
                            const struct perf_record *raw, struct ring_writer *ring);
