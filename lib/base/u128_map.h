/* A hash table from two 64-bit words to a 32-bit value, for lookups made once per stack frame or record.
 * GHashTable would allocate every such key and call through two function pointers to find it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct u128_map_slot {
    uint64_t a, b;
    uint32_t value;
    bool used;
};

/* All zeros is an empty map. */
struct u128_map {
    struct u128_map_slot *slots;
    size_t capacity, count;
};

/* The slot of a key, or the free one where it would go. The map must have room. */
static inline struct u128_map_slot *u128_map_probe(const struct u128_map *map, uint64_t a, uint64_t b) {
    uint64_t hash = a * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ (hash >> 32) ^ b) * UINT64_C(0xd6e8feb86659fd93);
    for (size_t at = hash ^ (hash >> 32);; at++) {
        struct u128_map_slot *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->used || (slot->a == a && slot->b == b))
            return slot;
    }
}

/* The slow path of u128_map_at. */
uint32_t *u128_map_add(struct u128_map *map, uint64_t a, uint64_t b);

/* The value for a key, which is added with the value 0 if it is new. The pointer is valid until the next call. */
static inline uint32_t *u128_map_at(struct u128_map *map, uint64_t a, uint64_t b) {
    struct u128_map_slot *slot = map->capacity ? u128_map_probe(map, a, b) : NULL;
    return G_LIKELY(slot && slot->used) ? &slot->value : u128_map_add(map, a, b);
}

/* The value for a key, or 0. */
uint32_t u128_map_get(const struct u128_map *map, uint64_t a, uint64_t b);

/* Empties the map and frees its memory. */
void u128_map_clear(struct u128_map *map);
