/* A run's scores in brief, for its row of `runs`. */
#pragma once

#include "base/doc.h"

/* Appends each score's `name`, `unit`, `better` and `value`: the mean of its values in the iterations that succeeded.
 */
void run_scores_describe(json_object *iterations, json_object *list);
