/* What one refresh of `top --live` shows of a host, as a document. docs/internals/remote-protocol.md lists its keys. */
#pragma once

#include "cli/common/command.h"
#include "query/profile/top.h"

/* Checks --window. */
int live_snapshot_check_window(const struct options *options, GError **error);

/* Fills `snapshot`. A bad store or selection fails the first call; later calls report it under `problem`. */
int live_snapshot_take(const struct options *options, struct top_cache *names, bool is_first, json_object *snapshot,
                       GError **error);
