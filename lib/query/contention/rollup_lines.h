/* Contended lines in rollups. They were judged when the rollup was made, and keep no samples. */
#pragma once

#include "query/contention/contended_line.h"
#include "query/plan/query_plan.h"
#include "query/symbolize/symbolizer.h"

/* What tells a process's lines apart in different intervals. */
int64_t rollup_line_key(const struct contended_line *line);

/* Adds the counts of the plan's rollups to `evidence`, and merges their lines into `lines`. Returns how many of the
 * examined samples are from intervals that had too few to rule contention out. */
int64_t rollup_lines_add(struct query_plan *plan, struct symbolizer *symbolizer, struct evidence *evidence,
                         GArray *lines);
