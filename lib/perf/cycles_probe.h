/* Finds out whether the cycles event works. A hypervisor may offer one that never counts or never interrupts. */
#pragma once

#include "perf/hybrid_pmu.h"

/* Spins for a moment on a core of each kind, which takes the privilege to record it. Returns whether all have cycles.
 */
bool cycles_probe(GArray *kinds);
