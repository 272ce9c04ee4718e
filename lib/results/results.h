/* The result files of benchmark harnesses: Google Benchmark, hyperfine, JMH and Go. */
#pragma once

#include "base/doc.h"

/* The text of such a file, or NULL. */
char *results_load(const char *path, GError **error);

/* Reads a file, whose kind shows from its contents, as a list of scores: maps of name, unit, better, harness, work and
 * values. Times are in ns and rates are per second, whichever unit the file has. If it has grown from the text
 * `earlier`, which may be NULL, only the rest is read. Sets *ret_remark to what was left out, or NULL. An error names
 * the file and the cause. */
int results_read(const char *path, const char *earlier, json_object **ret_scores, char **ret_remark, GError **error);
