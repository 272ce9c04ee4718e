#include "track/address_space.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/lower_bound.h"
#include "base/offload.h"
#include "base/text.h"
#include "format/dictionary_entry.h"
#include "track/jit_watcher.h"
#include "track/procfs.h"

#define DELETED " (deleted)"
#define MAP_FILES_WAIT_NS (100 * NS_PER_MS)

/* Above the kernel's default limit on live mappings. A binary's variables lie within a few mappings of its code. */
enum {
    MAPPINGS_MAX = 100000,
    SEGMENTS_AFTER_CODE = 4
};

static void mapping_clear(void *pointer) {
    struct mapping *mapping = pointer;
    if (mapping->binary) {
        HOLD_CODE_LOCK;
        mapping->binary->users--;
    }
    entry_free(ENTRY_MODULE, (struct entry *)mapping->module);
    entry_free(ENTRY_REGION, (struct entry *)mapping->region);
    g_free((char *)mapping->file.path);
}

static void mapping_release(void *mapping) {
    g_rc_box_release_full(mapping, mapping_clear);
}

static struct mapping *mapping_at(const struct address_space *space, unsigned index) {
    return space->mappings->pdata[index];
}

struct address_space *address_space_new(const struct address_space *parent) {
    struct address_space *space = g_new(struct address_space, 1);
    *space = (struct address_space){g_ptr_array_new_full(parent ? parent->mappings->len : 0, mapping_release),
                                    g_rc_box_alloc0(sizeof *space->jit), 1};
    for (unsigned i = 0; parent && i < parent->mappings->len; i++)
        g_ptr_array_add(space->mappings, g_rc_box_acquire(mapping_at(parent, i)));
    return space;
}

struct address_space *address_space_acquire(struct address_space *space) {
    space->references++;
    return space;
}

static void release_jit(void *jit) {
    jit_watcher_release(*(struct jit * _Atomic *)jit);
}

void address_space_free(struct address_space *space) {
    if (!space || --space->references)
        return;
    g_ptr_array_unref(space->mappings);
    g_rc_box_release_full((void *)space->jit, release_jit);
    g_free(space);
}

static void replace_version(struct address_space **space, struct address_space *next) {
    g_rc_box_release((void *)next->jit);
    next->jit = g_rc_box_acquire((*space)->jit);
    address_space_free(*space);
    *space = next;
}

struct address_space *address_space_unshare(struct address_space **space) {
    if ((*space)->references > 1)
        replace_version(space, address_space_new(*space));
    return *space;
}

/* The index of the first mapping that ends after `address`. */
static unsigned first_after(const struct address_space *space, uint64_t address) {
    return COUNT_LEADING(at, space->mappings->len, mapping_at(space, at)->end <= address);
}

static void add_mapping(void *space, const struct perf_mapping *mapping, int64_t time_ns) {
    address_space_map(space, mapping, time_ns);
}

struct address_space *address_space_read(uint32_t tid) {
    struct address_space *space = address_space_new(NULL);
    procfs_each_mapping(tid, add_mapping, space);
    return space;
}

struct mapping *address_space_find(const struct address_space *space, uint64_t address) {
    unsigned at = first_after(space, address);
    return at < space->mappings->len && mapping_at(space, at)->start <= address ? mapping_at(space, at) : NULL;
}

static struct mapping *mapping_part(const struct mapping *whole, uint64_t start, uint64_t end) {
    HOLD_CODE_LOCK;
    struct mapping *part = g_rc_box_new(struct mapping);
    *part = (struct mapping){start,
                             end,
                             whole->file_offset + start - whole->start,
                             whole->executable,
                             whole->writable,
                             whole->shared,
                             whole->file,
                             .searched = whole->searched,
                             .checked_moved_code = whole->checked_moved_code,
                             .binary = whole->binary};
    part->file.path = g_strdup(whole->file.path);
    if (part->binary)
        part->binary->users++;
    return part;
}

/* Empties a range, and returns the index at which a mapping of it belongs. */
static unsigned unmap(struct address_space *space, uint64_t start, uint64_t end) {
    unsigned first = first_after(space, start), last = first;
    while (last < space->mappings->len && mapping_at(space, last)->start < end)
        last++;
    if (first == last)
        return first;
    const struct mapping *low = mapping_at(space, first), *high = mapping_at(space, last - 1);
    struct mapping *below = low->start < start ? mapping_part(low, low->start, start) : NULL;
    struct mapping *above = high->end > end ? mapping_part(high, end, high->end) : NULL;
    g_ptr_array_remove_range(space->mappings, first, last - first);
    if (above)
        g_ptr_array_insert(space->mappings, (int)first, above);
    if (below)
        g_ptr_array_insert(space->mappings, (int)first++, below);
    return first;
}

