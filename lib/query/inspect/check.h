/* Verifies a store, and lists its damage with what that costs. A fault is `certain` unless a daemon that was killed,
 * or short of room, can also have left it. */
#pragma once

#include "query/request/request.h"

analysis query_check;
