/* The tasks that a query has seen. Each segment numbers its tasks separately and the kernel reuses ids, so the
 * registry decides which entries are the same thread or process across shards and time. Thread-safe. */
#pragma once

#include "query/request/selection.h"
#include "store/task_cache.h"

enum identity_kind {
    IDENTITY_THREAD,
    IDENTITY_PROCESS,
    IDENTITY_THREAD_IMAGE, /* a thread between two execs */
    IDENTITY_IMAGE,        /* an address space */
    IDENTITY_KIND_COUNT
};

struct task_identity {
    uint32_t number; /* from 1 */
    uint8_t kind;
    bool inexact_start;
    int64_t start_ns, image_ns;
    struct task_identity *same_id_next; /* the next identity, of any kind, with the same pid or tid */

    /* The newest selected task ref, which gives the name to show. Final once all shards have been read. */
    const struct task_ref *latest;
    _Atomic int64_t latest_ns;
};

/* A task's dictionary entry, which lives as long as the task registry. */
struct task_ref {
    struct task_info *info;
    uint32_t number; /* from 1 */
    uint32_t boot;
    bool selected;
    struct task_identity *identities[IDENTITY_KIND_COUNT];
};

struct task_registry;

/* Selects the tasks that match `selection`, and that are in `run` unless that is 0. `also` is that run's, or NULL. */
struct task_registry *task_registry_new(const struct selection *selection, uint32_t run, json_object *also);
void task_registry_free(struct task_registry *registry);

/* Whether a task ref for this entry would be selected. */
bool task_registry_admits(const struct task_registry *registry, const struct task_info *task);

/* The cache with which to load any dictionary whose tasks are passed to task_registry_get. */
struct task_cache *task_registry_cache(const struct task_registry *registry);

/* Gets or creates the task ref for an entry seen at `time_ns`. `boot` is any number that tells boots apart. */
const struct task_ref *task_registry_get(struct task_registry *registry, const struct task_info *task, uint32_t boot,
                                         int64_t time_ns);

/* The same for a task that is from a rollup, and not from a dictionary. */
const struct task_ref *task_registry_add(struct task_registry *registry, const struct task_info *task, int64_t time_ns);

/* Whether any task ref has been selected. */
bool task_registry_has_selected(const struct task_registry *registry);

/* Whether the run has servers, and no task ref is one of them. */
bool task_registry_lacks_server(const struct task_registry *registry);
