/* The daemon's state: its store, whether it is collecting, and the runs in progress. */
#pragma once

#include "daemon/collect/collector.h"
#include "daemon/runs/active_run.h"
#include "writer/import_receiver.h"

struct manager;

/* Takes over `config`, locks its store, and starts collecting unless it says to wait for runs. */
int manager_new(struct config *config, struct manager **ret_manager, GError **error);

/* Ends timed runs as unfinished. Other runs must have been ended. */
void manager_free(struct manager *manager);
DEFINE_AUTOPTR(manager, manager_free);

struct store *manager_store(const struct manager *manager);
struct retention *manager_retention(const struct manager *manager);

/* Takes over `config`. If it cannot be used, the old one stays in force. Returns 1 if all but the store's settings wait
 * for the runs in progress to end. */
int manager_reconfigure(struct manager *manager, struct config *config, GError **error);

/* Starts a timed run, or a run of the processes that `peer` starts from now on. `description` is the client's
 * request. */
int manager_begin_run(struct manager *manager, const struct ucred *peer, json_object *description, bool is_timed_run,
                      struct active_run **ret_run, GError **error);

/* Makes room for a run that `peer` has imported. */
int manager_begin_import(struct manager *manager, const struct ucred *peer, json_object *description,
                         struct import_receiver **ret_receiver, GError **error);

/* Puts the rest of a run in the store, and frees it, also on failure. `finished` is false if its client vanished. */
int manager_end_run(struct manager *manager, struct active_run *run, bool finished, GError **error);

/* The runs in progress, oldest first, as struct active_run. */
const GPtrArray *manager_runs(const struct manager *manager);

int manager_keep_summary(struct manager *manager, const struct ucred *peer, json_object *request, GError **error);

/* Stores an iteration that the client reports. */
int manager_add_iteration(struct manager *manager, struct active_run *run, json_object *iteration, GError **error);

/* Stores the watchpoint hits of a request. A run may send one request per 2 ms. */
int manager_add_watchpoint_hits(struct manager *manager, struct active_run *run, json_object *request, GError **error);

/* Writes all events up to now to the store. */
void manager_flush(struct manager *manager);

/* Whether the objects that the rings refer to are archived. `for_run` ignores debug info and code that no run needs. */
bool manager_is_archived(struct manager *manager, bool for_run);

/* If no run is in progress, applies a pending config, and stops collecting if the mode is `runs`. */
void manager_handle_no_runs(struct manager *manager);

/* Adds the daemon's state to a status reply. */
void manager_describe(struct manager *manager, json_object *reply);

/* Adds only the state of failed writes. */
void manager_describe_disk(struct manager *manager, json_object *reply);
