/* What is needed to resolve a sample, beside the sample itself. */
#pragma once

#include "track/archiver.h"
#include "track/kernel_maps.h"
#include "track/remote_memory.h"
#include "track/task.h"
#include "unwind/unwind.h"
#include "writer/writer.h"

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
    struct kernel_maps *kernel;
    struct archiver *archiver;           /* NULL for a recording from elsewhere */
    struct remote_memory *remote_memory; /* these two may be NULL */
    const struct thread_pointers *thread_pointers;
    struct jit_names jit_names;
};
