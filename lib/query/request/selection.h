/* Which part of a store a query is about. */
#pragma once

#include "base/doc.h"
#include "base/idset.h"
#include "format/record.h"

/* Sets are NULL, and strings too, where nothing was asked for. */
struct selection {
    const char *run, *phase, *comm, *event;
    char *cgroup;
    bool all_tasks;
    uint64_t iteration;         /* from 1; 0 for all */
    int64_t since_ns, until_ns; /* Unix time; INT64_MIN and INT64_MAX if open */
    struct idset *cpus, *shards, *tids, *pids;

    /* What those were parsed from. Titles show it, and a saved file keeps it. */
    struct {
        const char *iteration, *since, *until, *cpus, *shards, *tids, *pids, *cgroup;
    } typed;
};

/* Sets the fields that `typed` has a text for. ERROR_USAGE for a malformed one. Clear the selection either way. */
int selection_parse(struct selection *selection, GError **error);

/* Frees what parsing made. A copy of a selection borrows that. */
void selection_clear(struct selection *selection);

/* The value of a flag such as "cpu", as it was typed; NULL if it was not given. */
const char *selection_flag(const struct selection *selection, const char *name);

/* Parses the flags that a saved file keeps, and borrows from them. */
int selection_from_saved(json_object *flags, struct selection *selection, GError **error);

/* Takes from `defaults` whatever the selection leaves open. */
int selection_fill(struct selection *selection, const struct selection *defaults, GError **error);

/* Whether any flag but --run narrows the tasks. */
bool selection_names_tasks(const struct selection *selection);

/* Whether those flags let a task through. */
bool selection_admits(const struct selection *selection, const struct task_info *task);
