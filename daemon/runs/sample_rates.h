/* The CPUs that the runs in progress use, and the sample rates that follow. `runs` holds struct active_run. */
#pragma once

#include "daemon/runs/active_run.h"

/* Sets each CPU's rate to the highest that a run on it wants, or else to `default_hz`. Disables idle pauses during a
 * run, and makes the CPUs yield their PMUs if the runs need the counters. Returns the CPUs that have a run. */
struct idset *sample_rates_apply(const GPtrArray *runs, struct collector *collector, uint64_t default_hz);

/* A command may widen its own affinity, as taskset does to reach an isolated CPU. Adds to each run the CPUs that it
 * has been seen on, and returns whether any was new. */
bool sample_rates_widen(const GPtrArray *runs, const struct collector *collector);

/* Lowers the default rate of a long iteration, on a host where samples are costly. Returns whether any rate changed. */
bool sample_rates_decay(const GPtrArray *runs, const struct collector *collector);
