/* run --watch: while the command runs, sets watchpoints on the lines that its samples point at, to find writers that
 * never stall. They are opened here, with the user's own rights, and only on descendants of this process. */
#pragma once

#include "cli/record/daemon_client.h"

struct watchpoint_thread;

/* Whether this host and user can set watchpoints. */
int watchpoint_thread_probe(GError **error);

/* The thread has exclusive use of `client` until it is stopped. */
struct watchpoint_thread *watchpoint_thread_start(const char *store, struct daemon_client *client);

/* Stops and frees the thread, and stores its cost under "watch" in the iteration. */
void watchpoint_thread_stop(struct watchpoint_thread *watcher, json_object *iteration);
