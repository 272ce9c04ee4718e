#include "track/kernel_maps.h"

#include "base/order.h"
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

static int compare_starts(const void *a, const void *b, G_GNUC_UNUSED void *context) {
    return ORDER_OF(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void program_free(void *program) {
    entry_free(ENTRY_MODULE, program);
}

struct kernel_maps *kernel_maps_new(void) {
    struct kernel_maps *maps = g_new(struct kernel_maps, 1);
    *maps = (struct kernel_maps){.kernel = {.kind = MODULE_KERNEL, .path = g_strdup("[kernel]")},
                                 .programs = g_tree_new_full(compare_starts, NULL, NULL, program_free),
                                 .lowest_program = UINT64_MAX};
    kernel_maps_refresh(maps);
    return maps;
}

void kernel_maps_free(struct kernel_maps *maps) {
    if (!maps)
        return;
    entry_clear(ENTRY_MODULE, &maps->kernel.entry);
    g_tree_unref(maps->programs);
    g_free(maps);
}

void kernel_maps_refresh(struct kernel_maps *maps) {
    g_free(maps->kernel.object);
    maps->kernel.object = kallsyms_key();
    entry_hash(ENTRY_MODULE, &maps->kernel.entry);
}

const char *kernel_maps_key(const struct kernel_maps *maps) {
    return maps->kernel.object;
}

void kernel_maps_disown(struct kernel_maps *maps) {
    g_clear_pointer(&maps->kernel.object, g_free);
    entry_hash(ENTRY_MODULE, &maps->kernel.entry);
}

static void add_program(struct kernel_maps *maps, const char *path, const char *symbol, uint64_t start, uint64_t size) {
    struct program *program = g_new(struct program, 1);
    *program = (struct program){
        .module = {.kind = MODULE_KERNEL, .path = g_strdup(path), .symbol = g_strdup(symbol)},
        .start = start,
        .size = size,
    };
    entry_hash(ENTRY_MODULE, &program->module.entry);
    g_tree_replace(maps->programs, &program->start, program);
    maps->lowest_program = MIN(maps->lowest_program, program->start);
}

void kernel_maps_add_module(struct kernel_maps *maps, const struct perf_mapping *mapping) {
    add_program(maps, mapping->path, NULL, mapping->start, mapping->size);
}

void kernel_maps_apply(struct kernel_maps *maps, const struct perf_record *record) {
    if (record->ksymbol.removed)
        g_tree_remove(maps->programs, &record->ksymbol.address);
    else
        add_program(maps, "[bpf]", record->ksymbol.name, record->ksymbol.address, record->ksymbol.size);
}

static int locate_in_program(const void *start, const void *address) {
    const struct program *program = (const void *)((const char *)start - offsetof(struct program, start));
    uint64_t wanted = *(const uint64_t *)address;
    return wanted < program->start ? -1 : wanted - program->start >= program->size;
}

struct frame kernel_maps_frame(const struct kernel_maps *maps, uint64_t address) {
    const struct program *program =
        address >= maps->lowest_program ? g_tree_search(maps->programs, locate_in_program, &address) : NULL;
    return program ? (struct frame){&program->module, address - (program->module.symbol ? program->start : 0)}
                   : (struct frame){&maps->kernel, address};
}
