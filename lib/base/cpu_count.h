/* Helpers for work that is spread over threads. */
#pragma once

#include <glib.h>
#include <sched.h>

/* The CPUs in this thread's affinity mask. GLib's count includes every online CPU. */
static inline unsigned usable_cpu_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : g_get_num_processors();
}

/* A copy on cache lines of its own, to avoid false sharing when one thread allocates what another writes often. CPUs
 * prefetch lines in pairs. Free it with g_aligned_free. */
static inline void *copy_cache_aligned(const void *data, size_t size) {
    const size_t pair_size = 128;
    return memcpy(g_aligned_alloc((size + pair_size - 1) / pair_size, pair_size, pair_size), data, size);
}
