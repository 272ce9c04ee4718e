/* Tells whether an open binary still has the contents that it had. Its size and time of modification can be put back,
 * as `cp -p` does, and its time of change also moves when it is only renamed, linked or deleted. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct file_version {
    struct stat status; /* its time of change is the last at which the contents were found the same */
    uint64_t head_hash;
    bool is_gone;
};

/* `status` is the file's. */
struct file_version file_version_of(int fd, const struct stat *status);

/* `key` is that of the contents in the archive, or NULL if that is not known. */
bool file_version_holds(struct file_version *version, int fd, const char *key);
