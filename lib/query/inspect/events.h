/* Raw records of all selected CPUs, merged in time order. */
#pragma once

#include "query/request/request.h"

analysis query_events;
