/* Compares the iterations of `explain` with each other: which are slow and why, and which were disturbed. */
#pragma once

#include "query/sched/explanation.h"

/* The share of an iteration that outside causes may take, unless --max-noise says otherwise. */
#define VERDICT_MAX_NOISE 0.02

/* Marks the iterations that are slower than the median, and attributes their extra time. */
void verdict_find_outliers(GArray *iterations);

/* Sets each iteration's verdict. The overall verdict is the worst of them. */
void verdict_judge(struct explanation *explanation, double max_noise);

const char *verdict_name(enum verdict verdict);
