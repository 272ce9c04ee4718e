/* A hash table from two 64-bit words to a 32-bit value, for lookups made once per stack frame or record.
 * GHashTable would allocate every such key and call through two function pointers to find it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct keymap_slot {
    uint64_t a, b;
    uint32_t value;
    bool used;
};

/* All zeros is an empty map. */
struct keymap {
    struct keymap_slot *slots;
    size_t capacity, count;
};

/* The value for a key, which is added with the value 0 if it is new. The pointer holds until the next call. */
uint32_t *keymap_at(struct keymap *map, uint64_t a, uint64_t b);

/* The value for a key, or 0. */
uint32_t keymap_get(const struct keymap *map, uint64_t a, uint64_t b);

/* Empties the map and frees its memory. */
void keymap_clear(struct keymap *map);
