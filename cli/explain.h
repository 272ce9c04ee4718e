/* The short form of `explain`. */
#pragma once

#include "query/answer.h"

/* Says on stderr whether the run that `answer` explains was disturbed, and by what. */
void explain_briefly(const struct answer *answer);
