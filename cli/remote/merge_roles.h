/* --by role: adds up the rows that the hosts of a role have in common. */
#pragma once

#include "cli/remote/host_request.h"

/* Merges the rows of the answer from merge_hosts_answer; `by` has the keys of --by. What cannot be added up, such as a
 * percentile, is null in a row of several hosts. */
void merge_roles(struct answer *answer, const struct host_request *requests, unsigned count,
                 const struct column *columns, unsigned by);
