/* The answer of `top`. */
#pragma once

#include "query/profile/top.h"

analysis query_top;

extern const struct column top_columns[];

void top_describe(const struct top_result *top, struct answer *answer);
