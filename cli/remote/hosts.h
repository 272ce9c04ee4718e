/* The hosts that --host and --hosts name. */
#pragma once

#include "base/doc.h"

struct host {
    char *role, *user; /* or NULL */
    char *name;
    char *port;  /* or NULL */
    char *store; /* its own, from a hosts file; or NULL */
    char *label; /* the name, and the port if it has one */
};

/* An array of struct host that owns them, in the order given and without repeats. Names and users are such that
 * neither ssh nor a shell can take them for anything else. */
int hosts_parse(const char *const *typed, const char *file, GPtrArray **ret_hosts, GError **error);
