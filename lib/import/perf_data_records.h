/* The data section of a perf.data file as a series of raw records: decompressed, without the payloads that follow some
 * records, and resynchronizing after damage. */
#pragma once

#include "base/bytes.h"

/* The types of record that the perf tool adds to the kernel's. */
enum {
    PERF_DATA_ATTR = 64,
    PERF_DATA_TRACING_DATA = 66,
    PERF_DATA_BUILD_ID = 67,
    PERF_DATA_FINISHED_ROUND = 68,
    PERF_DATA_AUXTRACE = 71,
    PERF_DATA_EVENT_UPDATE = 78,
    PERF_DATA_FEATURE = 80,
    PERF_DATA_COMPRESSED = 81,
    PERF_DATA_COMPRESSED2 = 83,
};

/* What a pass over the file had to skip. */
struct perf_omissions {
    uint64_t unknown_records, damaged_records, damaged_bytes;
    uint64_t trace_bytes; /* of Intel PT, Arm SPE and the like */
};

/* Takes a record of a known type, header included. */
typedef void perf_raw_visitor(void *context, struct span raw);

/* Reads `size` bytes from `offset`, all of which the file must have, and adds to `omissions`. -E2BIG if
 * they unpack to far more than any recording does. */
int perf_data_walk(int fd, uint64_t offset, uint64_t size, perf_raw_visitor *visit, void *context,
                   struct perf_omissions *omissions, GError **error);
