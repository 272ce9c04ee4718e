/* Makes each benchmark of a harness a phase of the iteration that ran it. */
#pragma once

#include "cli/record/daemon_client.h"
#include "harness/timing.h"

/* Gives an iteration without marks of its own those of its benchmarks, and a `phases_note` on any that have none.
 * `growth` is of the result file, or NULL if that could not be watched. */
void harness_phases_attach(struct timings *timings, const GArray *growth, const char *store,
                           struct daemon_client *client, json_object *iteration);
