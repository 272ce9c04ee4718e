/* The `trend` query: how the runs of a name changed. docs/json.md gives the keys. */
#pragma once

#include "query/request/request.h"

int query_trend(const struct request *request, struct answer *answer, GError **error);
