/* Deletes a store's files, and remembers those that could not be deleted, as on a disk that has turned read-only.
 * They still take their room, and are tried again. Not safe between threads. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "base/units.h"

#define DISK_BLOCK (4 * KIB)

struct pending_deletes {
    int folder_fd;
    GHashTable *names; /* to their footprints */
    uint64_t bytes;
    int failure; /* of the last deletion that failed */
};

/* What a file of this size takes of the disk: whole blocks, and a place in its folder. */
uint64_t disk_size(uint64_t size);

/* The same for a file that is there; else 0. */
uint64_t disk_size_at(int folder_fd, const char *name);

void pending_deletes_init(struct pending_deletes *deletes, int folder_fd);
void pending_deletes_clear(struct pending_deletes *deletes);

/* Deletes a file now if it can be, and else later. */
void pending_deletes_delete(struct pending_deletes *deletes, const char *name);

/* Tries them all again. */
void pending_deletes_retry(struct pending_deletes *deletes);

/* For a name that a new file has taken. */
void pending_deletes_forget(struct pending_deletes *deletes, const char *name);
