/* `stat` as the command gives it: with the counters of each benchmark of a harness, per operation. */
#pragma once

#include "query/request/request.h"

analysis query_stat_with_benchmarks;
