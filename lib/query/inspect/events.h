/* Raw records of all selected cores, merged in time order. */
#pragma once

#include "query/request/request.h"

analysis query_events;
