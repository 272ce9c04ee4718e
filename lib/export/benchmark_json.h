/* A run's metrics as the JSON that benchmark dashboards take. `metrics` is from comparison_describe_alone. */
#pragma once

#include "base/doc.h"

/* For github-action-benchmark's customSmallerIsBetter. A file has one direction, so rates are inverted. */
json_object *benchmark_json_for_github(const char *run_name, json_object *metrics);

/* Bencher Metric Format. A project takes either its version 0 or its version 1. */
json_object *benchmark_json_for_bencher_v1(const char *run_name, json_object *metrics);
json_object *benchmark_json_for_bencher(const char *run_name, json_object *metrics);
