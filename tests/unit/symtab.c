/* Symbol tables and demangling. */
#include "symbols/symtab.h"
#include "fixture.h"

#define KERNEL UINT64_C(0xffffffff81000000)

static void build(struct bytes *out) {
    const struct {
        struct symbol symbol;
        int rank;
        uint64_t limit;
    } all[] = {
        {{KERNEL, 0x10, "kernel"}},
        {{0x100, 0x10, "first"}},
        {{0x108, 0, "label"}, 0, 0x1000},
        {{0x200, 0x10, "__libc_malloc"}},
        {{0x200, 0x10, "malloc"}},
        {{0x300, 0x10, "local"}, 0},
        {{0x300, 0x10, "_global"}, 1},
        {{0x400, 0x100, "outer"}},
        {{0x410, 0x10, "inner"}},
        {{0x600, 0, "assembly"}, 0, 0x1000},
        {{0x700, 0, "last_in_section"}, 0, 0x720},
        {{0x800, 8, "counter", SYMBOL_VARIABLE}},
    };
    g_autoptr(symtab_builder) builder = symtab_builder_new();
    g_autoptr(json_object) facts = json_tokener_parse("{\"stripped\": true}");
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        symtab_builder_add(builder, all[i].symbol, all[i].rank, all[i].limit);
    symtab_builder_finish(builder, NULL, facts, out);
}

static bool is_named(uint64_t address, enum symbol_kind kind, const char *expected) {
    struct bytes archived = {0};
    g_autoptr(symtab) symtab = NULL;
    build(&archived);
    cr_assert(symtab_load(&archived, &symtab) == 0 && doc_bool(symtab->facts, "stripped"));
    const struct symbol *symbol = symtab_find(symtab, address, kind);
    return g_strcmp0(symbol ? symbol->name : NULL, expected) == 0;
}

Test(symtab, never_gives_the_name_of_a_neighbour) {
    cr_assert(is_named(0xff, SYMBOL_FUNCTION, NULL));
    cr_assert(is_named(0x100, SYMBOL_FUNCTION, "first"));
    cr_assert(is_named(0x10f, SYMBOL_FUNCTION, "first"));
    cr_assert(is_named(0x110, SYMBOL_FUNCTION, NULL));
    cr_assert(is_named(KERNEL + 0xf, SYMBOL_FUNCTION, "kernel"));
    cr_assert(is_named(UINT64_MAX, SYMBOL_FUNCTION, NULL));
    cr_assert(is_named(0x807, SYMBOL_VARIABLE, "counter"));
    cr_assert(is_named(0x807, SYMBOL_FUNCTION, NULL));
}

Test(symtab, aliases_and_nesting) {
    cr_assert(is_named(0x200, SYMBOL_FUNCTION, "malloc"));
    cr_assert(is_named(0x300, SYMBOL_FUNCTION, "_global"));
    cr_assert(is_named(0x41f, SYMBOL_FUNCTION, "inner"));
    cr_assert(is_named(0x420, SYMBOL_FUNCTION, "outer"));
}

Test(symtab, a_symbol_without_size_ends_at_the_next_or_at_its_limit) {
    cr_assert(is_named(0x6ff, SYMBOL_FUNCTION, "assembly"));
    cr_assert(is_named(0x71f, SYMBOL_FUNCTION, "last_in_section"));
    cr_assert(is_named(0x720, SYMBOL_FUNCTION, NULL));
}

Test(symtab, a_cut_anywhere_is_refused) {
    auto_bytes struct bytes whole = {0};
    build(&whole);
    for (size_t size = 0; size < whole.size; size++) {
        struct bytes cut = {g_memdup2(whole.data, size), size, size};
        g_autoptr(symtab) symtab = NULL;
        cr_assert_eq(symtab_load(&cut, &symtab), -EBADMSG, "cut to %zu", size);
    }
}

Test(symtab, demangling) {
    assert_text(symbol_demangle("_ZN6engine5Queue4pushEi"), "engine::Queue::push");
    assert_text(symbol_demangle("_ZN3BoxIiE3getEv"), "Box<int>::get");
    assert_text(symbol_demangle("_Znwm@plt"), "operator new@plt");
    assert_text(symbol_demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
    assert_text(symbol_demangle("_RNvNtCs1234_7mycrate3foo3bar"), "mycrate::foo::bar");
    /* From clang 18 on. */
    const char *constrained = "_ZN3BoxIiE3putITkSt8integraliEEvT_", *pack = "_Z4takeITpTnmJLm0EEEvSt6vectorIiSaIiEE";
    assert_text(symbol_demangle(constrained), "Box<int>::put<...>");
    assert_text(symbol_demangle_fully(constrained), "Box<int>::put<...>");
    assert_text(symbol_demangle(pack), "take<...>");
    assert_text(symbol_demangle("main"), "main");
    assert_text(symbol_demangle("_ZN3cut"), "_ZN3cut");
    assert_text(symbol_demangle("_Runtime"), "_Runtime");
}
