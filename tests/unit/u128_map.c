/* The hash table of word pairs. */
#include "base/u128_map.h"
#include "fixture.h"

Test(keymap, zeros_are_a_key_like_any_other) {
    struct keymap map = {0};
    cr_assert_eq(keymap_get(&map, 0, 0), 0);
    *keymap_at(&map, 0, 0) = 7;
    cr_assert(keymap_get(&map, 0, 0) == 7 && keymap_get(&map, 0, 1) == 0 && map.count == 1);
    keymap_clear(&map);
    cr_assert_eq(keymap_get(&map, 0, 0), 0);
}

Test(keymap, keeps_every_value_as_it_grows) {
    const uint32_t count = 50000;
    struct keymap map = {0};
    for (uint32_t i = 0; i < count; i++)
        *keymap_at(&map, (uint64_t)(i / 100) << 32, i % 100) += i + 1;
    uint32_t right = 0;
    for (uint32_t i = 0; i < count; i++)
        right += keymap_get(&map, (uint64_t)(i / 100) << 32, i % 100) == i + 1 && !keymap_get(&map, i + 1, 0);
    cr_assert(right == count && map.count == count);
    keymap_clear(&map);
}
