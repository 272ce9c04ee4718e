/* Address spaces, as mappings split and replace each other. */
#include <sys/mman.h>

#include "fixture.h"
#include "track/address_space.h"

#define PAGE UINT64_C(4096)

static struct mapping *map(struct address_space *space, uint64_t first, uint64_t pages, uint64_t inode,
                           uint32_t protection) {
    struct perf_mapping mapped = {.start = first * PAGE,
                                  .size = pages * PAGE,
                                  .inode = inode,
                                  .protection = protection,
                                  .path = "/lib (deleted)"};
    return address_space_map(space, &mapped, 0);
}

Test(space, a_mapping_in_the_middle_splits_the_old_one_but_not_in_a_fork) {
    struct address_space *parent = address_space_new(NULL);
    map(parent, 10, 10, 1, PROT_EXEC);
    struct address_space *child = address_space_new(parent);
    map(parent, 12, 2, 2, PROT_WRITE);
    cr_assert_eq(parent->mappings->len, 3);
    cr_assert_eq(address_space_find(parent, 12 * PAGE - 1)->end, 12 * PAGE);
    cr_assert(address_space_find(parent, 12 * PAGE)->writable);
    struct mapping *above = address_space_find(parent, 14 * PAGE);
    above->searched = true;
    struct mapped_code code = address_space_resolve_code(parent, above, NULL, NULL, false);
    struct frame frame = {code.module, 14 * PAGE + 5 - code.base};
    cr_assert(frame.offset == 4 * PAGE + 5 && g_str_equal(frame.module->path, "/lib"));
    address_space_free(parent);
    cr_assert(child->mappings->len == 1 && address_space_find(child, 12 * PAGE)->executable);
    address_space_free(child);
}

Test(space, empty_and_wrapping_mappings_change_nothing) {
    struct address_space *space = address_space_new(NULL);
    map(space, 10, 10, 1, PROT_EXEC);
    cr_assert_null(map(space, 12, 0, 2, PROT_EXEC));
    cr_assert_null(map(space, 12, UINT64_MAX / PAGE, 2, PROT_EXEC));
    cr_assert(space->mappings->len == 1 && address_space_find(space, 12 * PAGE)->file.inode == 1);
    address_space_free(space);
}

Test(space, agrees_with_a_table_of_pages) {
    struct {
        uint64_t inode, file_offset;
    } pages[80] = {0};
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    struct address_space *space = address_space_new(NULL);
    for (uint64_t inode = 1; inode <= 2000; inode++) {
        uint64_t first = g_rand_int_range(random, 0, 64), count = g_rand_int_range(random, 1, 16);
        bool kept = g_rand_int_range(random, 0, 4);
        map(space, first, count, inode, kept ? PROT_EXEC : PROT_READ);
        for (uint64_t i = 0; i < count; i++)
            pages[first + i] = (typeof(*pages)){kept ? inode : 0, i * PAGE};
        size_t right = 0;
        for (size_t i = 0; i < G_N_ELEMENTS(pages); i++) {
            const struct mapping *found = address_space_find(space, i * PAGE);
            right += found ? found->file.inode == pages[i].inode &&
                                 i * PAGE - found->start + found->file_offset == pages[i].file_offset
                           : pages[i].inode == 0;
        }
        if (right != G_N_ELEMENTS(pages))
            cr_assert_fail("wrong after mapping %lu", (unsigned long)inode);
    }
    address_space_free(space);
}
