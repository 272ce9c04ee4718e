/* Adds a run's functions to its measurements: per iteration, or per operation of each of a harness's benchmarks. */
#pragma once

#include "compare/measurements.h"
#include "query/plan/query_plan.h"

/* The plan must be of the samples, by iteration and by slice. This finishes it. */
int measurements_read_functions(struct measurements *measurements, const struct request *request,
                                struct query_plan *plan, GError **error);
