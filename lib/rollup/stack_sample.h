/* Bounds the number of a rollup's stacks without bias. docs/internals/history.md gives the method. */
#pragma once

#include <stdbool.h>

#include "rollup/rollup.h"

/* Adds about `count` stacks of `from` to `into`, which is of the same set. Each task keeps its time, and so does each
 * function and line with much self time. With `keeps_totals`, so does each function with much total time. */
void stack_sample(const struct rollup *from, unsigned count, bool keeps_totals, struct rollup *into);
