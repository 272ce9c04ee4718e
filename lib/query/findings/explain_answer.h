/* The answer of `explain`. */
#pragma once

#include "query/sched/explain.h"

analysis query_explain;
