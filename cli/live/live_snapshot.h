/* What one refresh of `top --live` shows of a host, as a document. docs/remote.md lists its keys. */
#pragma once

#include "query/profile/top.h"

/* Parses --window. */
int live_snapshot_window(json_object *request, int64_t *ret_ns, GError **error);

/* Fills `snapshot`. Only the first fails for a store or a selection that is wrong; later ones tell of a `problem`. */
int live_snapshot_take(json_object *request, struct top_names *names, bool is_first, json_object *snapshot,
                       GError **error);
