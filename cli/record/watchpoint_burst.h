/* Watches some words of a process for writes, for a few milliseconds. */
#pragma once

#include "base/doc.h"

/* Watches half a cache line from `address` in each thread of `tids`. Appends the hits to `hits` in the daemon's format.
 * Returns their number, or a negative errno if no watchpoint could be set. */
int watchpoint_burst(const GArray *tids, uint64_t address, json_object *hits);
