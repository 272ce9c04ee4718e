/* The text output of `trend`. */
#pragma once

#include "query/answer/answer.h"

void trend_print(const struct answer *answer, json_object *rows);
