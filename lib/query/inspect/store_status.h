/* What a store holds, and what recording it cost: the part of `status` that comes from the files. */
#pragma once

#include "query/request/request.h"
#include "store/rollup_files.h"

struct ring_status {
    int64_t start_ns, end_ns; /* Unix time; start_ns > end_ns if the ring is empty */
    uint64_t bytes;
};

struct store_status {
    unsigned shard_count, run_count;
    uint64_t budget_bytes;
    struct ring_status rings[RING_COUNT], minutes, hours; /* the last two are of rollups */
    struct {
        int64_t cpu_ns, wall_ns; /* 0 if none was recorded */
        uint64_t resident_bytes;
        int64_t kernel_ns;
    } daemon_cost; /* in the last minute */
};

/* The answer gets the window and the quality. */
int store_status_read(const struct request *request, struct answer *answer, struct store_status *ret_status,
                      GError **error);

/* The daemon's and the kernel's part together, as a share of the recorded CPUs' time. `wall_ns` must not be 0. */
double store_status_overhead(const struct store_status *status);

analysis query_store_status;
