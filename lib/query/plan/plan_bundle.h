/* The steps of opening a scope that imports and saved files need. */
#pragma once

#include "query/plan/query_plan.h"

/* A store that has never recorded is there for its imports, and a bundle for its one run. */
void bundle_scope_default_to_import(struct scope *scope);

/* A saved file selects what it was saved with, as far as the request does not say otherwise. */
int bundle_scope_default_to_saved(struct scope *scope, json_object *request, GError **error);

/* From here on, the scope's store is the one that holds the run's data. */
int bundle_scope_enter_import(struct scope *scope, GError **error);
