/* File descriptors: ownership, whole reads and writes, and folder listings. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Closes *fd unless it is negative, and sets it to -1. Keeps errno. */
void fd_close(int *fd);

/* Marks a descriptor that is closed at the end of its scope. */
#define auto_fd __attribute__((cleanup(fd_close)))

/* Reads exactly `size` bytes at `offset`. -ENODATA if the file ends first. */
int fd_read_at(int fd, void *buffer, size_t size, uint64_t offset);

/* Writes all `size` bytes. */
int fd_write_all(int fd, const void *data, size_t size);

/* The sorted names in the folder `name` under `parent_fd`. NULL, with errno set, if it cannot be read. */
GPtrArray *fd_list_folder(int parent_fd, const char *name);

/* The contents of a small text file such as those in /proc and /sys, without outer blanks; or NULL. */
char *file_read_text(const char *path_format, ...) G_GNUC_PRINTF(1, 2);

/* Reads a user's text file or pipe. The error calls the file "it", so the caller must prefix its name. */
int file_load_text(const char *path, uint64_t size_max, char **ret_text, GError **error);

/* Turns an O_PATH descriptor, which it closes, into a readable one if it is a regular file; else -1. */
int fd_reopen_regular(int path_fd);

/* Opens a regular file for reading, with `root_fd` as the root folder. Never blocks on a FIFO or opens a device. */
int open_regular_file_in(int root_fd, const char *path);

/* Like open_regular_file_in, but resolves the path in this process's own root. */
int open_regular_file(const char *path);

/* Creates an unlinked file in $TMPDIR, or in memory if that is read-only, as it is for the service. Returns a
 * descriptor. */
int open_scratch_file(void);

/* Sets the error for a failure `r` to write in $TMPDIR, and returns `r`. */
int scratch_explain(int r, GError **error);

/* Lets this process open as many files as its hard limit allows. */
void fd_raise_limit(void);

/* Whether an open file still has the size and modification time in `status`. */
bool file_is_unchanged(int fd, const struct stat *status);

/* Whether two files have the same size and time of modification. */
bool file_looks_the_same(const struct stat *a, const struct stat *b);

/* Whether every user can open the file by its path in this mount namespace. False if any component has an ACL. */
bool file_is_public(int fd);

/* Appends part of one file to another. -ENODATA if the input ends first. */
int fd_copy_range(int out_fd, int in_fd, uint64_t offset, uint64_t size);
