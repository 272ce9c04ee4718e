/* The tasks that a query meets. Each segment numbers tasks its own way, and ids are reused, so this is where they
 * become the same thread or process across shards and time. Safe from any thread. */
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
    struct task_identity *namesake; /* another, of any kind, that had the same id */

    /* The selected actor that names it; settled once all shards have been read. */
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

/* Selects the tasks that `selection` admits, and that are in `run` unless that is 0. */
struct task_registry *task_registry_new(const struct selection *selection, uint32_t run);
void task_registry_free(struct task_registry *registry);

/* Whether an actor for this entry is selected. */
bool task_registry_admits(const struct task_registry *registry, const struct task_info *task);

/* For the dictionaries whose tasks it is to meet. */
struct task_cache *task_registry_pool(const struct task_registry *registry);

/* The actor for such an entry, met at `time_ns`. `boot` is any number that tells boots apart. */
const struct task_ref *task_registry_meet(struct task_registry *registry, const struct task_info *task, uint32_t boot,
                                          int64_t time_ns);

/* Says that an actor was also met at `time_ns`. */
void task_registry_date(struct task_registry *registry, const struct task_ref *ref, int64_t time_ns);

/* Whether any actor has been selected. */
bool task_registry_has_selected(const struct task_registry *registry);
