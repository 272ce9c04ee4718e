/* The two runs of a comparison: which iterations count, and how the runs' conditions differ. */
#pragma once

#include "compare/measurements.h"

/* Whether their iterations were run in pairs. */
bool run_pair_is_interleaved(const struct measurements *base, const struct measurements *candidate);

/* Fails if they were saved with different selections. */
int run_pair_check_alike(const struct measurements *base, const struct measurements *candidate, GError **error);

/* Sets the answer's `incomplete`, unless it is set: the reason why it cannot rule out a regression. */
void run_pair_set_incomplete(struct answer *answer, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Sets `incomplete` if a run did not finish its work. */
void run_pair_check_complete(const struct measurements *run, const char *side, bool may_be_open, struct answer *answer);

/* Excludes the disturbed iterations or subtracts their noise, and sets the answer's window, quality, `base` and
 * `candidate`. */
void run_pair_describe(struct measurements *base, struct measurements *candidate, struct answer *answer);

/* The `noise_margin` of their observations. Call it after run_pair_describe. */
double run_pair_noise_margin(const struct measurements *base, const struct measurements *candidate);
