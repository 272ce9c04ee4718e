/* Which part of a store a query is about. */
#pragma once

#include "base/doc.h"
#include "base/idset.h"
#include "format/record.h"

/* A set or string is NULL if its flag was not given. */
struct selection {
    const char *run, *phase, *comm, *event;
    char *cgroup;
    bool all_tasks;
    uint64_t iteration;         /* from 1; 0 for all */
    int64_t since_ns, until_ns; /* Unix time; INT64_MIN and INT64_MAX if open */
    struct idset *cpus, *shards, *tids, *pids;

    /* The flags as typed. Titles show them, and a saved file keeps them. */
    struct {
        const char *iteration, *since, *until, *cpus, *shards, *tids, *pids, *cgroup;
    } typed;
};

/* Parses `typed` into the other fields. ERROR_USAGE for a malformed flag. Call selection_clear even on failure. */
int selection_parse(struct selection *selection, GError **error);

/* Frees what selection_parse allocated. Copies of a selection borrow that memory. */
void selection_clear(struct selection *selection);

/* The value of a flag such as "cpu", as it was typed; NULL if it was not given. */
const char *selection_flag(const struct selection *selection, const char *name);

/* Parses the flags that a saved file keeps, and borrows from them. */
int selection_from_saved(json_object *flags, struct selection *selection, GError **error);

/* Fills every unset field from `defaults`. */
int selection_fill(struct selection *selection, const struct selection *defaults, GError **error);

/* Whether any flag but --run narrows the tasks. */
bool selection_names_tasks(const struct selection *selection);

/* Whether a task matches those flags. */
bool selection_admits(const struct selection *selection, const struct task_info *task);
