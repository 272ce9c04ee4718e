/* Points in time as people type them, or paste them from `date` and logs. Results are ns since the epoch. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* "now", "-40s", "5m ago", "@EPOCH", or a date, a time of day and a zone in any order, each optional. An incomplete
 * date means the most recent match in the past. Errors are ERROR_USAGE. */
int parse_time(const char *text, int64_t now_ns, int64_t *ret_ns, GError **error);

/* If one end of a range is only a time of day, moves it to the day of the other end. Takes both ends as typed, and
 * their results from parse_time. */
void align_time_range(const char *since, const char *until, int64_t now_ns, int64_t *since_ns, int64_t *until_ns);
