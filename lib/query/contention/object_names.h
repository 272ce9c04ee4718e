/* Names the objects in contended lines by their types, and lists their members. */
#pragma once

#include "query/contention/evidence.h"

/* Sets `type`, `object_start` and `object_size` of each access that came from samples, `field` unless it is in a global
 * variable, and each line's `layout`. `lines` are struct contended_line. */
void object_names_find(struct symbolizer *symbolizer, const GArray *lines);
