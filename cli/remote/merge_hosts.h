/* The answers of several hosts as one. */
#pragma once

#include "cli/remote/host_request.h"

/* An answer with all their rows, or with a stream of them in time order, and the list `hosts`. It borrows the visits.
 * Of one host, it is that host's own. */
struct answer *merge_hosts_answer(struct host_request *calls, unsigned count);
