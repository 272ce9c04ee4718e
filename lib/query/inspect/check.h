/* Verifies a store, and lists each fault with its effect. A fault is `certain` unless a daemon that was killed or out
 * of disk space could also have caused it. */
#pragma once

#include "query/request/request.h"

analysis query_check;
