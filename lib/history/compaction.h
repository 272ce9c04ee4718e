/* Compaction: copies runs out of the rings, and sums the rings into rollups. docs/internals/history.md has the design.
 */
#pragma once

#include "history/store_client.h"

/* Covers the raw data before `until_ns`, in Unix time, all of which must have been written. Stops when the store's
 * writer refuses the request `compact`, as the daemon does during a run. */
int compact_store(struct store_client *client, int64_t until_ns, GError **error);
