/* Numbers, sizes and durations as people type and read them. Errors are ERROR_USAGE. */
#pragma once

#include <glib.h>
#include <stdint.h>

#define KIB UINT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

/* A decimal whole number from `min` to `max`. */
int parse_number(const char *text, uint64_t min, uint64_t max, uint64_t *ret_value, GError **error);

/* "4096", "512K", "1.5G", "2 GiB", "4Gi". Every unit is a power of 1024. */
int parse_size(const char *text, uint64_t *ret_bytes, GError **error);

/* "250ms", "40s", "5 min", "1h30m". A bare number is seconds. */
int parse_duration(const char *text, int64_t *ret_ns, GError **error);

/* "5%" or "2.5 %", as a share from 0 to 1. A bare number could be either, and is refused unless it is 0. */
int parse_percentage(const char *text, double *ret_share, GError **error);

/* Three or four significant digits and a unit, such as "12.4 ms". */
char *format_duration(int64_t ns);

/* Such as "1.5 MiB". */
char *format_size(uint64_t bytes);

/* Such as "12,400". */
char *format_count(int64_t count);
