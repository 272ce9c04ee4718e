/* For tests of contention: records a workload of known layout, and judges the lines that were found. */
#pragma once

#include "programs.h"

/* The rows of `contention`. `flag` is for "ringside run", and `variant` is "plain" or "pad". */
json_object *contended_lines(const char *flag, const char *workload, const char *seconds, const char *variant);

/* The first row of false sharing, which must exist. */
json_object *false_sharing_in(const char *workload, const char *seconds);

/* One thread writes the 8 bytes at that offset, in that function. Returns the access. */
json_object *expect_writer(json_object *line, const char *offset, const char *function);

/* No line is found, although the function "work" was well sampled. */
void expect_no_contention(const char *workload, const char *seconds, const char *variant);
