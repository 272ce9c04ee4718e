/* Servers that belong to the caller. child_stop ends one with a chosen signal, and child_free kills it. */
#pragma once

#include "child.h"

/* Starts ringsided on `store` with more `flags`, or NULL, and waits until it records. It ignores the host's config.
 * Returns NULL, and prints why, if it does not start. */
struct child *daemon_start(const char *store, const char *const *flags);

/* A descriptor connected to the store's control socket, or -1. */
int daemon_connect(const char *store);

/* Starts an sshd on loopback, with its keys and config in `folder`. It admits this user with FOLDER/key as
 * FOLDER/authorized_keys says, and prints a banner. `ret_flags` has ringside reach it, whatever the user's own config.
 * As root it takes a mount namespace. */
struct child *sshd_start(const char *folder, const char **ret_port, GStrv *ret_flags);

/* Starts a redis-server that saves nothing, on a free loopback port. Returns NULL, and prints why, if it does not
 * start. `ret_port` is in decimal, for a command line, and lasts as long as the process. */
struct child *redis_start(const char **ret_port);

/* In decimal. It lasts as long as the process. */
const char *loopback_free_port(void);
