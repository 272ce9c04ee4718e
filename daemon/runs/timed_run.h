/* A run between `start` and `stop`. No client stays connected, so the daemon keeps its marks and its one iteration. */
#pragma once

#include "daemon/runs/active_run.h"

/* Makes a run that has just begun a timed run. `on_expiry` is called when the duration in `description` is over, and
 * must end the run. */
int timed_run_open(struct active_run *run, json_object *description,
                   void (*on_expiry)(void *context, struct active_run *run), void *context, GError **error);

/* Adds the run's iteration, which ends now or with its duration. */
void timed_run_close(struct active_run *run);

void timed_run_free(struct timed_run *timed_run);

/* Adds a mark. Marks over the rate limit are counted as lost. */
void timed_run_mark(struct active_run *run, json_object *mark);

/* Finds a timed run by name, id or "last". Fails if `peer` may not control it. */
int timed_run_find(const GPtrArray *runs, const struct ucred *peer, const char *wanted, struct active_run **ret_run,
                   GError **error);

/* If the run has marks, writes its file as if its iteration ended now, so that they survive a crash of the daemon. */
void timed_run_store_marks(struct active_run *run, struct retention *retention);
