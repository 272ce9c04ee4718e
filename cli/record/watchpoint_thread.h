/* run --watch: while the command runs, sets watchpoints on the lines that its samples point at, to find writers that
 * never stall. They are opened here, with the user's own rights, and only on descendants of this process. */
#pragma once

#include "cli/record/daemon_client.h"

struct watchpoint_thread;

/* Whether this host and user can set watchpoints. */
int watchpoint_thread_probe(GError **error);

/* The recorder is the watcher's until it is stopped. */
struct watchpoint_thread *watchpoint_thread_start(const char *store, struct daemon_client *client);

/* Frees the watcher, and sets what it cost under "watch" in the iteration. */
void watchpoint_thread_stop(struct watchpoint_thread *watchpoint_thread, json_object *iteration);
