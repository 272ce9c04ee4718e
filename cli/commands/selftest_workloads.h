/* The self-test's workloads. Each prints what it did as a JSON object, from sources other than perf events. */
#pragma once

#include <stdbool.h>

/* These are in the dynamic symbol table, so that they keep their names in a stripped program. */
#define SELFTEST_CALLER "ringside_selftest_caller"
#define SELFTEST_LARGER "ringside_selftest_larger"
#define SELFTEST_SMALLER "ringside_selftest_smaller"
#define SELFTEST_COUNTERS "ringside_selftest_counters"

/* "compute", "sleep", "count", "share" or "pad". False if there is none of that name. */
bool selftest_workload_run(const char *name);
