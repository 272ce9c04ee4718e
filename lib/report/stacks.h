/* The profile of a recording: a tree of stacks, and their samples by thread and time. */
#pragma once

#include "query/profile/stack_aggregate.h"
#include "report/embedded_sources.h"
#include "report/packed_tables.h"

/* Adds `sites`, `nodes`, `samples` and `sample_cell_ns`, and tells `excerpts` of the hot lines. */
void stacks_gather(struct scope *scope, struct namer *namer, struct tables *tables, struct excerpts *excerpts,
                   json_object *recording);
