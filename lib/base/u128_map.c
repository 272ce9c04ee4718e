#include "base/u128_map.h"

static void grow(struct keymap *map) {
    struct keymap larger = {.capacity = MAX(2 * map->capacity, 16), .count = map->count};
    larger.slots = g_new0(struct keymap_slot, larger.capacity);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].used)
            *keymap_probe(&larger, map->slots[i].a, map->slots[i].b) = map->slots[i];
    g_free(map->slots);
    *map = larger;
}

uint32_t *keymap_add(struct keymap *map, uint64_t a, uint64_t b) {
    if (4 * map->count >= 3 * map->capacity)
        grow(map);
    struct keymap_slot *slot = keymap_probe(map, a, b);
    if (!slot->used) {
        *slot = (struct keymap_slot){.a = a, .b = b, .used = true};
        map->count++;
    }
    return &slot->value;
}

uint32_t keymap_get(const struct keymap *map, uint64_t a, uint64_t b) {
    return map->capacity ? keymap_probe(map, a, b)->value : 0;
}

void keymap_clear(struct keymap *map) {
    g_free(map->slots);
    *map = (struct keymap){0};
}
