/* How many threads are worth starting. */
#pragma once

#include <glib.h>
#include <sched.h>

/* GLib counts the cores that are on line, whichever of them this thread may use. */
static inline unsigned usable_core_count(void) {
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed) : g_get_num_processors();
}

/* A copy that shares no cache line, for what one thread makes and another writes all the time. Cores fetch lines in
 * pairs. Free it with g_aligned_free. */
static inline void *copy_apart(const void *data, size_t size) {
    const size_t pair_size = 128;
    return memcpy(g_aligned_alloc((size + pair_size - 1) / pair_size, pair_size, pair_size), data, size);
}
