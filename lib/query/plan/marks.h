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

/* Whether the phases of an iteration are a harness's benchmarks; and whether any of a list has such phases. */
bool marks_are_benchmarks(json_object *iteration);
bool marks_have_benchmarks(json_object *iterations);

/* A benchmark's phase, or an equal part of one. */
struct benchmark_slice {
    const char *name;
    int64_t from_ns, to_ns;
    double ops;         /* 0 if unknown */
    unsigned iteration; /* from 0 */
    unsigned fork;
};

/* The slices of a list of iterations, in order. With few iterations, a benchmark has at least 8 in each. */
GArray *marks_slice_benchmarks(json_object *iterations, const char *phase);

/* The operations that an iteration counted. Those of different benchmarks do not add up, and give 0. */
int64_t marks_ops(json_object *iteration, const char *phase);

/* These append a row for each name in a list of iterations: with count, wall_ns and ops; or with its statistics. */
void marks_describe_phases(json_object *iterations, const char *phase, json_object *rows);
void marks_describe_values(json_object *iterations, const char *phase, json_object *rows);
