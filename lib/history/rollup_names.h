/* Turns a query's tasks, locations and stacks into the names of a rollup set. */
#pragma once

#include "query/plan/task_registry.h"
#include "query/symbolize/symbolizer.h"
#include "rollup/rollup.h"

struct rollup_names {
    struct rollup_set *set;
    uint32_t run;                 /* whose summary this is; 0 in history, which has processes in place of threads */
    struct u128_map location_ids; /* by address, so all locations must be of one symbolizer */
};

/* Each returns an id, which is 0 for NULL or an empty stack. */
int64_t rollup_names_task(struct rollup_names *names, const struct task_ref *ref);
int64_t rollup_names_location(struct rollup_names *names, const struct source_location *location);

/* `locations` are innermost first, with inlined levels. */
int64_t rollup_names_stack(struct rollup_names *names, const struct source_location *const *locations, unsigned depth);
