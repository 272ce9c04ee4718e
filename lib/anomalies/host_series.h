/* A period of history as series of times in equal buckets: for each process, and for each function in it. */
#pragma once

#include "base/u128_map.h"
#include "query/request/request.h"

enum series_kind {
    SERIES_PROCESS,
    SERIES_FUNCTION, /* with its callees */
    SERIES_CONTENTION,
    SERIES_DELAY,
    SERIES_STEAL /* of the host */
};

struct time_series {
    enum series_kind kind;
    const char *comm, *function; /* processes of one name share a series; each may be NULL */
    unsigned depth;              /* the fewest callers that the function had */
    bool is_library;
    double total_ns, quantum_ns;
    float *ns;       /* for each bucket; NULL while the total is too small for an episode */
    GArray *pending; /* struct bucket_time, until then */
    uint64_t stack;  /* the latest that was counted, so that recursion counts once */
};

struct host_series {
    struct time_buckets buckets;
    int64_t end_ns;
    bool *has_samples, *has_switches; /* for each bucket: whether nearly all of it was recorded */
    GArray *all;

    /* Private. */
    struct u128_map numbers;
    GStringChunk *strings;
    GHashTable *comms; /* by pid */
    uint64_t stacks;
};

/* Without --since, reads the last day of the selection. The answer gets the window and the quality. */
int host_series_read(const struct request *request, struct answer *answer, struct host_series **ret_series,
                     GError **error);

void host_series_free(struct host_series *series);
DEFINE_AUTOPTR(host_series, host_series_free);
