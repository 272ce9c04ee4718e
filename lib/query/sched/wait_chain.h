/* Follows a long wait: what its waker was doing meanwhile, and that thread's waker, up to one that was running or
 * waiting for a device. */
#pragma once

#include "query/sched/offcpu_stacks.h"

enum {
    CHAIN_LINKS_MAX = 5
};

/* What a thread did for most of a wait. The strings are interned. */
struct chain_link {
    uint32_t pid, tid;
    const char *comm;
    enum activity activity;
    bool is_asleep;       /* a timer ended its wait */
    enum stack_kind kind; /* these three are unknown without a sample */
    const char *function, *operation;
    const char *device; /* or NULL */
};

struct long_wait {
    const struct task_ref *ref, *waker;
    uint32_t waker_kind, place;
    int64_t start_ns, end_ns; /* its selected part */

    /* From wait_chains_follow. */
    GPtrArray *waker_stack; /* of interned names, innermost first; or NULL */
    struct chain_link chain[CHAIN_LINKS_MAX];
    unsigned chain_length;
};

/* Reads the raw data of all tasks for an array of struct long_wait. `disk_uses` is from disk_uses_read. */
void wait_chains_follow(const struct request *request, struct symbolizer *symbolizer, const GArray *disk_uses,
                        const GPtrArray *waits);

/* Such as "whose holder logger[12] was in fsync on vda, in write_log". NULL if the chain is empty. */
char *wait_chain_text(const struct long_wait *wait, bool is_lock);
