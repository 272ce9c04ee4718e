/* Runs a command on the hosts of --host and --hosts, all at once. */
#pragma once

#include "cli/common/command.h"

/* Prints what they answer, and returns an exit status or a negative errno. */
int remote_execute(struct options *options, GError **error);
