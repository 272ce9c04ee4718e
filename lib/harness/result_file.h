/* The results of benchmark harnesses: Google Benchmark, hyperfine, JMH, Go, criterion and pytest-benchmark. */
#pragma once

#include "harness/timing.h"

/* What was at a path before a command ran, and so is not that command's result. */
struct results_before {
    char *text;      /* a file's text, or NULL. If the file was appended to, only the new part is read */
    int64_t wall_ns; /* in a folder, files that have not changed since then are skipped */
};

/* The text of a result file, or NULL. */
char *results_load(const char *path, GError **error);

/* Reads a result file of any supported format, or criterion's folder, as a list of scores (see
 * docs/internals/format.md). Times are converted to ns and rates to per second. `before` may be NULL. Sets *ret_remark
 * to a note on what was left out, or NULL. An error names the path and the cause: -ESTALE for a folder with nothing
 * new, and -ENOENT for one without results. */
int results_read(const char *path, const struct results_before *before, json_object **ret_scores, char **ret_remark,
                 GError **error);

/* The same, and fills `timings` with what the file says about how long each benchmark was timed. */
int results_read_timed(const char *path, const struct results_before *before, struct timings *timings,
                       json_object **ret_scores, char **ret_remark, GError **error);

/* Makes what was read from `path` small enough to be stored with an iteration, by dropping secondary metrics. */
int results_fit_iteration(const char *path, json_object **scores, char **remark, GError **error);
