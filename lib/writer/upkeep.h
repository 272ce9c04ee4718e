/* The requests that change what a store keeps: `put`, `data`, `prune`, `keep` and `forget`. The daemon handles them for
 * its clients, and a command by itself if there is no daemon. docs/internals/format.md lists their keys. */
#pragma once

#include "base/error.h"
#include "writer/retention.h"

/* The state of one client. */
struct upkeep {
    struct retention *retention;
    uint32_t uid;
    bool may_compact; /* it may write rollups, and the files of any user's run */

    /* The file that is being received, while `left` is not 0. */
    struct derived_file file;
    uint64_t size, left;
    int fd;
};

/* -EPROTO for a request of another type. */
int upkeep_request(struct upkeep *upkeep, json_object *request, GError **error);

/* Discards a file that is not complete. */
void upkeep_clear(struct upkeep *upkeep);

/* Sets the keys of a `put` request. */
void upkeep_describe_file(struct derived_file file, json_object *request);
