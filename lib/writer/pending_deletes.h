/* Deletes a store's files, and remembers those that could not be deleted, as on a disk that has turned read-only.
 * They still take their room, and are tried again. Not safe between threads. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "base/units.h"

#define DISK_BLOCK (4 * KIB)

struct leftovers {
    int folder_fd;
    GHashTable *names; /* to their footprints */
    uint64_t bytes;
    int failure; /* of the last deletion that failed */
};

/* What a file of this size takes of the disk: whole blocks, and a place in its folder. */
uint64_t footprint(uint64_t size);

/* The same for a file that is there; else 0. */
uint64_t footprint_at(int folder_fd, const char *name);

void leftovers_init(struct leftovers *leftovers, int folder_fd);
void leftovers_clear(struct leftovers *leftovers);

/* Deletes a file now if it can be, and else later. */
void leftovers_delete(struct leftovers *leftovers, const char *name);

/* Tries them all again. */
void leftovers_retry(struct leftovers *leftovers);

/* For a name that a new file has taken. */
void leftovers_forget(struct leftovers *leftovers, const char *name);
