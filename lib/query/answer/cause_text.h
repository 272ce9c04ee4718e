/* Why time was lost, for people. */
#pragma once

#include "base/doc.h"

/* A cause of `explain`, as words that follow an amount of time. */
char *cause_in_words(json_object *cause);
