/* The page of `trend --html`, which has no script and loads nothing. */
#pragma once

#include "query/answer/answer.h"

char *trend_page(const struct answer *answer);
