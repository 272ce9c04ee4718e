/* Re-encodes the selected part of a segment, with a dictionary of only the entries that it needs. */
#pragma once

#include "query/plan/query_plan.h"

/* Appends the new segment's file to `out`, unless none of it is selected. Adds the keys of the objects that it refers
 * to to `objects`, a set that owns its strings. Damaged blocks are left out, and so stay gaps. */
void segment_filter_write(struct query_plan *plan, const struct segment_range *range, GHashTable *objects,
                          struct bytes *out);
