/* The answer of `compare` in words. */
#pragma once

#include "query/answer/answer.h"

/* Prints it as text, with those rows of functions that say something. */
void compare_report_print(const struct answer *answer, json_object *rows);

/* The same as Markdown, with its notes and at most so many functions. */
void compare_report_markdown(const struct answer *answer, uint64_t limit);

/* The verdict on one of its metrics, with the change. */
char *compare_report_finding(const struct answer *answer, json_object *metric);

/* A sentence on the function that rose most; NULL if none rose significantly, or the verdict is an improvement. */
char *compare_report_culprit(const struct answer *answer);
