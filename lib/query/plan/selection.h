/* Which part of a store a query is about. */
#pragma once

#include "base/doc.h"
#include "base/idset.h"
#include "format/record.h"
#include "query/answer/request.h"
#include "query/answer/time_buckets.h"

/* Sets are NULL, and strings too, where nothing was asked for. */
struct selection {
    const char *store, *run, *phase, *comm, *event;
    char *cgroup;
    bool all_tasks;
    bool by_iteration;          /* no flag: each iteration is to be a range of its own */
    uint64_t iteration;         /* from 1; 0 for all */
    int64_t since_ns, until_ns; /* Unix time; INT64_MIN and INT64_MAX if open */
    struct idset *cpus, *shards, *tids, *pids;
    struct time_buckets buckets;
};

/* Borrows from `request`. ERROR_USAGE for a malformed value. The selection must be cleared either way. */
int selection_parse(json_object *request, struct selection *selection, GError **error);

void selection_clear(struct selection *selection);

/* Turns --since and --until into fixed moments, so that several queries of a live store see the same time. */
int selection_pin(json_object *request, GError **error);

/* Whether any flag but --run narrows the tasks. */
bool selection_names_tasks(const struct selection *selection);

/* Whether those flags let a task through. */
bool selection_admits(const struct selection *selection, const struct task_info *task);
