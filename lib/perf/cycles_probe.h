/* Finds out whether the cycles event works. A hypervisor may offer one that never counts or never interrupts. */
#pragma once

#include "perf/hybrid_pmu.h"

/* Spins briefly on a CPU of each core type, and sets its cycles_per_ns. This needs the privilege to record a whole CPU.
 * Returns whether cycles work on all types. */
bool cycles_probe(GArray *types);
