/* The recorded runs, newest first. */
#pragma once

#include "query/request/request.h"
#include "store/run.h"

analysis query_runs;

/* ERROR_USAGE if a tag of the request is not KEY=VALUE. */
int runs_filter_check(const struct request *request, GError **error);

/* Whether a run has the request's name and tags, and overlaps its times. */
bool runs_filter_admits(const struct request *request, const struct run *run);