void address_space_refresh(struct address_space **space, struct address_space *fresh, int64_t since_ns) {
    for (unsigned i = 0; i < (*space)->mappings->len; i++) {
        struct mapping *mapping = mapping_at(*space, i);
        if (mapping->file.time_ns >= since_ns)
            g_ptr_array_insert(fresh->mappings, (int)unmap(fresh, mapping->start, mapping->end),
                               g_rc_box_acquire(mapping));
    }
    replace_version(space, fresh);
}

struct mapped_file mapped_file_from(const struct perf_mapping *mapped, int64_t time_ns) {
    size_t length = strlen(mapped->path) - (g_str_has_suffix(mapped->path, DELETED) ? strlen(DELETED) : 0);
    bool nameless = length == 0 || g_str_equal(mapped->path, "//anon");
    return (struct mapped_file){
        .device = mapped->device,
        .inode = mapped->inode,
        .generation = mapped->generation,
        .path = nameless ? g_strdup("[anon]") : g_strndup(mapped->path, length),
        .start = mapped->start,
        .end = mapped->start + mapped->size,
        .time_ns = time_ns,
    };
}

struct mapping *address_space_map(struct address_space *space, const struct perf_mapping *mapped, int64_t time_ns) {
    if (mapped->start + mapped->size <= mapped->start)
        return NULL;
    unsigned at = unmap(space, mapped->start, mapped->start + mapped->size);
    if (!(mapped->protection & (PROT_EXEC | PROT_WRITE) || mapped->flags & MAP_SHARED) ||
        space->mappings->len >= (mapped->protection & PROT_EXEC ? 2 * MAPPINGS_MAX : MAPPINGS_MAX))
        return NULL;
    struct mapping *mapping = g_rc_box_new(struct mapping);
    *mapping = (struct mapping){
        .start = mapped->start,
        .end = mapped->start + mapped->size,
        .file_offset = mapped->inode ? mapped->file_offset : 0,
        .executable = mapped->protection & PROT_EXEC,
        .writable = mapped->protection & PROT_WRITE,
        .shared = mapped->flags & MAP_SHARED,
        .file = mapped_file_from(mapped, time_ns),
    };
    g_ptr_array_insert(space->mappings, (int)at, mapping);
    return mapping;
}

struct binary *mapping_binary(struct mapping *mapping, struct binary_table *binaries, const struct task_info *task) {
    HOLD_CODE_LOCK;
    if (mapping->searched)
        return mapping->binary;
    mapping->searched = true;
    mapping->file.tid = task->tid;
    mapping->file.parent_pid = task->ppid;
    if (mapping->file.inode)
        mapping->binary = binary_table_open(binaries, &mapping->file);
    else if (g_str_equal(mapping->file.path, "[vdso]") && mapping->start > UINT32_MAX)
        mapping->binary = binary_table_vdso(binaries);
    if (mapping->binary)
        mapping->binary->users++;
    return mapping->binary;
}

static bool mapping_is_jit(const struct mapping *mapping) {
    static const char *const anonymous[] = {"[anon", "[heap]", "/memfd:", "/dev/zero", "/SYSV", "/anon_hugepage", NULL};
    return !(mapping->binary && mapping->binary->elf) && text_has_any_prefix(mapping->file.path, anonymous);
}

static void read_link(void *link) {
    g_autofree char *name = *(char **)link;
    *(char **)link = g_file_read_link(name, NULL);
}

static void link_free(void *link) {
    g_free(*(char **)link);
    g_free(link);
}

