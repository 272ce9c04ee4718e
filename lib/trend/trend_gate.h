/* The gate of `trend`: whether the newest run is within a limit of its history. */
#pragma once

#include "trend/history.h"

/* Sets the answer's `gate`, `gate_failed`, `gate_reason`, `threshold` and `newest`, which are null without a limit.
 * Replaces the fits of the history's metrics. */
void trend_gate_describe(const struct history *history, struct optional_share limit, struct answer *answer);
