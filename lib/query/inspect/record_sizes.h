/* The bytes that each type of record takes, for `status --sizes`. */
#pragma once

#include "query/request/request.h"

analysis query_sizes;
