/* The answer of `compare` as text and Markdown. */
#pragma once

#include "query/answer/answer.h"

/* Prints the answer as text, leaving out most unchanged functions. */
void compare_report_print(const struct answer *answer, json_object *rows);

/* Prints it as Markdown, with its notes and at most `limit` functions. */
void compare_report_markdown(const struct answer *answer, uint64_t limit);

/* The verdict on one of its metrics, with the change. */
char *compare_report_finding(const struct answer *answer, json_object *metric);

/* A sentence on the function that rose most; NULL if none rose significantly, or the verdict is an improvement. */
char *compare_report_largest_rise(const struct answer *answer);
