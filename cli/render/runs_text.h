/* The text output of `runs`. */
#pragma once

#include "query/answer/answer.h"

void runs_print(const struct answer *answer, json_object *rows);
