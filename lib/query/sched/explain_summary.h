/* The time accounting of a run, as its summary keeps it. */
#pragma once

#include "query/sched/explanation.h"

/* Fills an empty explanation from its plan's summary, up to the comparison of its iterations. */
void explain_summary_read(struct explanation *explanation);
