/* Compares the iterations of `explain` with each other: which are slow and why, and which were disturbed. */
#pragma once

#include "query/sched/explanation.h"

/* The share of an iteration that outside causes may take, unless --max-noise says otherwise. */
#define VERDICT_MAX_NOISE 0.02

/* Marks the iterations that are slower than the median, and divides the difference. It compares the profiles of the
 * slowest with the median's, unless `request` is NULL. */
void verdict_find_outliers(GArray *iterations, const struct request *request);

/* Gives each iteration its verdict, and the whole the worst. */
void verdict_judge(struct explanation *explanation, double max_noise);

const char *verdict_name(enum verdict verdict);
