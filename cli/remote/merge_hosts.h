/* The answers of several hosts as one. */
#pragma once

#include "cli/remote/host_request.h"

/* Returns an answer with all hosts' rows, or a stream of them in time order, and the list `hosts`. It borrows
 * `requests`. With one host, it has that host's window and quality. */
struct answer *merge_hosts_answer(struct host_request *requests, unsigned count);
