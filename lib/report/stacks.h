/* The profile of a recording: a tree of stacks, and their samples by thread and time. */
#pragma once

#include "query/profile/stack_aggregate.h"
#include "report/embedded_sources.h"
#include "report/packed_tables.h"

/* Adds the keys "sites", "nodes", "samples" and "sample_cell_ns", and reports the sampled lines to `embedded`. */
void stacks_gather(struct query_plan *plan, struct symbolizer *symbolizer, struct packed_tables *tables,
                   struct embedded_sources *embedded, json_object *recording);
