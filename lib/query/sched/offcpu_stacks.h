/* The sampled moments at which selected threads blocked, each with the place where it did. */
#pragma once

#include "query/profile/stack_aggregate.h"

/* A stack and what it waited on. The strings live as long as the samples and the symbolizer. */
struct wait_place {
    const char *function, *object; /* the innermost function of the user's own; a futex, or a system call */
    const struct source_location *location;
    bool is_idle; /* it sleeps, or waits for a thread or a process to end, or for a goroutine to run */
    bool is_go_scheduler;
    GPtrArray *stack; /* of names, innermost first */
};

struct offcpu_stacks {
    GPtrArray *places;
    GArray *moments;
    GHashTable *numbers;
    GStringChunk *strings;
};

struct offcpu_stacks *offcpu_stacks_read(struct query_plan *plan, struct symbolizer *symbolizer);
void offcpu_stacks_free(struct offcpu_stacks *samples);
DEFINE_AUTOPTR(offcpu_stacks, offcpu_stacks_free);

struct offcpu_stack {
    uint32_t place; /* from 1; 0 if the wait was not sampled */
    uint32_t odds;  /* it had one chance in so many of that */
};

/* The sample of a thread that was blocked from `left_ns` to `woken_ns`. `hint` starts as 0, and spares the search for
 * the same thread's next wait. */
struct offcpu_stack offcpu_stacks_find(const struct offcpu_stacks *samples, const struct task_ref *ref, int64_t left_ns,
                                       int64_t woken_ns, unsigned *hint);
