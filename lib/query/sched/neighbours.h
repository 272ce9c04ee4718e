/* The processes outside a selection that matter to it without taking its CPUs: those that it talks to, and those that
 * were busy on other CPUs while it ran slowly. */
#pragma once

#include "query/sched/explanation.h"

/* An outsider counts as busy if it used so much of a CPU, and code as slower if it took so many times as long. */
#define NEIGHBOUR_BUSY_SHARE 0.3
#define NEIGHBOUR_SLOWDOWN 1.1

/* Sets the explanation's `partner`, and each iteration's `neighbour`. Adds CAUSE_SHARED_CACHE to the iterations that
 * ran slower than those in which their neighbour was idle. The threads' times must have been summed. */
void neighbours_find(struct explanation *explanation);
