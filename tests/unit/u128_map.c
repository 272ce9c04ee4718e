/* The hash table of word pairs. */
#include "base/u128_map.h"
#include "fixture.h"

Test(u128_map, zeros_are_a_key_like_any_other) {
    struct u128_map map = {0};
    cr_assert_eq(u128_map_get(&map, 0, 0), 0);
    *u128_map_at(&map, 0, 0) = 7;
    cr_assert(u128_map_get(&map, 0, 0) == 7 && u128_map_get(&map, 0, 1) == 0 && map.count == 1);
    u128_map_clear(&map);
    cr_assert_eq(u128_map_get(&map, 0, 0), 0);
}

Test(u128_map, keeps_every_value_as_it_grows) {
    const uint32_t count = 50000;
    struct u128_map map = {0};
    for (uint32_t i = 0; i < count; i++)
        *u128_map_at(&map, (uint64_t)(i / 100) << 32, i % 100) += i + 1;
    uint32_t right = 0;
    for (uint32_t i = 0; i < count; i++)
        right += u128_map_get(&map, (uint64_t)(i / 100) << 32, i % 100) == i + 1 && !u128_map_get(&map, i + 1, 0);
    cr_assert(right == count && map.count == count);
    u128_map_clear(&map);
}
