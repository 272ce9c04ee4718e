/* The settings of this host that bear on a benchmark's speed. */
#pragma once

#include "base/doc.h"

/* Reads them from `root`/proc and `root`/sys, into the document that docs/commands.md describes under `runs`. What
 * the host does not tell is null. The cgroup is the caller's. */
json_object *host_state_read(const char *root);
