/* Bounds a rollup's size, and keeps its totals. docs/internals/history.md lists what is given up. */
#pragma once

#include <stdbool.h>

#include "rollup/rollup.h"

struct rollup_limits {
    unsigned stacks, tasks, waits;
    bool keeps_totals; /* as for stack_sample */
    bool rounds;       /* large amounts keep only their leading bits, and histograms are approximated */
};

/* Limits for a minute, an hour or a day, such that a week of minutes and a year of hours fit a store's budget. */
struct rollup_limits rollup_limits_of_history(uint64_t max_size);

/* Limits for a run's summary, such that a year of nightly runs fit. */
struct rollup_limits rollup_limits_of_run(uint64_t max_size);

/* Adds a reduced copy of `from` to the set `to`. It uses the set of `from`, which was not decoded, as scratch space. */
struct rollup *rollup_reduce(const struct rollup *from, struct rollup_limits limits, struct rollup_set *to);
