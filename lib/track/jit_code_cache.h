/* Copies of the pages of JIT code in which samples were taken, with their earlier contents where code was replaced.
 * The sampling thread says what is wanted, and another reads it, since reading a process's memory can block. */
#pragma once

#include "symbols/jit_table.h"

struct jit_code_cache;

struct jit_code_cache *jit_code_cache_new(void);
void jit_code_cache_free(struct jit_code_cache *pages);

/* Asks for the page of an address, and for a sampled instruction also for its neighbours within `low` to `high`. */
void jit_code_cache_want(struct jit_code_cache *pages, uint64_t address, bool is_leaf, uint64_t low, uint64_t high);

/* Reads the pages that are due from /proc/PID/mem, using up to `memory_left` more. Returns whether any changed. */
bool jit_code_cache_read(struct jit_code_cache *pages, int memory_fd, size_t memory_left);

/* Copies the latest code from `address` on. False if a part of it has not been read. From any thread. */
bool jit_code_cache_copy(struct jit_code_cache *pages, uint64_t address, uint8_t *ret_bytes, size_t size);

size_t jit_code_cache_memory(const struct jit_code_cache *pages);

/* Appends all copies to `code`, and to `names` when lines were replaced, each for a jit_table. From the reading thread.
 */
void jit_code_cache_encode(struct jit_code_cache *pages, struct bytes *names, struct bytes *code);
