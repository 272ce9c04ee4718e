/* The frames of one sample, while they are being found. */
#pragma once

#include "track/sample_context.h"

enum {
    STACK_FRAMES_MAX = 1024
};

struct stack_builder {
    const struct sample_context *context;
    const struct sampled_task *task;
    int64_t time_ns;
    uint64_t stack_pointer;
    struct mapping *last_mapping;
    uint32_t count, user_count;
    unsigned runtimes;                /* a bit for each runtime_kind whose binary has a frame */
    const struct module *interpreter; /* the innermost of those that are Python's */
    bool is_partial;                  /* a runtime's frames may be missing */
    struct frame frames[STACK_FRAMES_MAX];
    uint64_t stack_pointers[STACK_FRAMES_MAX]; /* of each native user frame, or 0 */
};
