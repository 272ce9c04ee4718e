/* The JIT thread's part of a runtime: archives its places, and collects its activities. */
#pragma once

#include "runtime/runtime.h"
#include "writer/retention.h"

struct runtime_watch {
    struct runtime *_Atomic runtime; /* NULL until a sample has needed it */
    _Atomic bool is_mapped;          /* a file that may hold it */

    /* JIT thread only. */
    int64_t used_ns, first_used_ns, save_due_ns;
    size_t saved_size;
};

struct runtime_archive {
    const struct store *store;
    struct retention *retention;
    uid_t reader; /* of the code */
};

/* Appends the struct runtime_activity since the last call, and saves what is new if that is due or `flush` is set.
 * Returns how long the next call may wait. */
int64_t runtime_watch_poll(struct runtime_watch *watch, struct runtime_archive archive, bool flush, GArray *activities);

/* When to write a JIT's object again, which took `size` bytes and was first written at `first_ns`. */
int64_t jit_save_due_ns(int64_t first_ns, size_t size);
