/* Keeps the daemon out of the way of benchmarks. */
#pragma once

#include <sys/types.h>

#include "base/idset.h"

/* The CPUs that a process may run on; 0 is this one. Empty if it is gone. */
struct idset *affinity_of(pid_t pid);

/* Confines all the daemon's threads to `home`, minus the isolated CPUs and `busy`. If that leaves no CPU, `busy` is
 * allowed, and then the isolated CPUs too. */
void affinity_avoid(const struct idset *home, const struct idset *busy);
