#include "base/clock.h"

#include <inttypes.h>

#include "base/fd.h"
#include "base/text.h"

int64_t clock_read_ns(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return timespec_ns(now);
}

int64_t clock_now_ns(void) {
    return clock_read_ns(CLOCK_MONOTONIC);
}

int64_t clock_wall_offset_ns(void) {
    /* A preemption between the reads would look like a clock step, so the fastest of a few attempts is used. */
    int64_t offset_ns = 0, shortest_ns = INT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        int64_t before_ns = clock_now_ns();
        int64_t wall_ns = clock_read_ns(CLOCK_REALTIME);
        int64_t elapsed_ns = clock_now_ns() - before_ns;
        if (elapsed_ns < shortest_ns) {
            shortest_ns = elapsed_ns;
            offset_ns = wall_ns - before_ns - elapsed_ns / 2;
        }
    }
    return offset_ns;
}

struct boot_id clock_boot_id(void) {
    struct boot_id id = {0};
    g_autofree char *uuid = file_read_text("/proc/sys/kernel/random/boot_id");
    g_autoptr(GString) digits = g_string_new(uuid);
    g_string_replace(digits, "-", "", 0);
    hex_decode(digits->str, id.bytes, sizeof id.bytes);
    return id;
}

char *clock_format_rfc3339(int64_t wall_ns) {
    wall_ns = MAX(wall_ns, 0);
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(wall_ns / NS_PER_S);
    g_autofree char *seconds = g_date_time_format(time, "%Y-%m-%dT%H:%M:%S");
    return g_strdup_printf("%s.%09" PRId64 "Z", seconds, wall_ns % NS_PER_S);
}

char *clock_format_local(int64_t wall_ns) {
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(MAX(wall_ns, 0) / NS_PER_S);
    return g_date_time_format(time, "%Y-%m-%d %H:%M:%S");
}
