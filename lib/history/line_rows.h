/* Stores what `contention` found as rows of a rollup. */
#pragma once

#include "history/rollup_names.h"
#include "query/contention/contention.h"

/* The rollup must have its stacks, whose tasks tell which process a pid is. */
void line_rows_add(const struct contention_result *result, struct rollup_names *names, struct rollup *rollup);
