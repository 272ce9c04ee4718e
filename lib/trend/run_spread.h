/* How much the runs of a name vary from one to the next, for `compare`. */
#pragma once

#include "compare/measurements.h"

/* Sets `history` in those gated metrics of `run` that enough earlier runs of its name have. `request` is the one that
 * read it. `other_id` is the run that it is compared with, if that is in the same store; else 0. */
void run_spread_from_history(const struct request *request, uint32_t other_id, struct measurements *run);
