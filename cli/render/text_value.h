/* One value of an answer, as text. */
#pragma once

#include "query/answer/answer.h"

/* Formats a value for display, safe to print; "-" for null. */
char *text_value(json_object *value, enum column_kind kind);
