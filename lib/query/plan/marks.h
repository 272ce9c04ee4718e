/* Reads the marks that a run's iterations hold. Where a function takes a phase's name, NULL is all of the time. */
#pragma once

#include "query/plan/query_plan.h"

/* One stay in a phase. The name is borrowed, and NULL between phases. */
struct phase_interval {
    const char *name;
    int64_t from_ns, to_ns;
};

size_t marks_interval_count(json_object *iteration);
struct phase_interval marks_interval(json_object *iteration, size_t index);

/* The operations that an iteration counted. */
int64_t marks_ops(json_object *iteration, const char *phase);

/* These append a row for each name in a list of iterations: name, count, wall_ns and ops; or name and its series. */
void marks_describe_phases(json_object *iterations, const char *phase, json_object *rows);
void marks_describe_values(json_object *iterations, const char *phase, json_object *rows);
