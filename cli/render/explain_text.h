/* The answer of `explain` as text. */
#pragma once

#include "query/answer/answer.h"

void explain_print(const struct answer *answer, json_object *rows);

/* Says on stderr whether the run that `answer` explains was disturbed, and by what. */
void explain_log_summary(const struct answer *answer);
