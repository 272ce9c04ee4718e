/* The answer of `compare` as JUnit XML. */
#pragma once

#include "query/answer/answer.h"

/* A JUnit document whose suite has that name. */
char *compare_junit(const struct answer *answer, const char *name);
