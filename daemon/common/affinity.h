/* Keeps the daemon out of the way of benchmarks. */
#pragma once

#include <sys/types.h>

#include "base/idset.h"

/* The CPUs that a process may run on; 0 is this one. Empty if it is gone. */
struct idset *affinity_of(pid_t pid);

/* Confines all the daemon's threads to `home` without the isolated CPUs and without `busy`, dropping either wish,
 * the latter first, if it would leave no CPU. */
void affinity_avoid(const struct idset *home, const struct idset *busy);
