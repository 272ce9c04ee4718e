/* The core types of a hybrid host, such as performance and efficiency cores. Each has its own PMU, and a generic event
 * counts on only one of them. */
#pragma once

#include "base/idset.h"

#define PMU_DEVICES "/sys/bus/event_source/devices"

struct core_type {
    uint32_t pmu_type;    /* 0 unless the host is hybrid */
    struct idset *cpus;   /* online CPUs only */
    double cycles_per_ns; /* 0 until cycles_probe has shown that cycles count and interrupt */
};

/* Reads the perf event type of the PMU in a sysfs folder. */
bool pmu_read_type(const char *folder, uint32_t *ret_type);

/* An array of struct core_type, with at least one. */
GArray *core_types_list(void);

/* NULL if no core type lists the CPU. */
const struct core_type *core_types_find(const GArray *types, uint32_t cpu);
