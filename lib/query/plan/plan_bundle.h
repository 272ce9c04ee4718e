/* The steps of opening a plan that imports and saved files need. */
#pragma once

#include "query/plan/query_plan.h"

/* Selects the newest import by default, in a bundle or in a store that has no shards of its own. */
void plan_bundle_default_to_import(struct query_plan *plan);

/* Fills what the request leaves unset from the selection that the file was saved with. */
int plan_bundle_default_to_saved(struct query_plan *plan, GError **error);

/* If the run's data is in a bundle, makes that bundle the plan's store. */
int plan_bundle_enter_import(struct query_plan *plan, GError **error);
