/* Stores what `explain` found of a run as rows of its summary. */
#pragma once

#include "history/rollup_names.h"
#include "query/sched/explanation.h"

void explain_rows_add(const struct explanation *explanation, struct rollup_names *names, struct rollup *rollup);
