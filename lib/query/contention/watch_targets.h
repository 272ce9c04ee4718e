/* For `run --watch`: the cache lines of a run in progress that are worth a watchpoint. */
#pragma once

#include "query/request/request.h"

struct watch_target {
    uint32_t pid, first_tid;
    uint64_t address;
    int64_t samples;
    bool written, has_two_threads;
};

struct watch_targets {
    GArray *list;        /* the best first */
    GHashTable *threads; /* by pid: an array of the ids of its sampled threads */
};

int watch_targets_find(const struct request *request, struct watch_targets **ret_targets, GError **error);

void watch_targets_free(struct watch_targets *targets);
DEFINE_AUTOPTR(watch_targets, watch_targets_free);
