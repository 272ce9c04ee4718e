/* Shared code of the commands that write one file. */
#pragma once

#include "cli/common/command.h"

/* Fails if the output is a terminal. `what` names the contents in the message. */
int file_command_refuse_terminal(const struct options *options, const char *what, GError **error);

/* Writes the command's file on this host. The size is 0 for a pipe. */
int file_command_write(struct options *options, struct answer *answer, uint64_t *ret_size, GError **error);
