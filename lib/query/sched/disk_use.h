/* Which tasks, selected or not, sent requests to which block devices. */
#pragma once

#include "query/plan/query_plan.h"

struct disk_use {
    const char *device, *comm; /* interned; the name is the process's */
    uint32_t pid, tid;
    bool is_selected;
    int64_t start_ns, end_ns; /* on the axis */
    int64_t requests, bytes;
};

/* An array of struct disk_use in the request's time; empty if its raw data cannot be read. */
GArray *disk_uses_read(const struct request *request);

/* The device to which some threads sent most requests in an interval. If they sent none, as when they wait for a
 * journal, the only device in use. Else NULL. */
const char *disk_uses_device(const GArray *uses, const uint32_t *tids, unsigned count, struct range time);

/* The processes outside the selection that used a device in an interval, each as one struct disk_use; most bytes first.
 */
GArray *disk_uses_of_others(const GArray *uses, const char *device, struct range time);
