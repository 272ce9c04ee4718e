/* Calls fsync on a store's changed files, so that they survive a power cut. Syncs are batched on a separate thread,
 * since each commits the file system's journal and so stalls other writers. Thread-safe. */
#pragma once

#include <stdint.h>

struct syncer;

/* `folder_fd` must outlive the result. */
struct syncer *syncer_new(int folder_fd);

/* Syncs the pending files first. */
void syncer_free(struct syncer *syncer);

/* How long a change may stay unsynced. Until this is called, nothing is synced before syncer_free. */
void syncer_set_delay(struct syncer *syncer, int64_t delay_ns);

/* Schedules a sync of a changed file. */
void syncer_add(struct syncer *syncer, const char *name);
