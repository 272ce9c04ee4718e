/* Runs the two commands of `compare` alternately, for as many rounds as its gate needs. */
#pragma once

#include "cli/common/options.h"
#include "compare/comparison.h"

enum {
    BASE,
    CANDIDATE,
    SIDE_COUNT
};

/* Records each side's command as a run. Returns an exit status if a signal stopped the commands. */
int compare_rounds_record(const struct options *options, struct comparison_rules rules,
                          const char *const *const *commands, uint32_t *ret_runs, bool *ret_bad_results,
                          GError **error);
