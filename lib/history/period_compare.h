/* Compares the CPU time of processes and functions in two periods of history. */
#pragma once

#include "query/request/request.h"

/* The selection is the candidate. The base has the same tasks and CPUs, and the times of `request->base`. */
analysis query_period_compare;
