/* The bytes that each type of record takes, for `status --sizes`. */
#pragma once

#include "query/answer/answer.h"

analysis query_sizes;
