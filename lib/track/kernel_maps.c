#include "track/kernel_maps.h"

#include "format/dictionary_entry.h"
#include "symbols/kallsyms.h"

struct program {
    struct module module;
    uint64_t start, size;
};

struct kernel_maps {
    struct module kernel;
    GTree *programs; /* by start */
    uint64_t lowest_program;
};

static int compare_starts(const void *a, const void *b, void *context) {
    (void)context;
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void program_free(void *program) {
    entry_free(ENTRY_MODULE, program);
}

struct kernel_maps *kernel_maps_new(void) {
    struct kernel_maps *code = g_new(struct kernel_maps, 1);
    *code = (struct kernel_maps){.kernel = {.kind = MODULE_KERNEL, .path = g_strdup("[kernel]")},
                                 .programs = g_tree_new_full(compare_starts, NULL, NULL, program_free),
                                 .lowest_program = UINT64_MAX};
    kernel_maps_refresh(code);
    return code;
}

void kernel_maps_free(struct kernel_maps *code) {
    if (!code)
        return;
    entry_clear(ENTRY_MODULE, &code->kernel.entry);
    g_tree_unref(code->programs);
    g_free(code);
}

void kernel_maps_refresh(struct kernel_maps *code) {
    g_free(code->kernel.object);
    code->kernel.object = kallsyms_key();
    entry_hash(ENTRY_MODULE, &code->kernel.entry);
}

const char *kernel_maps_key(const struct kernel_maps *code) {
    return code->kernel.object;
}

void kernel_maps_disown(struct kernel_maps *code) {
    g_clear_pointer(&code->kernel.object, g_free);
    entry_hash(ENTRY_MODULE, &code->kernel.entry);
}

static void add_program(struct kernel_maps *code, const char *path, const char *symbol, uint64_t start, uint64_t size) {
    struct program *program = g_new(struct program, 1);
    *program = (struct program){
        .module = {.kind = MODULE_KERNEL, .path = g_strdup(path), .symbol = g_strdup(symbol)},
        .start = start,
        .size = size,
    };
    entry_hash(ENTRY_MODULE, &program->module.entry);
    g_tree_replace(code->programs, &program->start, program);
    code->lowest_program = MIN(code->lowest_program, program->start);
}

void kernel_maps_add_module(struct kernel_maps *code, const struct perf_mapping *mapping) {
    add_program(code, mapping->path, NULL, mapping->start, mapping->size);
}

void kernel_maps_apply(struct kernel_maps *code, const struct perf_record *record) {
    if (record->ksymbol.removed)
        g_tree_remove(code->programs, &record->ksymbol.address);
    else
        add_program(code, "[bpf]", record->ksymbol.name, record->ksymbol.address, record->ksymbol.size);
}

static int locate_in_program(const void *start, const void *address) {
    const struct program *program = (const void *)((const char *)start - offsetof(struct program, start));
    uint64_t wanted = *(const uint64_t *)address;
    return wanted < program->start ? -1 : wanted - program->start >= program->size;
}

struct frame kernel_maps_frame(const struct kernel_maps *code, uint64_t address) {
    const struct program *program =
        address >= code->lowest_program ? g_tree_search(code->programs, locate_in_program, &address) : NULL;
    return program ? (struct frame){&program->module, address - (program->module.symbol ? program->start : 0)}
                   : (struct frame){&code->kernel, address};
}