/* perf reports no munmap, so JIT code may have replaced a dlclosed library. The main program is never unloaded. */
static bool is_still_loaded(const struct mapping *data, const struct elf_file *file, uint32_t tid) {
    GElf_Shdr header;
    if (file->header.e_type == ET_EXEC || elf_file_section(file, ".interp", &header))
        return true;
    char **link = g_new(char *, 1);
    *link = g_strdup_printf("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, tid, data->start, data->end);
    struct offload *call = offload_start(read_link, link_free, link);
    bool is_loaded = offload_wait(call, MAP_FILES_WAIT_NS) && *link && g_str_has_prefix(*link, data->file.path);
    offload_release(call);
    return is_loaded;
}

/* If `code` overlaps a text segment of the binary that `data` maps, gives the file offset of the start of `code`. */
static bool find_code_offset(const struct mapping *code, const struct mapping *data, const GArray *segments,
                             uint64_t *ret_offset) {
    const struct elf_segment *all = (const void *)segments->data, *own = NULL;
    for (const struct elf_segment *segment = all; segment < all + segments->len; segment++)
        if (!segment->executable && (segment->offset & -(uint64_t)getpagesize()) <= data->file_offset &&
            data->file_offset < segment->offset + segment->file_size)
            own = segment;
    for (const struct elf_segment *text = all; own && text < all + segments->len; text++) {
        uint64_t start = data->start - data->file_offset + own->offset - own->address + text->address;
        if (!text->executable || start >= code->end || start + text->file_size <= code->start)
            continue;
        *ret_offset = code->start - start + text->offset;
        return true;
    }
    return false;
}

/* The binary's variables stay mapped from its file, just above the code or, after BOLT, just below. */
static void find_moved_code(const struct address_space *space, struct mapping *mapping, struct binary_table *binaries,
                            const struct task_info *task) {
    mapping->checked_moved_code = true;
    unsigned at = first_after(space, mapping->start), end = MIN(at + 1 + SEGMENTS_AFTER_CODE, space->mappings->len);
    for (unsigned i = at - MIN(at, SEGMENTS_AFTER_CODE); i < end && !(mapping->binary && mapping->binary->elf); i++) {
        struct mapping *data = mapping_at(space, i);
        if (!data->writable || data->shared || !data->file.inode || mapping_is_jit(data))
            continue;
        struct mapped_file file = data->file;
        file.tid = task->tid;
        file.parent_pid = task->ppid;
        struct binary *binary = binary_table_open(binaries, &file);
        uint64_t offset = 0;
        if (!binary || !binary_identify(binary) || !binary->elf ||
            !find_code_offset(mapping, data, binary->elf->segments, &offset) ||
            !is_still_loaded(data, binary->elf, task->tid))
            continue;
        if (mapping->binary)
            mapping->binary->users--;
        mapping->binary = binary;
        mapping->file_offset = offset;
        binary->users++;
    }
}

static const struct module *module_without_binary(struct mapping *mapping) {
    if (!mapping->module) {
        struct module module = {.kind = MODULE_FILE, .path = (char *)mapping->file.path};
        entry_hash(ENTRY_MODULE, &module.entry);
        mapping->module = (struct module *)entry_copy(ENTRY_MODULE, &module.entry);
    }
    return mapping->module;
}

struct mapped_code address_space_resolve_code(const struct address_space *space, struct mapping *mapping,
                                              struct binary_table *binaries, const struct task_info *task,
                                              bool is_live) {
    HOLD_CODE_LOCK;
    if (mapping->has_code)
        return mapping->code;
    if (mapping_binary(mapping, binaries, task) && !binary_identify(mapping->binary))
        return (struct mapped_code){NULL, module_without_binary(mapping), mapping->start - mapping->file_offset};
    if (is_live && !mapping->checked_moved_code)
        find_moved_code(space, mapping, binaries, task);
    mapping->code = (struct mapped_code){
        mapping->binary, mapping->binary ? &mapping->binary->module : module_without_binary(mapping),
        mapping->start - mapping->file_offset, mapping_is_jit(mapping), runtime_kind_of(mapping->file.path)};
    mapping->has_code = true;
    return mapping->code;
}

/* Whether `data` starts within the segments of the binary that `code` maps, and if so at what bias. */
static bool holds_variables_of(const struct mapping *data, const struct mapping *code, uint64_t *ret_bias) {
    const GArray *segments = code->binary->elf->segments;
    for (unsigned i = 0; i < segments->len; i++) {
        const struct elf_segment *text = &g_array_index(segments, struct elf_segment, i);
        const struct elf_segment *last = &g_array_index(segments, struct elf_segment, segments->len - 1);
        if (!text->executable || text->offset + text->file_size <= code->file_offset)
            continue;
        *ret_bias = code->start - code->file_offset + text->offset - text->address;
        return data->start - *ret_bias < last->address + last->memory_size;
    }
    return false;
}

/* .bss is anonymous memory, so the owner of a data mapping is found by looking for the code just below it. Returns
 * false if that binary is still being read. */
static bool find_owner(const struct address_space *space, const struct mapping *data, struct binary_table *binaries,
                       const struct task_info *task, struct region *region) {
    unsigned at = first_after(space, data->start);
    for (unsigned back = 1; back <= MIN(at, SEGMENTS_AFTER_CODE); back++) {
        struct mapping *code = mapping_at(space, at - back);
        if (!code->executable || !mapping_binary(code, binaries, task))
            continue;
        if (!binary_identify(code->binary))
            return false;
        uint64_t bias = 0;
        if (code->binary->elf && holds_variables_of(data, code, &bias)) {
            region->object = code->binary->module.object;
            region->bias = bias;
        }
        break;
    }
    return true;
}

const struct region *address_space_region(const struct address_space *space, struct mapping *mapping,
                                          struct binary_table *binaries, const struct task_info *task) {
    if (G_LIKELY(mapping->region))
        return mapping->region;
    HOLD_CODE_LOCK;
    if (mapping->region)
        return mapping->region;
    const struct mapped_file *file = &mapping->file;
    g_autofree char *identity = g_strdup_printf("%" PRIx64 ":%" PRIu64, file->device, file->inode);
    struct region region = {.name = (char *)file->path,
                            .start = mapping->start,
                            .shared_file = mapping->shared ? identity : NULL,
                            .file_offset = mapping->file_offset};
    if (!mapping->shared && !find_owner(space, mapping, binaries, task, &region))
        return NULL;
    entry_hash(ENTRY_REGION, &region.entry);
    mapping->region = (struct region *)entry_copy(ENTRY_REGION, &region.entry);
    return mapping->region;
}
