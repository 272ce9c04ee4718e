/* Perf events: from a name to an attr, opening and reading them, and finding out what this host allows. */
#pragma once

#include <glib.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/idset.h"

/* What reading a counter gives. */
struct counter_value {
    uint64_t value, enabled_ns, running_ns;
};

/* Encodes a counting event from one of perf's generic names, "rHEX", or any name that libpfm4 knows.
 * ERROR_USAGE if it is none of them. That it encodes does not mean that this host can count it. Not thread-safe. */
int perf_event_encode(const char *name, struct perf_event_attr *ret_attr, GError **error);

/* Opens an event for all tasks on one CPU, on that CPU's own PMU where cores differ. Returns a descriptor. */
int perf_event_open_cpu(const struct perf_event_attr *attr, uint32_t cpu);

/* The same in the group of `leader_fd`, unless that is -1. */
int perf_event_open_member(const struct perf_event_attr *attr, uint32_t cpu, int leader_fd);

/* Whether it is a hardware event that any kind of core may have. */
static inline bool perf_event_is_generic(const struct perf_event_attr *attr) {
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* Whether it takes one of a core's hardware counters, as far as its type tells. */
static inline bool perf_event_is_hardware(const struct perf_event_attr *attr) {
    return perf_event_is_generic(attr) || attr->type == PERF_TYPE_RAW || attr->type >= PERF_TYPE_MAX;
}

/* The CPUs on which to open an event that counts for a whole socket or die, or NULL for any other event. The kernel
 * takes such an event on every CPU, and each would count the same. */
struct idset *perf_event_cpus(const struct perf_event_attr *attr);

/* An event's generic name, or else its type and config. */
char *perf_event_name(const struct perf_event_attr *attr);

/* Opens an event for one thread, or for 0 the calling one. Returns a descriptor. */
int perf_event_open_thread(const struct perf_event_attr *attr, int tid);

/* The same, for the time that it spends on one CPU. */
int perf_event_open_thread_on(const struct perf_event_attr *attr, int tid, uint32_t cpu);

int perf_counter_read(int fd, struct counter_value *ret_value);

/* Describes the result `r` of a failed open; for a refusal, which privilege is missing and how to get it. */
int perf_explain_failure(int r, uint32_t cpu, GError **error);

/* Why a counter could not be opened, in a few words. */
const char *perf_unsupported_reason(int r);

/* Whether this process may record all tasks. */
int perf_probe_privilege(GError **error);
