/* Which functions changed at a step of wall time or a score. */
#pragma once

#include "trend/history.h"

/* Sets `functions`, the largest significant changes across the step up to a level, and `function`, the one that
 * accounts for most of the step, or null. */
void function_changes_describe(const struct history *history, const struct series *series, const struct level *level,
                               json_object *row);
