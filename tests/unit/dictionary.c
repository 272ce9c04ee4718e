/* Dictionary entries and the tree of stacks. */
#include "format/dictionary.h"
#include "fixture.h"
#include "format/dictionary_entry.h"
#include "format/dictionary_writer.h"

static struct entry_table table;
static struct dictionary_writer writer = {&table};
static struct bytes taken;
static struct dictionary dictionary;
static struct module module = {.kind = MODULE_FILE, .path = "/bin/true", .object = "key", .build_id = "ab"};

static void set_up(void) {
    entry_hash(ENTRY_MODULE, &module.entry);
}

static void tear_down(void) {
    dictionary_writer_reset(&writer);
    entry_table_clear(&table);
    bytes_clear(&taken);
    dictionary_clear(&dictionary);
}

TestSuite(dictionary, .init = set_up, .fini = tear_down);

static void assert_survives(enum entry_kind kind, struct entry *entry) {
    entry_hash(kind, entry);
    uint32_t id = dictionary_intern(&writer, kind, entry);
    cr_assert_eq(dictionary_load(&dictionary, dictionary_take_new(&writer, &taken)), 0);
    struct entry *copy = entry_copy(kind, dictionary_entry(&dictionary, kind, id));
    entry_hash(kind, copy);
    cr_assert(!copy->missing && copy->id == entry->id, "kind %d", kind);
    entry_free(kind, copy);
}

Test(dictionary, every_kind_of_entry_survives) {
    struct task_info task = {{0},          1, 2, 3, 4, 5, 6, true, true, "not\xffutf8", "leader", "0::/a\n1:cpu:/b",
                             {7, 8, 9, 10}};
    struct region region = {{0}, "[heap]", UINT64_MAX - 4095, "8:1", 4096, "key", UINT64_C(1) << 63};
    struct event_info event = {{0}, "cycles", "not supported"};
    assert_survives(ENTRY_TASK, &task.entry);
    assert_survives(ENTRY_MODULE, &module.entry);
    assert_survives(ENTRY_REGION, &region.entry);
    assert_survives(ENTRY_EVENT, &event.entry);
    const struct task_info *loaded = (const void *)dictionary_entry(&dictionary, ENTRY_TASK, 1);
    cr_assert(loaded->image_ns == 6 && task_in_run(loaded, 10) && g_str_equal(loaded->comm, task.comm));
}

Test(dictionary, entries_are_told_apart_by_content) {
    struct task_info tasks[] = {
        {.tid = 1, .comm = "a"}, {.tid = 1, .comm = "b"}, {.tid = 1, .comm = "a"}, {.pid = 1, .comm = "a"}};
    const uint32_t expected[] = {1, 2, 1, 3};
    for (size_t i = 0; i < G_N_ELEMENTS(tasks); i++) {
        entry_hash(ENTRY_TASK, &tasks[i].entry);
        cr_assert_eq(dictionary_intern(&writer, ENTRY_TASK, &tasks[i].entry), expected[i]);
    }
}

static uint32_t intern_stack(uint64_t inner, uint64_t outer) {
    return dictionary_intern_stack(&writer, (struct frame[]){{&module, inner}, {&module, outer}}, 2);
}

Test(dictionary, stacks_share_their_callers) {
    cr_assert_eq(intern_stack(10, 1), 2);
    cr_assert_eq(intern_stack(20, 1), 3);
    cr_assert_eq(intern_stack(10, 1), 2);
    cr_assert_eq(dictionary_load(&dictionary, dictionary_take_new(&writer, &taken)), 0);
    const struct stack_node *node = dictionary_node(&dictionary, 3);
    cr_assert(node->parent == 1 && node->frame.offset == 20 && g_str_equal(node->frame.module->path, module.path));
    cr_assert(!dictionary_node(&dictionary, 0) && !dictionary_node(&dictionary, 4));
    struct span news = dictionary_take_new(&writer, &taken);
    cr_assert_eq(span_left(&news), 0);
}

Test(dictionary, segments_share_encoded_entries_and_number_them_apart) {
    struct task_info early = {{.id = 1}, .tid = 7, .comm = "early"}, late = {{.id = 2}, .tid = 8, .comm = "late"};
    dictionary_intern(&writer, ENTRY_TASK, &early.entry);
    entry_table_publish(&table);
    dictionary_intern(&writer, ENTRY_TASK, &late.entry);
    size_t size = entry_table_size(&table);
    dictionary_writer_reset(&writer);
    cr_assert_eq(dictionary_intern(&writer, ENTRY_TASK, &late.entry), 1);
    cr_assert_eq(dictionary_intern(&writer, ENTRY_TASK, &early.entry), 2);
    cr_assert_eq(entry_table_size(&table), size);
    cr_assert_eq(dictionary_load(&dictionary, dictionary_take_new(&writer, &taken)), 0);
    cr_assert_str_eq(((const struct task_info *)dictionary_entry(&dictionary, ENTRY_TASK, 1))->comm, "late");
    cr_assert_str_eq(((const struct task_info *)dictionary_entry(&dictionary, ENTRY_TASK, 2))->comm, "early");
}

Test(dictionary, a_lost_block_costs_only_its_own_items) {
    intern_stack(10, 1);
    dictionary_take_new(&writer, &taken);
    uint32_t id = intern_stack(20, 1);
    cr_assert_eq(dictionary_load(&dictionary, dictionary_take_new(&writer, &taken)), 0);
    const struct stack_node *node = dictionary_node(&dictionary, id);
    cr_assert(node->frame.offset == 20 && node->frame.module->entry.missing);
    cr_assert_null(dictionary_node(&dictionary, node->parent));
}

Test(dictionary, unknown_kinds_and_keys_are_ignored) {
    const uint8_t block[] = {99, 1, 2, 0xff, 0xff, ENTRY_TASK, 1, 9, 0xa2, 0x61, 'x', 1, 0x63, 't', 'i', 'd', 7};
    cr_assert_eq(dictionary_load(&dictionary, span_of(block, sizeof block)), 0);
    cr_assert_eq(((const struct task_info *)dictionary_entry(&dictionary, ENTRY_TASK, 1))->tid, 7);
}

Test(dictionary, garbage_never_makes_a_stack_loop) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    for (uint64_t i = 0; i < 30; i++)
        intern_stack(i, i % 4);
    struct span good = dictionary_take_new(&writer, &taken);
    int refused = 0, loops = 0;
    for (int round = 0; round < 3000; round++) {
        g_autofree uint8_t *garbage = g_memdup2(good.at, span_left(&good));
        for (int i = 0; i <= round % 3; i++)
            garbage[g_rand_int_range(random, 0, (int32_t)span_left(&good))] = random_number(random);
        refused += dictionary_load(&dictionary, span_of(garbage, span_left(&good))) == -EBADMSG;
        for (uint32_t id = 0; id < dictionary_node_limit(&dictionary); id++)
            loops += dictionary_node(&dictionary, id) && dictionary_node(&dictionary, id)->parent >= id;
        dictionary_clear(&dictionary);
    }
    cr_assert(refused > 500 && loops == 0);
}
