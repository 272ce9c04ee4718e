/* Words of a run's memory that an address was loaded from, where the sample does not hold them. They are read on a
 * thread of its own, since that can block, and count only while two readings in a row agree, as a pointer's do. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct remote_memory;

struct remote_memory *remote_memory_new(void);
void remote_memory_free(struct remote_memory *remote_memory);

/* The word at an aligned address, if it is known by now. `space` tells address spaces with one pid apart. */
bool remote_memory_get(struct remote_memory *remote_memory, uint32_t pid, int64_t space, uint64_t address,
                       int64_t time_ns, uint64_t *ret_word);
