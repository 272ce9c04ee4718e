/* Off-CPU stack samples: when and where the selected threads blocked. */
#pragma once

#include "query/profile/stack_aggregate.h"

/* A stack and what it waited on. The strings live as long as the offcpu_stacks and the symbolizer. */
struct wait_place {
    const char *function, *object; /* the innermost non-library function; a futex or a system call */
    const struct source_location *location;
    bool is_idle; /* it sleeps, or waits for a thread or a process to end, or for a goroutine to run */
    bool is_go_scheduler;
    GPtrArray *stack; /* of locations, innermost first */
};

struct offcpu_stacks {
    GPtrArray *places;
    GArray *samples;     /* by thread and time */
    GHashTable *numbers; /* of places, from 1 */
    struct symbolizer *symbolizer;
    GStringChunk *strings;
};

struct offcpu_stacks *offcpu_stacks_read(struct query_plan *plan, struct symbolizer *symbolizer);
void offcpu_stacks_free(struct offcpu_stacks *stacks);

/* The number of a place, from 1, which is added if it is new. `locations` is not empty, and `object` is not copied. */
uint32_t offcpu_stacks_place(const struct offcpu_stacks *stacks, const GPtrArray *locations, const char *object);

struct offcpu_stack {
    uint32_t place;  /* from 1; 0 if the wait was not sampled */
    uint32_t period; /* one in this many such waits was sampled */
};

/* The sample of a thread that was blocked from `left_ns` to `woken_ns`. `hint` starts as 0, and saves the binary search
 * for the same thread's next wait. */
struct offcpu_stack offcpu_stacks_find(const struct offcpu_stacks *stacks, const struct task_ref *ref, int64_t left_ns,
                                       int64_t woken_ns, unsigned *hint);
