/* The processes outside a selection that matter to it without taking its CPUs: those that it talks to, and those that
 * were busy on other CPUs while it ran slowly. */
#pragma once

#include "query/sched/explanation.h"

/* An outsider counts as busy if it used so much of a CPU, and code as slower if it took so many times as long. */
#define NEIGHBOUR_BUSY_SHARE 0.3
#define NEIGHBOUR_SLOWDOWN 1.1

/* Sets the explanation's `partner`, and each iteration's `neighbour`. The threads' times must have been summed. Returns
 * whether there was a neighbour throughout, so that only earlier runs can show its effect. */
bool neighbours_find(struct explanation *explanation);

/* Adds CAUSE_SHARED_CACHE to the iterations that ran slower than those in which their neighbour was idle. `earlier` has
 * the explanations of earlier runs, or is NULL. */
void neighbours_test(struct explanation *explanation, const GPtrArray *earlier);
