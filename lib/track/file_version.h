/* Detects whether an open binary's contents have changed. stat alone cannot: size and mtime can be restored, as `cp -p`
 * does, and ctime also changes on a rename, link or unlink. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct file_version {
    struct stat status; /* ctime is the latest at which the contents were verified */
    uint64_t head_hash;
    bool has_changed;
};

/* `status` is the file's. */
struct file_version file_version_of(int fd, const struct stat *status);

/* Whether the contents are unchanged. `key` is their key in the archive, or NULL if unknown. */
bool file_version_matches(struct file_version *version, int fd, const char *key);

/* The quick part of that, which reads no contents. If it is false, the file may still match. */
bool file_version_has_same_status(const struct file_version *version, int fd);
