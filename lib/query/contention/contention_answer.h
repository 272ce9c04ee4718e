/* The answer of `contention`. */
#pragma once

#include "query/contention/contention.h"

analysis query_contention;
