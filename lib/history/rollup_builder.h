/* Makes rollups from the rings. It runs the analyses that answer queries, so that the two agree. */
#pragma once

#include "history/rollup_names.h"
#include "query/plan/query_plan.h"

struct rollup_builder {
    struct request request; /* for raw data, with the shared symbolizer */
    struct rollup_names names;
    struct store *store;
    struct answer *name_notes;
};

/* `run` is the run to sum up, or 0 for all tasks. The store's path must outlive the builder. */
int rollup_builder_new(const char *store, uint32_t run, struct rollup_builder **ret_builder, GError **error);
void rollup_builder_free(struct rollup_builder *builder);
DEFINE_AUTOPTR(rollup_builder, rollup_builder_free);

/* Replaces the builder's set by an empty one, and keeps the symbols that it has loaded. */
void rollup_builder_reset(struct rollup_builder *builder);

/* Adds a rollup of an interval to the builder's set. `previous`, of any set, is the rollup before it, or NULL. */
int rollup_builder_sum_interval(struct rollup_builder *builder, struct range interval, const struct rollup *previous,
                                struct rollup **ret_rollup, GError **error);

/* Adds a rollup of the whole run, and then one with the profile of each iteration if there are several. */
int rollup_builder_sum_run(struct rollup_builder *builder, GError **error);
