/* The steps of opening a plan that imports and saved files need. */
#pragma once

#include "query/plan/query_plan.h"

/* A store that has never recorded is there for its imports, and a bundle for its one run. */
void plan_bundle_default_to_import(struct query_plan *plan);

/* A saved file selects what it was saved with, as far as the request does not say otherwise. */
int plan_bundle_default_to_saved(struct query_plan *plan, GError **error);

/* From here on, the plan's store is the one that holds the run's data. */
int plan_bundle_enter_import(struct query_plan *plan, GError **error);
