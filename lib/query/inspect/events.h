/* Raw records of all selected cores, merged in time order. */
#pragma once

#include "query/answer/answer.h"

analysis query_events;
