/* What the encoder and the decoder of a block's records agree on. The payload has two columns: `fields`, which repeat
 * and compress to almost nothing, and `times`, which do not. Each block decodes without any other but the dictionary.
 */
#pragma once

#include "format/dictionary.h"

/* Bounds every duration, so that sums of times from a damaged or forged file cannot overflow. */
#define DURATION_MAX_NS (INT64_C(1) << 60)

enum {
    SWITCH_VOLUNTARY = 1,
    SWITCH_HAS_HISTORY = 2
};

/* A waker, with its task as an id. */
struct coded_waker {
    uint32_t kind, number, cpu, task;
};

struct coded_history {
    int64_t blocked_ns, waiting_ns;
    struct coded_waker waker;
};

/* What a block has said of a task that is off the core. */
struct recollection {
    uint32_t block;
    bool runnable;
    int64_t left_ns, woken_ns;
    struct coded_waker waker;
};

/* What both sides remember within a block, so that a switch need not repeat what earlier records have said. */
struct codec {
    int64_t time_ns;
    uint32_t running;           /* the id of the task on the core */
    uint32_t block;             /* counts blocks; stamps the recollections that are current */
    struct recollection *tasks; /* by task id */
    size_t task_capacity;
};

static inline void codec_begin_block(struct codec *codec, int64_t start_ns) {
    codec->time_ns = start_ns;
    codec->running = 0;
    codec->block++;
}

static inline struct recollection *codec_recall(struct codec *codec, uint32_t task) {
    if (G_UNLIKELY(task >= codec->task_capacity)) {
        size_t capacity = 2 * (size_t)task + 64;
        codec->tasks = g_renew(struct recollection, codec->tasks, capacity);
        memset(codec->tasks + codec->task_capacity, 0, (capacity - codec->task_capacity) * sizeof *codec->tasks);
        codec->task_capacity = capacity;
    }
    return &codec->tasks[task];
}

/* The history that this block's records imply for a task that gets the core now; all zeros if they imply none. */
static inline struct coded_history codec_implied_history(struct codec *codec, uint32_t task) {
    const struct recollection *known = codec_recall(codec, task);
    if (task == 0 || known->block != codec->block || !known->runnable)
        return (struct coded_history){0};
    return (struct coded_history){known->woken_ns - known->left_ns, codec->time_ns - known->woken_ns, known->waker};
}

static inline void codec_note_switch(struct codec *codec, uint32_t state, uint32_t next) {
    *codec_recall(codec, codec->running) = (struct recollection){
        .block = codec->block,
        .runnable = state == STATE_RUNNABLE,
        .left_ns = codec->time_ns,
        .woken_ns = codec->time_ns,
    };
    codec->running = next;
}

static inline void codec_note_wakeup(struct codec *codec, uint32_t task, struct coded_waker waker) {
    struct recollection *known = codec_recall(codec, task);
    if (!known->runnable)
        *known = (struct recollection){known->block, true, known->left_ns, codec->time_ns, waker};
}

static inline void codec_note_off_cpu(struct codec *codec, uint32_t task, bool runnable, struct coded_history history) {
    int64_t woken_ns = codec->time_ns - history.waiting_ns;
    *codec_recall(codec, task) =
        (struct recollection){codec->block, runnable, woken_ns - history.blocked_ns, woken_ns, history.waker};
}
