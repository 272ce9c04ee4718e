/* The keys of --by, and the columns that those about tasks and cores give a table. */
#pragma once

#include "query/answer/answer.h"
#include "query/plan/task_registry.h"

enum grouping {
    BY_FUNCTION = 1 << 0,
    BY_LINE = 1 << 1,
    BY_MODULE = 1 << 2,
    BY_THREAD = 1 << 3,
    BY_PROCESS = 1 << 4,
    BY_CPU = 1 << 5,
    BY_TASK = BY_THREAD | BY_PROCESS,
};

/* The part of a row's key that is about tasks and cores. */
struct group {
    const struct task_identity *identity; /* NULL unless grouped by thread or process */
    uint32_t cpu;                         /* 0 unless grouped by CPU */
};

/* Parses --by. */
int grouping_parse(json_object *request, unsigned allowed, unsigned fallback, unsigned *ret_by, GError **error);

void grouping_add_columns(unsigned by, struct answer *answer);

/* With `per_image`, a task that calls exec starts a new group. `ref` may be NULL unless `by` is about tasks. */
struct group group_of(unsigned by, const struct task_ref *ref, uint32_t cpu, bool per_image);

static inline uint64_t group_key(struct group group) {
    return (uint64_t)group.cpu << 32 | (group.identity ? group.identity->number : 0);
}

/* Sets the group's keys in a row. Call it once all shards have been read. */
void group_describe(struct group group, unsigned by, json_object *row);

/* Sets an id of a task; null if it has none here, as the idle task (NULL) has not. */
void row_set_id(json_object *row, const char *key, const struct task_info *task, uint32_t id);

/* Sets tid, pid and comm. */
void row_set_task(json_object *row, const struct task_info *task);
