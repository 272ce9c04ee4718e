/* How many of the hosts that were asked have failed, and the exit status that follows. */
#pragma once

#include "base/error.h"
#include "cli/common/command.h"

/* Starts as all zeros. */
struct host_counts {
    unsigned asked, failed, usage_errors;
};

/* `failure` is NULL for a host that answered. */
static inline void host_counts_add(struct host_counts *counts, const GError *failure) {
    counts->asked++;
    counts->failed += failure != NULL;
    counts->usage_errors += failure && failure->code == ERROR_USAGE;
}

static inline int host_counts_status(struct host_counts counts) {
    if (counts.failed == counts.asked)
        return counts.usage_errors == counts.asked ? EXIT_USAGE : EXIT_FAILURE;
    return counts.failed ? EXIT_SOME_HOSTS : EXIT_SUCCESS;
}
