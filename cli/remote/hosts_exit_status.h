/* How many of the hosts that were asked have failed, and the exit status that follows. */
#pragma once

#include "base/error.h"
#include "cli/common/command.h"

/* Starts as all zeros. */
struct turnout {
    unsigned asked, failed, misused;
};

/* `failure` is NULL for a host that answered. */
static inline void turnout_add(struct turnout *turnout, const GError *failure) {
    turnout->asked++;
    turnout->failed += failure != NULL;
    turnout->misused += failure && failure->code == ERROR_USAGE;
}

static inline int turnout_status(struct turnout turnout) {
    if (turnout.failed == turnout.asked)
        return turnout.misused == turnout.asked ? EXIT_USAGE : EXIT_FAILURE;
    return turnout.failed ? EXIT_SOME_HOSTS : EXIT_SUCCESS;
}
