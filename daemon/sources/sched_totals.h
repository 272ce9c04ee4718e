/* Reads the kernel's counts for every task, about once a second and as each exits, while scheduler events would cost
 * too much. Readings also go on briefly beside the events at either end, so that no switch is missed or counted twice.
 */
#pragma once

#include "daemon/collect/source.h"
#include "track/sched_tracker.h"

struct sched_totals;

/* Takes the first readings. The tracker ignores events from the return on. */
int sched_totals_new(struct collector *collector, struct sched_tracker *tracker, uint32_t namespace_inode,
                     struct sched_totals **ret_totals, GError **error);
void sched_totals_free(struct sched_totals *totals);

/* Takes readings, unless there are some from after `time_ns`. Returns whether those have been handled. */
bool sched_totals_catch_up(struct sched_totals *totals, int64_t time_ns);

/* Takes the last readings of times. The tracker takes events again from the return on. Call sched_totals_catch_up once
 * they come. */
void sched_totals_end(struct sched_totals *totals);

/* Whether it has ended, and has nothing more to record. */
bool sched_totals_is_over(const struct sched_totals *totals);
