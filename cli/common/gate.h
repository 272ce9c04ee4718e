/* The exit status of the commands that can be a gate. */
#pragma once

#include "query/answer/answer.h"

#define GATE_ALLOW_INCONCLUSIVE_FLAG                                                                              \
    {                                                                                                             \
        "allow-inconclusive", SWITCH(ci.allows_inconclusive), "Exit with 0, not 5, if the gate cannot be judged", \
            .is_local = true                                                                                      \
    }

/* 0 for an answer without a gate. `reason`, which is said, is why the gate of `flag` cannot be judged; or NULL. */
int gate_exit_status(const struct answer *answer, const char *flag, const char *reason);

/* The status of two gates together. */
int gate_worse_status(int first, int second);
