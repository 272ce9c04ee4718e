/* The access plans of one binary, each made at the first sample of its address. */
#pragma once

#include "track/binary.h"

/* What the code around a file offset of an identified binary accesses, or NULL. */
const struct access_plan *plan_cache_get(struct binary *binary, uint64_t offset);

/* Roughly how much memory it holds. */
size_t plan_cache_memory(const struct plan_cache *cache);

void plan_cache_free(struct plan_cache *cache);
