/* The results of benchmark harnesses: Google Benchmark, hyperfine, JMH, Go, criterion and pytest-benchmark. */
#pragma once

#include "base/doc.h"

/* What was at a path before a command ran, and so is not that command's result. */
struct results_before {
    char *text;      /* of a file, or NULL. If the file has grown from it, only the rest is read */
    int64_t wall_ns; /* in a folder, files that have not changed since then are passed over */
};

/* The text of a result file, or NULL. */
char *results_load(const char *path, GError **error);

/* Reads a file, whose kind shows from its contents, or criterion's folder, as a list of scores in the form of
 * docs/format.md. Times are in ns and rates are per second, whichever unit the file has. `before` may be NULL. Sets
 * *ret_remark to what was left out, or NULL. An error names the path and the cause: -ESTALE for a folder with nothing
 * new, and -ENOENT for one without results. */
int results_read(const char *path, const struct results_before *before, json_object **ret_scores, char **ret_remark,
                 GError **error);

/* Makes what was read from `path` small enough to be stored with an iteration, by dropping secondary metrics. */
int results_fit_iteration(const char *path, json_object **scores, char **remark, GError **error);
