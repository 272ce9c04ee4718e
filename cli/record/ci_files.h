/* The files that `run` and `compare` write for CI systems and dashboards. */
#pragma once

#include "cli/common/command.h"
#include "compare/measurements.h"

extern const struct flag dashboard_flags[];

/* Checks that all files that the flags name are writable. */
int ci_files_check(const struct options *options, GError **error);

/* Whether any of them is stdout, which then gets nothing else. */
bool ci_files_use_stdout(const struct options *options);

bool ci_files_want_dashboards(const struct options *options);

/* `name` labels the run's own times in the dashboards. */
int ci_files_write_dashboards(const struct options *options, const struct measurements *run, const char *name,
                              GError **error);
