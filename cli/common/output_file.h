/* An output file that appears at its path only once it is complete. */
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

/* Restricts a new or world-readable file to its owner. Under sudo, the invoking user becomes the owner. */
void output_file_make_private(const struct output_file *file);

/* Adds `text`, unless that is NULL, and puts the file in place. */
int output_file_commit(struct output_file *file, const char *text, GError **error);

/* Discards the file unless it was committed. */
void output_file_free(struct output_file *file);
DEFINE_AUTOPTR(output_file, output_file_free);

/* Checks that the path is writable, so that a long command can fail early. */
int output_file_check(const char *path, GError **error);

/* Opens, writes and commits. */
int output_file_write(const char *path, const char *text, GError **error);
