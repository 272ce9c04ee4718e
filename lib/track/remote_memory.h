/* Reads pointers from a run's processes, for addresses that a sample's registers and stack do not give. The reads are
 * on a separate thread, since they can block. A word is used only as long as successive reads agree. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct remote_memory;

struct remote_memory *remote_memory_new(void);
void remote_memory_free(struct remote_memory *memory);

/* The word at an aligned address, if it is known by now. `space` tells address spaces with one pid apart. */
bool remote_memory_get(struct remote_memory *memory, uint32_t pid, int64_t space, uint64_t address, int64_t time_ns,
                       uint64_t *ret_word);
