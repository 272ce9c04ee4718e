/* The two runs of a comparison as wholes: which iterations count, and what makes the two unlike. */
#pragma once

#include "compare/measurements.h"

/* Whether their iterations were run in pairs. */
bool run_pair_took_turns(const struct measurements *base, const struct measurements *candidate);

/* Fails if they were saved with different selections. */
int run_pair_check_alike(const struct measurements *base, const struct measurements *candidate, GError **error);

/* Gives the answer a reason why it cannot show that nothing got slower, unless it has one. */
void run_pair_set_incomplete(struct answer *answer, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Does so for a run that did not finish its work. */
void run_pair_check_whole(const struct measurements *run, const char *side, bool may_be_open, struct answer *answer);

/* Blanks or lowers the values of the disturbed iterations, and gives the answer its window, quality, `base` and
 * `candidate`. */
void run_pair_describe(struct measurements *base, struct measurements *candidate, struct answer *answer);

/* After that: the `noise_margin` of their observations. */
double run_pair_noise_margin(const struct measurements *base, const struct measurements *candidate);
