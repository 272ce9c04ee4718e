/* What `stat` takes from a run's own file rather than from the rings. */
#pragma once

#include "query/counters/stat_table.h"

/* Replaces the per-CPU figures with what `run` counted for its command, where the selection allows. */
void stat_use_run_counts(struct stat_table *table);

/* Sets `ops`, `phases` and `values` beside the answer's rows, and `per_op` in them. */
void stat_use_marks(const struct stat_table *table);
