/* The result files of benchmark harnesses: Google Benchmark, hyperfine, JMH and Go. */
#pragma once

#include "base/doc.h"

/* Reads a file, whose kind shows from its contents, as a list of scores: maps of name, unit, better and values. Times
 * are in ns and rates are per second, whichever unit the file has. Sets *ret_remark to what was left out, or NULL.
 * An error names the file and the cause. */
int results_read(const char *path, json_object **ret_scores, char **ret_remark, GError **error);
