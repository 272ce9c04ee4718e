/* Collection while it is on: starts the sources, merges their records in time order, and keeps the store current. */
#pragma once

#include "daemon/collect/source.h"
#include "track/archiver.h"

/* Starts collecting, on the thread's main loop, with the sources in a list that ends with NULL. It takes over
 * `per_process`, which is NULL for whole CPUs. The other arguments must outlive the result. `on_drained` is called
 * after each regular drain. */
int collector_new(const struct source_class *const *classes, const struct config *config,
                  struct per_process_events *per_process, struct store_writer *writer, struct archiver *archiver,
                  void (*on_drained)(void *context), void *context, struct collector **ret_collector, GError **error);

/* Writes what has been drained, and detaches from the kernel. */
void collector_free(struct collector *collector);
DEFINE_AUTOPTR(collector, collector_free);

/* Starts the sources afresh, with new settings or on other CPUs. Tasks stay in their runs. After a failure nothing
 * is collected until a later call succeeds. */
int collector_restart(struct collector *collector, const struct config *config, GError **error);

/* Whether a CPU has gone off or on line since the sources started. Records the loss of any that has done both. */
bool collector_check_cpus(struct collector *collector);

/* Makes the sources act on changes to `cores[].freq_hz`. */
void collector_maintain(struct collector *collector);

/* Has counters read as soon as possible, so that what follows can be told from what went before. */
void collector_mark(struct collector *collector);

/* Returns once everything up to now is in the store's rings. */
void collector_flush(struct collector *collector);

/* Closes the binaries that would keep a volume from being unmounted after their processes have ended. */
void collector_release_volumes(struct collector *collector);

/* The last flush before the sources stop. Accepts NULL. */
void collector_finish(struct collector *collector);
