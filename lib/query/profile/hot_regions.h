/* Finds the parts of a long listing that are worth reading. */
#pragma once

#include "base/doc.h"

/* Sets `region` in the rows of `annotate`: from 1 for the hottest stretch of instructions, and null outside those that
 * hold most of the time. A short listing is one region, and so is any with `is_full`. */
void hot_regions_number(json_object *rows, bool is_full);
