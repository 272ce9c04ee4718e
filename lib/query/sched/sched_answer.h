/* The answer of `sched`. */
#pragma once

#include "query/sched/sched.h"

analysis query_sched;

extern const struct column sched_columns[];
