/* State that the encoder and the decoder of a block keep in step. The payload has two columns: `fields`, which repeat
 * and compress to almost nothing, and `times`, which do not. Decoding a block needs only the dictionary. */
#pragma once

#include "format/dictionary.h"

/* Bounds every duration, so that sums of times from a damaged or forged file cannot overflow. */
#define DURATION_MAX_NS (INT64_C(1) << 60)

enum {
    SWITCH_VOLUNTARY = 1,
    SWITCH_HAS_OFFCPU_TIMES = 2
};

/* A waker, with its task as an id. */
struct coded_waker {
    uint32_t kind, number, cpu, task;
};

struct coded_offcpu_times {
    int64_t blocked_ns, waiting_ns;
    struct coded_waker waker;
};

/* What the block's earlier records say about a task that is off the CPU. */
struct task_delta_state {
    uint32_t block;
    bool runnable;
    int64_t left_ns, woken_ns;
    struct coded_waker waker;
};

/* Kept within a block, so that a switch need not repeat what follows from earlier records. */
struct delta_state {
    int64_t time_ns;
    uint32_t running;               /* the id of the task on the CPU */
    uint32_t block;                 /* counts blocks; an element of `tasks` with another number is stale */
    struct task_delta_state *tasks; /* by task id */
    size_t task_capacity;
};

static inline void delta_state_begin_block(struct delta_state *delta, int64_t start_ns) {
    delta->time_ns = start_ns;
    delta->running = 0;
    delta->block++;
}

static inline struct task_delta_state *delta_state_recall(struct delta_state *delta, uint32_t task) {
    if (G_UNLIKELY(task >= delta->task_capacity)) {
        size_t capacity = 2 * (size_t)task + 64;
        delta->tasks = g_renew(struct task_delta_state, delta->tasks, capacity);
        memset(delta->tasks + delta->task_capacity, 0, (capacity - delta->task_capacity) * sizeof *delta->tasks);
        delta->task_capacity = capacity;
    }
    return &delta->tasks[task];
}

/* The off-CPU times that this block's records imply for a task that is switched in now; all zeros if there are none. */
static inline struct coded_offcpu_times delta_state_implied_times(struct delta_state *delta, uint32_t task) {
    const struct task_delta_state *known = delta_state_recall(delta, task);
    if (task == 0 || known->block != delta->block || !known->runnable)
        return (struct coded_offcpu_times){0};
    return (struct coded_offcpu_times){known->woken_ns - known->left_ns, delta->time_ns - known->woken_ns,
                                       known->waker};
}

static inline void delta_state_note_switch(struct delta_state *delta, uint32_t state, uint32_t next) {
    *delta_state_recall(delta, delta->running) = (struct task_delta_state){
        .block = delta->block,
        .runnable = state == STATE_RUNNABLE,
        .left_ns = delta->time_ns,
        .woken_ns = delta->time_ns,
    };
    delta->running = next;
}

static inline void delta_state_note_wakeup(struct delta_state *delta, uint32_t task, struct coded_waker waker) {
    struct task_delta_state *known = delta_state_recall(delta, task);
    if (!known->runnable)
        *known = (struct task_delta_state){known->block, true, known->left_ns, delta->time_ns, waker};
}

static inline void delta_state_note_off_cpu(struct delta_state *delta, uint32_t task, bool runnable,
                                            struct coded_offcpu_times offcpu) {
    int64_t woken_ns = delta->time_ns - offcpu.waiting_ns;
    *delta_state_recall(delta, task) =
        (struct task_delta_state){delta->block, runnable, woken_ns - offcpu.blocked_ns, woken_ns, offcpu.waker};
}
