/* Watches some words of a process for writes, for a few milliseconds. */
#pragma once

#include "base/doc.h"

/* Watches half a line, from `address` on, in each thread of the list `tids`. Adds the hits to the list `hits` as the
 * daemon takes them. Returns how many there were, or a negative errno if no watchpoint could be set. */
int watchpoint_burst(const GArray *tids, uint64_t address, json_object *hits);
