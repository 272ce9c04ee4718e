/* Groups rows by task and CPU, and gives a table the columns for that. */
#pragma once

#include "query/plan/task_registry.h"
#include "query/request/request.h"

/* The task and CPU part of a row's key. */
struct group {
    const struct task_identity *identity; /* NULL unless grouped by thread or process */
    uint32_t cpu;                         /* 0 unless grouped by CPU */
};

/* The task whose ids a row shows; all zeros if it shows none. */
const struct task_info *group_shown_task(struct group group);

void grouping_add_columns(unsigned by, struct answer *answer);

/* With `per_image`, a task that calls exec starts a new group. `ref` may be NULL unless `by` is about tasks. */
struct group group_of(unsigned by, const struct task_ref *ref, uint32_t cpu, bool per_image);

static inline uint64_t group_key(struct group group) {
    return (uint64_t)group.cpu << 32 | (group.identity ? group.identity->number : 0);
}

/* Sets the group's keys in a row. Call it once all shards have been read. */
void group_describe(struct group group, unsigned by, json_object *row);

/* Sets an id of a task; null for the idle task (NULL), a hidden task or an id of 0. */
void row_set_id(json_object *row, const char *key, const struct task_info *task, uint32_t id);

/* Sets tid, pid and comm. */
void row_set_task(json_object *row, const struct task_info *task);
