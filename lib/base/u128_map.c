#include "base/u128_map.h"

static void grow(struct u128_map *map) {
    struct u128_map larger = {.capacity = MAX(2 * map->capacity, 16), .count = map->count};
    larger.slots = g_new0(struct u128_map_slot, larger.capacity);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].used)
            *u128_map_probe(&larger, map->slots[i].a, map->slots[i].b) = map->slots[i];
    g_free(map->slots);
    *map = larger;
}

uint32_t *u128_map_add(struct u128_map *map, uint64_t a, uint64_t b) {
    if (4 * map->count >= 3 * map->capacity)
        grow(map);
    struct u128_map_slot *slot = u128_map_probe(map, a, b);
    if (!slot->used) {
        *slot = (struct u128_map_slot){.a = a, .b = b, .used = true};
        map->count++;
    }
    return &slot->value;
}

uint32_t u128_map_get(const struct u128_map *map, uint64_t a, uint64_t b) {
    return map->capacity ? u128_map_probe(map, a, b)->value : 0;
}

void u128_map_clear(struct u128_map *map) {
    g_free(map->slots);
    *map = (struct u128_map){0};
}
