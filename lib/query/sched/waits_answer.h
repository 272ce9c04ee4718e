/* The answer of `waits`. */
#pragma once

#include "query/sched/waits.h"

analysis query_waits;
