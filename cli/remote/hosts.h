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

/* Returns an array that owns its struct hosts, in the order given and without duplicates. Names and users are
 * validated, so that neither ssh nor a shell can misread them. */
int hosts_parse(const char *const *specs, const char *file, GPtrArray **ret_hosts, GError **error);
