/* Deletes a store's files, and remembers those that could not be deleted, as on a disk that has turned read-only. Those
 * still count against the budget, and are retried. Not thread-safe. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "base/units.h"

#define DISK_BLOCK (4 * KIB)

struct pending_deletes {
    int folder_fd;
    GHashTable *names; /* file name to disk size */
    uint64_t bytes;
    int failure; /* of the last deletion that failed */
};

/* The disk space that a file of this size takes: whole blocks, and a directory entry. */
uint64_t disk_size(uint64_t size);

/* The same for a named file; 0 if it does not exist. */
uint64_t disk_size_at(int folder_fd, const char *name);

void pending_deletes_init(struct pending_deletes *deletes, int folder_fd);
void pending_deletes_clear(struct pending_deletes *deletes);

/* Deletes a file now if it can be, and else later. */
void pending_deletes_delete(struct pending_deletes *deletes, const char *name);

/* Retries every pending delete. */
void pending_deletes_retry(struct pending_deletes *deletes);

/* Cancels a pending delete, because a new file now has that name. */
void pending_deletes_forget(struct pending_deletes *deletes, const char *name);
