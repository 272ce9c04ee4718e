/* The kinds of core on a host, such as performance and efficiency cores. Each has a PMU of its own, and a generic
 * event counts on one of them only. */
#pragma once

#include "base/idset.h"

#define PMU_DEVICES "/sys/bus/event_source/devices"

struct core_type {
    uint32_t pmu_type;    /* 0 where all cores are alike */
    struct idset *cpus;   /* those that are on line */
    double cycles_per_ns; /* 0 until a probe has shown that cycles both count and fire */
};

/* An array of struct core_type, with at least one. */
GArray *core_types_list(void);

/* NULL if no kind lists the CPU. */
const struct core_type *core_types_find(const GArray *kinds, uint32_t cpu);
