/* Where the wall time of each iteration went, and whether something outside took it. */
#pragma once

#include "query/answer/answer.h"

analysis query_explain;
