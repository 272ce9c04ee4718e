/* Which name and which code held a JIT's address at a time. */
#include "symbols/jit_table.h"
#include "fixture.h"

static struct bytes encode(const char *facts, const struct jit_symbol *symbols, const struct jit_code *codes) {
    struct bytes archived = {0};
    g_autoptr(json_object) doc = json_tokener_parse(facts);
    doc_encode(doc, &archived);
    for (; symbols && symbols->name; symbols++)
        jit_encode_symbol(symbols, &archived);
    for (; codes && codes->address; codes++)
        jit_encode_code(codes, &archived);
    return archived;
}

static struct jit_table *table;

static void unload(void) {
    g_clear_pointer(&table, jit_table_free);
}

TestSuite(jit_table, .fini = unload);

static void load(const char *facts, const struct jit_symbol *symbols, const struct jit_code *codes) {
    struct bytes archived = encode(facts, symbols, codes);
    unload();
    cr_assert_not_null(table = jit_table_load(&archived));
}

/* "?" is in doubt, and "-" is nothing. */
static const char *name_at(uint64_t address, int64_t time_ns) {
    struct jit_finding found = jit_table_find(table, address, time_ns);
    return found.symbol ? found.symbol->name : found.in_doubt ? "?" : "-";
}

Test(jit_table, reused_address_is_in_doubt_only_while_it_changes_hands) {
    load("{}", (struct jit_symbol[]){{0x100, 0x40, 10, 20, "old"}, {0x120, 0x40, 50, 60, "new"}, {0}}, NULL);
    cr_assert_str_eq(name_at(0x120, 0), "old");
    cr_assert_str_eq(name_at(0x120, 49), "old");
    cr_assert_str_eq(name_at(0x120, 55), "?");
    cr_assert_str_eq(name_at(0x120, 60), "new");
    cr_assert_str_eq(name_at(0xff, 30), "-");
    cr_assert_str_eq(name_at(0x160, 70), "-");
}

Test(jit_table, dump_has_exact_times_and_goes_before_a_map) {
    load("{}", (struct jit_symbol[]){{0x100, 8, 10, 10, "dumped", true}, {0x100, 4, 20, 30, "mapped"}, {0}}, NULL);
    cr_assert_str_eq(name_at(0x104, 9), "-");
    cr_assert_str_eq(name_at(0x104, 10), "dumped");
    cr_assert_str_eq(name_at(0x100, 40), "dumped");
}

Test(jit_table, nameless_or_unread_successor_ends_a_name) {
    const struct jit_symbol symbols[] = {
        {0x100, 8, 10, 10, "old"}, {0x100, 8, 20, 20, ""}, {0x200, 8, 10, 10, "other"}, {0}};
    load("{\"unread_since_ns\": 40}", symbols, NULL);
    cr_assert_str_eq(name_at(0x100, 19), "old");
    cr_assert_str_eq(name_at(0x100, 20), "?");
    cr_assert_str_eq(name_at(0x200, 39), "other");
    cr_assert_str_eq(name_at(0x200, 40), "-");
}

Test(jit_table, map_written_at_exit_does_not_name_code_that_was_replaced) {
    static const uint8_t old[JIT_PAGE_SIZE] = {1}, new[JIT_PAGE_SIZE] = {2};
    load("{}", (struct jit_symbol[]){{0x1000, 0x80, 90, 100, "last"}, {0}},
         (struct jit_code[]){
             {0x1000, .bytes = span_of(old, sizeof old)}, {0x1000, 50, 40, 1, span_of(new, sizeof new)}, {0}});
    cr_assert_str_eq(name_at(0x1000, 30), "?");
    cr_assert_str_eq(name_at(0x1000, 50), "last");
    cr_assert_str_eq(name_at(0x1040, 30), "last");
    cr_assert_eq(*jit_table_code(table, 0x1000, 49).at, 1);
    cr_assert_eq(*jit_table_code(table, 0x1000, 50).at, 2);
    cr_assert_null(jit_table_code(table, 0x2000, 50).at);
}

enum {
    SYMBOLS = 200,
    ADDRESSES = 2000,
    TIMES = 100 * SYMBOLS
};

Test(jit_table, random_history_never_gives_a_wrong_name) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    struct jit_symbol symbols[SYMBOLS + 1] = {0};
    int64_t true_ns[SYMBOLS];
    char names[SYMBOLS][8];
    for (int i = 0; i < SYMBOLS; i++) {
        g_snprintf(names[i], sizeof *names, "f%d", i);
        true_ns[i] = INT64_C(100) * (i + 1);
        symbols[i] =
            (struct jit_symbol){g_rand_int(random) % ADDRESSES, 1 + g_rand_int(random) % 100,
                                true_ns[i] - g_rand_int(random) % 40, true_ns[i] + g_rand_int(random) % 40, names[i]};
    }
    load("{}", symbols, NULL);
    unsigned held = 0, named = 0;
    for (int round = 0; round < 20000; round++) {
        uint64_t address = g_rand_int(random) % ADDRESSES;
        int64_t time_ns = g_rand_int(random) % TIMES;
        const char *truth = NULL, *name = name_at(address, time_ns);
        for (int i = 0; i < SYMBOLS && true_ns[i] <= time_ns; i++)
            truth = address - symbols[i].address < symbols[i].size ? names[i] : truth;
        cr_assert(!truth || *name == '?' || g_str_equal(name, truth), "%s, not %s", name, truth);
        held += truth != NULL;
        named += truth && *name != '?';
        struct jit_finding found = jit_table_find(table, address, time_ns);
        cr_assert(found.from_ns <= time_ns && time_ns < found.until_ns);
        cr_assert_str_eq(name_at(address, found.from_ns), name);
        cr_assert_str_eq(name_at(address, found.until_ns - 1), name);
    }
    cr_assert_gt(named, held * 95 / 100);
}

Test(jit_table, damaged_form_is_refused_or_harmless) {
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    auto_bytes struct bytes whole =
        encode("{}", (struct jit_symbol[]){{0x100, 8, 10, 20, "one"}, {0x104, 8, 30, 30, "two", true}, {0}},
               (struct jit_code[]){{0x100, 5, 4, 1, span_of("code", 4)}, {0}});
    for (int round = 0; round < 5000; round++) {
        size_t size = round % 2 ? whole.size : 1 + g_rand_int(random) % whole.size;
        struct bytes damaged = {g_memdup2(whole.data, size), size, size};
        damaged.data[g_rand_int(random) % size] = (uint8_t)g_rand_int(random);
        unload();
        if (!(table = jit_table_load(&damaged)))
            continue;
        struct span code = jit_table_code(table, 0x102, 25);
        cr_assert(strlen(name_at(0x104, 25)) < size && span_left(&code) < size);
    }
}
