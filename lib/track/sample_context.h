/* What is needed to resolve a sample, beside the sample itself. */
#pragma once

#include "track/archiver.h"
#include "track/kernel_code.h"
#include "track/kernel_maps.h"
#include "track/remote_memory.h"
#include "track/task.h"
#include "unwind/unwind.h"
#include "writer/writer.h"

/* Looks up a thread's %fs base, which samples lack. `find` may be NULL, and returns 0 if the base is unknown. */
struct thread_pointers {
    uint64_t (*find)(void *context, uint32_t tid);
    void *context;
};

/* Looks up JIT code for an import. `find` may be NULL. */
struct jit_names {
    bool (*find)(void *context, const struct task_info *task, uint64_t address, struct frame *ret_frame);
    void *context;
};

/* Asks for a process's frames to be captured with its samples from now on. `request` may be NULL. From any thread. */
struct frame_capture {
    void (*request)(void *context, uint32_t pid, struct span layout);
    void *context;
};

/* What samples are resolved against. */
struct sample_context {
    struct binary_table *binaries;
    struct kernel_maps *kernel;
    struct archiver *archiver;           /* NULL for an import */
    struct remote_memory *remote_memory; /* these two may be NULL */
    const struct thread_pointers *thread_pointers;
    struct jit_names jit_names;
    struct kernel_code *kernel_code;           /* NULL if the kernel's text cannot be read */
    unsigned thread;                           /* the calling thread's number, below SAMPLE_THREADS_MAX */
    const struct frame_capture *frame_capture; /* or NULL */
};

/* A task as it was when it was sampled. */
struct sampled_task {
    const struct task_info *info;
    struct address_space *space;
    _Atomic uint64_t *thread_pointer; /* 0 until it has been needed */
};

static inline struct sampled_task sampled_task_of(struct task *task) {
    return (struct sampled_task){&task->info, task->process->space, &task->thread_pointer};
}

static inline struct mapped_code code_of_mapping(const struct sample_context *context, const struct sampled_task *task,
                                                 struct mapping *mapping) {
    return G_LIKELY(mapping->has_code)
               ? mapping->code
               : address_space_resolve_code(task->space, mapping, context->binaries, task->info, context->archiver);
}
