/* The kernel's records in a perf.data file, parsed, and if need be in time order. */
#pragma once

#include "import/perf_data_header.h"

/* Above any kernel's number of CPUs. */
enum {
    PERF_DATA_CPUS_MAX = 8192
};

/* A time of 0 means that the record has none: perf synthesized it from /proc, or was told to leave times out. */
typedef void perf_data_visitor(void *context, const struct perf_data_event *event, const struct perf_record *record);

/* Visits the valid records, in the order of the file. */
int perf_data_scan(const struct perf_data *data, perf_data_visitor *visit, void *context,
                   struct perf_omissions *ret_omissions, GError **error);

/* Visits the same records in time order, as far as the file's rounds and a bound on memory allow. */
int perf_data_replay(const struct perf_data *data, perf_data_visitor *visit, void *context);
