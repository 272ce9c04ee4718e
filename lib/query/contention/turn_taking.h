/* Finds threads that take turns at a line faster than their samples come.
 *
 * Just after a thread's sample, the others are seldom at a contended line, since the interrupt leaves it to them and
 * they no longer stall. But that is so wherever the thread was sampled. Only with turns does it depend on whether the
 * thread was at the line. */
#pragma once

#include "query/contention/evidence.h"

bool threads_take_short_turns(const struct candidate_line *candidate);
