/* The events with which a PMU samples loads and stores, as sysfs describes them. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    MEMORY_EVENTS_MAX = 2
};

struct memory_event {
    const char *name;
    struct perf_event_attr attr;                         /* only the encoding and the highest precise_ip */
    uint64_t counts_per_second, least_counts_per_second; /* an estimate for a busy CPU, and its lower limit */
    bool is_exclusive;                                   /* while it is enabled, nothing else can use its PMU */
    bool has_leader;                                     /* it opens only in a group led by `leader` */
    struct perf_event_attr leader;
};

/* Chooses a CPU's events from the PMUs under `devices`, for the kernel `release`, and returns their number. -ENOTSUP,
 * with the reason, if there are none. The events may still fail to open. */
int memory_events_choose(const char *devices, const char *release, uint32_t cpu,
                         struct memory_event ret_events[MEMORY_EVENTS_MAX], GError **error);

int memory_events_of_host(uint32_t cpu, struct memory_event ret_events[MEMORY_EVENTS_MAX], GError **error);

/* The period that gives about `rate_hz` samples a second on a busy CPU. */
uint64_t memory_event_period(const struct memory_event *event, uint64_t rate_hz);

/* Updates the estimate from what a CPU counted in `busy_ns`. Returns whether the period must change. */
bool memory_event_follow_rate(struct memory_event *event, uint64_t counted, int64_t busy_ns);

/* Calls `open` with decreasing precise_ip until it succeeds, but never lowers precise_ip to 0. */
int memory_event_open(struct perf_event_attr attr, int (*open)(void *context, struct perf_event_attr attr, GError **),
                      void *context, GError **error);
