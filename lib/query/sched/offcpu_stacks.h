/* Off-CPU stack samples: when and where the selected threads blocked. */
#pragma once

#include "base/clock.h"
#include "query/profile/sample_cursor.h"
#include "query/profile/stack_aggregate.h"
#include "query/profile/stack_kind.h"
#include "query/sched/sched_replay.h"

/* A lock that is no variable is named by this and the function that takes it. */
#define HEAP_LOCK_PREFIX "lock taken in "

/* A stack and what it waited on. The strings live as long as the offcpu_stacks and the symbolizer. */
struct wait_place {
    const char *function, *object; /* that of stack_own_frame; a futex or a system call */
    enum stack_kind kind;
    const char *operation; /* of STACK_DISK */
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

/* Without samples. */
struct offcpu_stacks *offcpu_stacks_new(struct symbolizer *symbolizer);
struct offcpu_stacks *offcpu_stacks_read(struct query_plan *plan, struct symbolizer *symbolizer);
void offcpu_stacks_free(struct offcpu_stacks *stacks);

/* The number of a place, from 1, which is added if it is new. `locations` is not empty, and `object` is not copied. */
uint32_t offcpu_stacks_place(const struct offcpu_stacks *stacks, const GPtrArray *locations, const char *object);

struct offcpu_stack {
    uint32_t place;  /* from 1; 0 if the wait was not sampled */
    uint32_t period; /* one in this many such waits was sampled */
};

/* The sample of a thread's wait. `hint` starts as 0, and saves the binary search for the same thread's next wait. */
struct offcpu_stack offcpu_stacks_find(const struct offcpu_stacks *stacks, const struct task_ref *ref,
                                       const struct blocked_interval *wait, unsigned *hint);

/* A wait of this length keeps its stack, and its waker's. */
#define LONG_WAIT_NS (20 * NS_PER_MS)

/* A sample is taken just after the record of its switch or its wake-up. */
#define OFFCPU_LAG_MAX_NS (200 * NS_PER_US)

static inline bool offcpu_sample_is(const struct record *sample, const char *event) {
    return sample->sample.event && g_strcmp0(sample->sample.event->name, event) == 0;
}

/* The place of the cursor's off-CPU sample. With `has_access`, the cursor is at its futex. */
uint32_t offcpu_stacks_place_at(const struct offcpu_stacks *stacks, const struct sample_cursor *at, bool has_access);
