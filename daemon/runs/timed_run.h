/* What makes a run a window of time: the daemon keeps its marks and its one iteration, as no client stays for that. */
#pragma once

#include "daemon/runs/active_run.h"

/* Makes a window of a run that has just begun. `on_expiry` gets the run when the duration in `description` is over,
 * and must end it. */
int timed_run_open(struct active_run *run, json_object *description,
                   void (*on_expiry)(void *context, struct active_run *run), void *context, GError **error);

/* Adds the run's iteration, which ends now or with its duration. */
void timed_run_close(struct active_run *run);

void timed_run_free(struct timed_run *timed_run);

/* Takes a mark. Those that come too fast are counted as lost. */
void timed_run_mark(struct active_run *run, json_object *mark);

/* Finds among `runs` the window that `peer` means by a name, an id or "last", and may control. */
int timed_run_find(const GPtrArray *runs, const struct ucred *peer, const char *wanted, struct active_run **ret_run,
                   GError **error);

/* If it has marks, writes its file as if its iteration ended now, so that they outlive the daemon. */
void timed_run_store_marks(struct active_run *run, struct retention *retention);
