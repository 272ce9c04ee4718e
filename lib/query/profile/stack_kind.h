/* What a thread was doing, on or off the CPU, as far as its stack shows. */
#pragma once

#include "query/symbolize/symbolizer.h"

/* A later kind is the reason for an earlier one: reclaim makes a fault slow, and may wait for the disk. */
enum stack_kind {
    STACK_OTHER,
    STACK_LOCK,
    STACK_FAULT,
    STACK_DISK,
    STACK_SWAP,
    STACK_COMPACTION,
    STACK_RECLAIM,
    STACK_MEMORY_LIMIT
};

/* Each takes a stack, innermost first, that is not empty. */

enum stack_kind stack_kind_of(const struct source_location *const *stack, unsigned depth);

/* Whether a running thread is in a library's code for taking or releasing a lock. */
bool stack_is_in_lock(const struct source_location *const *stack, unsigned depth);

/* What a stack of STACK_DISK waits for: "fsync", "read", "write", "page fault" or "I/O". */
const char *stack_disk_operation(const struct source_location *const *stack, unsigned depth);

/* The frame that best stands for it: the innermost of the program's own, past any layers of locking and waiting. */
const struct source_location *stack_own_frame(const struct source_location *const *stack, unsigned depth);
