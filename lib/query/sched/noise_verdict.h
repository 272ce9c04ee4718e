/* Sets the rows of `explain` beside each other: which are slow and why, and which were disturbed. */
#pragma once

#include "query/answer/answer.h"

/* The share of an iteration that outside causes may take, unless --max-noise says otherwise. */
#define VERDICT_MAX_NOISE 0.02

/* Marks the iterations that are slower than the median, and divides the difference. May query their profiles. */
void verdict_find_outliers(json_object *request, json_object *rows);

/* Gives each row its verdict, and the answer the worst. */
void verdict_judge(struct answer *answer, double max_noise);
