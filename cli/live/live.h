/* ringside top --live. */
#pragma once

#include "cli/common/command.h"

/* Shows this host or those of the request until the user quits. Returns an exit status or a negative errno. */
int live_execute(const struct options *options, GError **error);
