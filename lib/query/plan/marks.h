/* Reads the marks of a run's iterations. A NULL `phase` selects all of an iteration. */
#pragma once

#include "query/plan/query_plan.h"

/* One interval spent in a phase. The name is borrowed, and NULL between phases. */
struct phase_interval {
    const char *name;
    int64_t from_ns, to_ns;
};

size_t marks_interval_count(json_object *iteration);
struct phase_interval marks_interval(json_object *iteration, size_t index);

/* The operations that an iteration counted. */
int64_t marks_ops(json_object *iteration, const char *phase);

/* These append a row for each name in a list of iterations: with count, wall_ns and ops; or with its statistics. */
void marks_describe_phases(json_object *iterations, const char *phase, json_object *rows);
void marks_describe_values(json_object *iterations, const char *phase, json_object *rows);
