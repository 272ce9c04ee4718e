/* The answer of `compare` in words. */
#pragma once

#include "query/answer.h"

/* Prints it as text, with those rows of functions that say something. */
void compare_report_print(const struct answer *answer, json_object *rows);

/* The same as Markdown, with its notes and at most so many functions. */
void compare_report_markdown(const struct answer *answer, uint64_t limit);

/* A JUnit document whose suite has that name. */
char *compare_report_junit(const struct answer *answer, const char *name);
