/* Follows a function across a change of its name. */
#pragma once

#include "trend/history.h"

/* Where a function ends for good and another begins with about the same time, joins their series under the new name,
 * with a note. */
void renamed_functions_join(struct history *history, struct answer *answer);
