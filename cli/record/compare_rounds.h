/* Runs the two commands of `compare` in turns, for as many rounds as its gate takes. */
#pragma once

#include "cli/common/options.h"
#include "compare/comparison.h"

enum {
    BASE,
    CANDIDATE,
    SIDE_COUNT
};

/* Records each side's command, and gives the id of its run. Returns an exit status if a
 * signal stopped the commands. */
int compare_rounds_record(const struct options *options, struct comparison_rules rules,
                          const char *const *const *commands, uint32_t *ret_runs, bool *ret_bad_results,
                          GError **error);
