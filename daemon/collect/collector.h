/* The collector starts the sources, merges their records in time order, and flushes them to the store. */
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

/* Restarts the sources, for new settings or other CPUs. Tasks stay in their runs. After a failure nothing is collected
 * until a later call succeeds. */
int collector_restart(struct collector *collector, const struct config *config, GError **error);

/* Whether a CPU has gone off or on line since the sources started. Records a loss for each that has done both. */
bool collector_check_cpus(struct collector *collector);

/* Makes the sources act on changes to `cpus[]`, such as the sample rate. */
void collector_maintain(struct collector *collector);

/* Requests a counter reading as soon as possible, to separate the counts before this moment from those after. */
void collector_request_counters(struct collector *collector);

/* Returns once everything up to now is in the store's rings. */
void collector_flush(struct collector *collector);

/* Closes the binaries that would keep a volume from being unmounted after their processes have ended. */
void collector_release_volumes(struct collector *collector, int64_t unused_ns);

/* The last flush before the sources stop. Accepts NULL. */
void collector_finish(struct collector *collector);
