/* A file that a flag names for output. It gets its name only when it is whole. */
#pragma once

#include <stdbool.h>

#include "base/autoptr.h"

struct output_file {
    int fd;
    char *path;
    char *final_path; /* with links followed; NULL for stdout, a pipe or a device, which are written directly */
};

/* Whether a path names stdout or stderr, and that is a terminal. */
bool output_path_is_terminal(const char *path);

/* "-" is stdout. */
int output_file_open(const char *path, struct output_file **ret_file, GError **error);

/* Leaves a new file, or one that everybody could read, to its owner alone. Under sudo, that is the invoking user. */
void output_file_make_private(const struct output_file *file);

/* Adds `text`, unless that is NULL, and puts the file in place. */
int output_file_commit(struct output_file *file, const char *text, GError **error);

/* What was not committed is gone, as it is if the process dies. */
void output_file_free(struct output_file *file);
DEFINE_AUTOPTR(output_file, output_file_free);

/* Whether such a file could be written, for a command that has long to go before it does. */
int output_file_check(const char *path, GError **error);

/* All the steps at once. */
int output_file_write(const char *path, const char *text, GError **error);
