/* The files that `run` and `compare` write for CI systems and dashboards. */
#pragma once

#include "cli/common/command.h"
#include "compare/measurements.h"

extern const struct flag dashboard_flags[];

/* Whether all files that a request names can be written. */
int ci_files_check(const struct options *options, GError **error);

/* Whether any of them is stdout, which then gets nothing else. */
bool ci_files_take_stdout(const struct options *options);

bool ci_files_want_dashboards(const struct options *options);

/* `name` is the benchmark's, for the run's own times. */
int ci_files_write_dashboards(const struct options *options, const struct measurements *run, const char *name,
                              GError **error);
