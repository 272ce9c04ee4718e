/* For tests of the store under stress: loads, a disk that misbehaves, and gauges on the daemon. */
#pragma once

#include "programs.h"

enum {
    MEMORY_MAX_MIB = 128 /* of the daemon */
};

/* Runs `count` distinct binaries in turn, each for `seconds`, and deletes each afterwards. */
struct child *start_churn(const char *count, const char *seconds);

/* Starts a storm of switches on the first CPU, which lasts until it is killed. */
struct child *start_storm(void);

/* Starts the store's daemon on the disk of tests/programs/bad_disk.c, in good order. */
struct child *start_daemon_on_bad_disk(const char *const *flags);

/* Gives that disk an order, or with NULL ends it. */
void order_disk(const char *order);

/* Fails the test unless the store is within `budget` just now. */
void assert_budget(struct child *daemon, uint64_t budget);

/* The same, again and again for so long. */
void watch_budget(struct child *daemon, uint64_t budget, int milliseconds);

/* The number of the oldest or the newest segment of a ring on the first CPU; 0 if it has none. */
int64_t oldest_generation(const char *ring);
int64_t newest_generation(const char *ring);

/* The most memory that a process has had resident, in MiB. */
int64_t peak_memory_mib(const struct child *process);

/* Whether an event of `events` lies in one of a query's gaps in `ring`. */
bool is_in_gap(json_object *event, json_object *gaps, const char *ring);

/* The name of the folder of the CPU that workloads use as their first (0) or second (1). */
const char *shard_name(int slot);

/* After a run "split" and some trouble: records another, stops the daemon, and expects both to be whole. */
void expect_recording_to_resume(struct child *daemon);

/* Fails the test if `check` finds certain damage. */
void assert_undamaged(const char *when);
