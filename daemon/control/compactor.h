/* Runs `ringside compact` when it is due, and never during a run. That is a process of its own, since it parses debug
 * info, which the daemon must not do with its privileges. */
#pragma once

#include "writer/retention.h"

struct compactor;

/* Works on the thread's main loop. `runs` are those in progress. Both must outlive the result. */
struct compactor *compactor_new(struct retention *retention, const GPtrArray *runs);
void compactor_free(struct compactor *compactor);

/* Stops a compaction because a run begins. The next comes soon after the last run has ended. */
void compactor_interrupt(struct compactor *compactor);
