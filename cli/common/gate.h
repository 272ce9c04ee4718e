/* The exit status of the commands that can be a gate. */
#pragma once

#include "query/answer/answer.h"

#define GATE_ALLOW_INCONCLUSIVE_FLAG                                                                              \
    {                                                                                                             \
        "allow-inconclusive", SWITCH(ci.allows_inconclusive), "Exit with 0, not 5, if the gate cannot be judged", \
            .is_local = true                                                                                      \
    }

/* Returns 0 for an answer without a gate. `reason` is why the gate of `flag` is inconclusive, and is logged; or NULL.
 */
int gate_exit_status(const struct answer *answer, const char *flag, const char *reason);
