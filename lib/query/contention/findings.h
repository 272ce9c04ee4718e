/* Turns the lines that were judged contended into findings. `lines` are struct contended_line. */
#pragma once

#include "query/contention/contended_line.h"

/* Gives each line the time of the locked instructions that waited for its stores, unless their own line is contended.
 * Removes the lines that are then left without time. */
void findings_add_pending_time(GArray *lines);

/* Removes the lines that, with those of their page that the same function uses, show threads taking turns. */
void findings_remove_buffers(GArray *lines, const GPtrArray *candidates);

/* Makes one finding of the lines that the same code contends for, as in an array or at recycled addresses. It keeps the
 * address and the accesses of the line that took longest. */
void findings_merge(GArray *lines);
