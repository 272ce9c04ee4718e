/* Points in time as people type them, or paste them from `date` and logs. Results are ns since the epoch. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* "now", "-40s", "5m ago", "@EPOCH", or a date, a time of day and a zone in any order, each optional. Whatever is left
 * out of the date makes it the latest that has passed. Errors are ERROR_USAGE. */
int parse_time(const char *text, int64_t now_ns, int64_t *ret_ns, GError **error);

/* Moves an end of a range that is only a time of day to the day of the other end. Takes both ends as they were typed,
 * and the results of parse_time for them. */
void align_time_range(const char *since, const char *until, int64_t now_ns, int64_t *since_ns, int64_t *until_ns);
