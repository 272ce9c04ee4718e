/* Finds the benchmarks of Go and Google Benchmark that stop their timer within their loop. */
#pragma once

#include "query/symbolize/symbolizer.h"

/* Whether a function stops or starts a benchmark's timer. */
bool is_timer_function(const char *name);

/* Whether a function's machine code has a call of one in a loop. False if the code is unknown, or is not x86-64. */
bool calls_timer_in_loop(const struct source_location *function);
