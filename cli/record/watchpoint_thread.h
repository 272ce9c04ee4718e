/* run --watch: while the command runs, sets watchpoints on the lines that its samples point at, to find writers that
 * never stall. They are opened here, with the user's own rights, and only on descendants of this process. */
#pragma once

#include "cli/record/daemon_client.h"

struct watcher;

/* Whether this host and user can set watchpoints. */
int watcher_probe(GError **error);

/* The recorder is the watcher's until it is stopped. */
struct watcher *watcher_start(const char *store, struct recorder *recorder);

/* Frees the watcher, and sets what it cost under "watch" in the iteration. */
void watcher_stop(struct watcher *watcher, json_object *iteration);
