/* The access plans of one binary, each made at the first sample of its address. */
#pragma once

#include "unwind/cfi.h"
#include "x86/memory_access.h"

struct decode_cache;

/* The file and its call frame information must outlive it. `contents` gives the descriptor to read code from, or -1
 * once the file has been overwritten. */
struct decode_cache *decode_cache_new(const struct elf_file *file, struct cfi *cfi, int (*contents)(void *context),
                                      void *context);

/* What the code around a file offset accesses, or NULL. */
const struct access_plan *decode_cache_get(struct decode_cache *cache, uint64_t offset);

/* The access_plan_of_call for the last byte of a call, or NULL. */
const struct access_plan *decode_cache_get_call(struct decode_cache *cache, uint64_t offset);

/* Roughly how much memory it holds. */
size_t decode_cache_memory(const struct decode_cache *cache);

void decode_cache_free(struct decode_cache *cache);
