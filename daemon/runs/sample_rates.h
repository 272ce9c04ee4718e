/* The cores that the runs in progress use, and the sample rates that follow. `runs` holds struct active_run. */
#pragma once

#include "daemon/runs/active_run.h"

/* Sets each core's rate to the highest that a run on it wants, or else to `usual_hz`, and keeps all awake during a run.
 * Has the cores yield their PMUs if the runs need that. Returns the cores with a run. */
struct idset *sample_rates_set_rates(const GPtrArray *runs, struct collector *collector, uint64_t usual_hz);

/* A command may widen its own affinity, as taskset does to reach an isolated core. Adds to each run the cores that it
 * has been seen on, and returns whether any was new. */
bool sample_rates_widen(const GPtrArray *runs, const struct collector *collector);
