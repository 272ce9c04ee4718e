/* What changed around a benchmark at one of its steps: the host's state, or how it was run. */
#pragma once

#include "trend/history.h"

/* Appends `what`, `before`, `after` and `run` for each lasting change at a run where the level may begin. */
void condition_changes_describe(const struct history *history, const struct series *series, const struct level *level,
                                json_object *list);
