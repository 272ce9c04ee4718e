/* The recording clock, CLOCK_MONOTONIC, with the boot id and the offset to wall time. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define NS_PER_MINUTE (60 * NS_PER_S)
#define NS_PER_HOUR (60 * NS_PER_MINUTE)
#define NS_PER_DAY (24 * NS_PER_HOUR)

struct boot_id {
    uint8_t bytes[16];
};

static inline int64_t timespec_ns(struct timespec time) {
    return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/* Reads any POSIX clock. */
int64_t clock_read_ns(clockid_t clock);

/* Reads the recording clock. */
int64_t clock_now_ns(void);

/* What to add to the recording clock to get Unix time. It changes at a clock step or a suspend. */
int64_t clock_wall_offset_ns(void);

/* The running kernel's boot id; all zeros if /proc hides it. */
struct boot_id clock_boot_id(void);

/* Formats time since the Unix epoch as RFC 3339 in UTC, with nanoseconds. */
char *clock_format_rfc3339(int64_t wall_ns);

/* Formats time since the Unix epoch as local time, to the second. */
char *clock_format_local(int64_t wall_ns);
