/* Runs the two commands of `compare` in turns, for as many rounds as its gate takes. */
#pragma once

#include "compare/comparison.h"

enum {
    BASE,
    CANDIDATE,
    SIDE_COUNT
};

/* Records each side's command, a list of strings, and gives the query that selects its run. Returns an exit status if a
 * signal stopped the commands. */
int compare_rounds_record(json_object *request, struct comparison_rules rules, json_object *const *commands,
                          json_object **ret_queries, bool *ret_bad_results, GError **error);
