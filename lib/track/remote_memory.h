/* Words of a run's memory that an address was loaded from, where the sample does not hold them. They are read on a
 * thread of its own, since that can block, and count only while two readings in a row agree, as a pointer's do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct peeker;

struct peeker *peeker_new(void);
void peeker_free(struct peeker *peeker);

/* The word at an aligned address, if it is known by now. `space` tells address spaces with one pid apart. */
bool peeker_get(struct peeker *peeker, uint32_t pid, int64_t space, uint64_t address, int64_t time_ns,
                uint64_t *ret_word);
