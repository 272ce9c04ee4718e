/* The access plans of one binary, each made at the first sample of its address. */
#pragma once

#include "unwind/cfi.h"
#include "x86/memory_access.h"

struct plan_cache;

/* The file and its call frame information must outlive it. `contents` gives the descriptor to read code from, or -1
 * once the file has been overwritten. */
struct plan_cache *plan_cache_new(const struct elf_file *file, struct cfi *cfi, int (*contents)(void *context),
                                  void *context);

/* What the code around a file offset accesses, or NULL. */
const struct access_plan *plan_cache_get(struct plan_cache *cache, uint64_t offset);

/* Roughly how much memory it holds. */
size_t plan_cache_memory(const struct plan_cache *cache);

void plan_cache_free(struct plan_cache *cache);
