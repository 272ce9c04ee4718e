/* The settings of this host that affect a benchmark's speed. */
#pragma once

#include "base/doc.h"

/* Reads the settings from `root`/proc and `root`/sys, into the document that docs/json.md describes as a run's `host`.
 * Unknown settings are null. The cgroup is that of the calling process. */
json_object *host_state_read(const char *root);
