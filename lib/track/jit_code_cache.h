/* Copies of the sampled pages of JIT code, with their earlier contents where code was replaced. One thread at a time
 * requests pages and the JIT thread reads them, since reading a process's memory can block. */
#pragma once

#include "symbols/jit_table.h"

struct jit_code_cache;

struct jit_code_cache *jit_code_cache_new(void);
void jit_code_cache_free(struct jit_code_cache *cache);

/* Requests the page of an address. For a leaf frame, also requests the adjacent pages within `low` to `high`. */
void jit_code_cache_request(struct jit_code_cache *cache, uint64_t address, bool is_leaf, uint64_t low, uint64_t high);

/* Reads the pages that are due from /proc/PID/mem, using up to `memory_left` more. Returns whether any changed. */
bool jit_code_cache_read(struct jit_code_cache *cache, int memory_fd, size_t memory_left);

/* Copies the latest code from `address` on. False if a part of it has not been read. From any thread. */
bool jit_code_cache_copy(struct jit_code_cache *cache, uint64_t address, uint8_t *ret_bytes, size_t size);

size_t jit_code_cache_memory(const struct jit_code_cache *cache);

/* In jit_table format, appends all copies to `code`, and the times at which lines were replaced to `names`. Call it
 * from the reading thread. */
void jit_code_cache_encode(struct jit_code_cache *cache, struct bytes *names, struct bytes *code);
