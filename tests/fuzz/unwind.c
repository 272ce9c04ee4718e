/* A binary, as the daemon reads it: its symbols, and its unwind rows applied to a stack of its own bytes. */
#include "elf/go_binary.h"
#include "fuzz.h"
#include "symbols/elf_symbols.h"
#include "unwind/cfi.h"

enum {
    CODE_TRIED = 2048,
    STEP = 5
};

static void step_through(const struct elf_file *file, struct span stack) {
    struct cfi *cfi = cfi_new(file);
    for (unsigned i = 0; i < MIN(file->segments->len, 8); i++) {
        const struct elf_segment *segment = &g_array_index(file->segments, struct elf_segment, i);
        for (uint64_t at = 0; segment->executable && at < MIN(segment->file_size, CODE_TRIED); at += STEP) {
            struct thread_state state;
            thread_state_load(&state, stack, stack);
            cfi_step(cfi, (struct code_address){segment->address + at, at % 2}, &state);
            cfi_boundary_before(cfi, segment->address + at, &(uint64_t){0});
        }
    }
    cfi_free(cfi);
}

static void locate_in_go(const struct elf_file *file) {
    struct go_table table;
    g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(struct go_call));
    if (!go_binary_read_whole_table(file, &table))
        return;
    for (uint64_t at = 0; at < CODE_TRIED; at += STEP)
        go_table_calls(&table, table.text + at, calls);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(elf_file) file = elf_file_adopt(fuzz_file(data, size));
    if (!file)
        return 0;
    step_through(file, span_of(data, size));
    g_autoptr(symtab_builder) builder = symtab_builder_new();
    g_autoptr(json_object) facts = json_object_new_object();
    g_autoptr(symtab) symtab = NULL;
    auto_bytes struct bytes archived = {0};
    elf_symbols_add(file, builder);
    symtab_builder_finish(builder, file->segments, facts, &archived);
    symtab_load(&archived, &symtab);
    locate_in_go(file);
    return 0;
}
