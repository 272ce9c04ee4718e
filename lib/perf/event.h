/* Perf events: from a name to an attr, opening and reading them, and finding out what this host allows. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/idset.h"

/* The result of read() on a counter. */
struct counter_value {
    uint64_t value, enabled_ns, running_ns;
};

/* Encodes a counting event from one of perf's generic names, "rHEX", or any name that libpfm4 knows. ERROR_USAGE for
 * any other name. The host may still be unable to count the event. Not thread-safe. */
int perf_event_encode(const char *name, struct perf_event_attr *ret_attr, GError **error);

/* Opens an event for all tasks on one CPU; on a hybrid host, with that CPU's PMU. Returns a descriptor. */
int perf_event_open_cpu(const struct perf_event_attr *attr, uint32_t cpu);

/* The same in the group of `leader_fd`, unless that is -1. */
int perf_event_open_member(const struct perf_event_attr *attr, uint32_t cpu, int leader_fd);

/* Whether it is one of the kernel's generalized hardware events. */
static inline bool perf_event_is_generic(const struct perf_event_attr *attr) {
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* Whether the event occupies a hardware counter, judging by its type. */
static inline bool perf_event_is_hardware(const struct perf_event_attr *attr) {
    return perf_event_is_generic(attr) || attr->type == PERF_TYPE_RAW || attr->type >= PERF_TYPE_MAX;
}

/* The CPUs on which to open an uncore event, or NULL for any other event. The kernel accepts an uncore event on every
 * CPU, but all those of a socket or die would give the same count. */
struct idset *perf_event_cpus(const struct perf_event_attr *attr);

/* An event's generic name, or else its type and config. */
char *perf_event_name(const struct perf_event_attr *attr);

/* Opens an event for one thread; tid 0 is the calling thread. Returns a descriptor. */
int perf_event_open_thread(const struct perf_event_attr *attr, int tid);

/* The same, but only while the thread runs on `cpu`. */
int perf_event_open_thread_on(const struct perf_event_attr *attr, int tid, uint32_t cpu);

int perf_counter_read(int fd, struct counter_value *ret_value);

/* Sets the error for a failed open. If permission was denied, it says which privilege is missing and how to get it. */
int perf_explain_failure(int r, uint32_t cpu, GError **error);

/* Why a counter could not be opened, in a few words. */
const char *perf_unsupported_reason(int r);

/* Whether this process may record all tasks. */
int perf_probe_privilege(GError **error);
