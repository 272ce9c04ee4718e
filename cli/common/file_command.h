/* What the commands that write one file have in common. */
#pragma once

#include "cli/common/command.h"

/* Fails if the request's output is a terminal. `what` names its contents. */
int file_command_refuse_terminal(const struct options *options, const char *what, GError **error);

/* Writes the command's file on this host. Its size is 0 if it is a pipe. */
int file_command_write(struct options *options, struct answer *answer, uint64_t *ret_size, GError **error);
