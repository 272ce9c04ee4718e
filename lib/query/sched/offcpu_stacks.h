/* The sampled moments at which selected threads blocked, each with the place where it did. */
#pragma once

#include "query/profile/stack_aggregate.h"

/* A stack and what it waited on. The strings live as long as the samples and the namer. */
struct wait_place {
    const char *function, *object; /* the innermost function of the user's own; a futex, or a system call */
    const struct site *site;
    bool is_idle; /* it sleeps, or waits for a thread or a process to end, or for a goroutine to run */
    bool is_go_scheduler;
    GPtrArray *stack; /* of names, innermost first */
};

struct wait_samples {
    GPtrArray *places;
    GArray *moments;
    GHashTable *numbers;
    GStringChunk *strings;
};

struct wait_samples *wait_samples_read(struct scope *scope, struct namer *namer);
void wait_samples_free(struct wait_samples *samples);
DEFINE_AUTOPTR(wait_samples, wait_samples_free);

struct wait_sample {
    uint32_t place; /* from 1; 0 if the wait was not sampled */
    uint32_t odds;  /* it had one chance in so many of that */
};

/* The sample of a thread that was blocked from `left_ns` to `woken_ns`. `hint` starts as 0, and spares the search for
 * the same thread's next wait. */
struct wait_sample wait_samples_find(const struct wait_samples *samples, const struct actor *actor, int64_t left_ns,
                                     int64_t woken_ns, unsigned *hint);
