#include "runtime/hotspot_code.h"

#include <xxhash.h>

#include "base/clock.h"
#include "base/lower_bound.h"
#include "runtime/hotspot_method.h"

/* A blob that was sampled this recently may have run again before it was replaced. */
#define IN_USE_NS NS_PER_S

/* One that was sampled this recently is checked ahead of its next sample, which saves a call of a helper thread. */
#define HOT_NS (300 * NS_PER_MS)

enum {
    PART_SIZE_MAX = 4 << 20,
    FREE_SEGMENT = 0xff,
    SEGMENT_HOPS_MAX = 1024,
    INLINE_DEPTH_MAX = 128,
    PROLOGUE_MAX = 192,
    SITE_BYTES = 128
};

static void site_free(void *pointer) {
    struct code_site *site = pointer;
    for (unsigned i = 0; i < 4; i++)
        g_free(site->places[i / 2][i % 2].numbers);
    g_free(site);
}

void code_blob_free(void *pointer) {
    struct code_blob *blob = pointer;
    g_free((void *)blob->code.at);
    g_free((void *)blob->pcs.at);
    g_free((void *)blob->scopes.at);
    g_free((void *)blob->metadata.at);
    g_clear_pointer(&blob->sites, g_hash_table_unref);
    g_clear_pointer(&blob->fields, g_hash_table_unref);
    g_free(blob);
}

static struct span copy_part(struct hotspot *vm, uint64_t from, uint64_t to) {
    void *bytes = process_memory_copy(&vm->target->memory, from, to - from, PART_SIZE_MAX);
    return span_of(bytes, bytes ? to - from : 0);
}

/* A CodeHeap counts its blobs and its free segments. */
uint64_t hotspot_code_version(struct hotspot *vm) {
    uint64_t hash = 0;
    for (const struct code_heap *heap = vm->heaps; heap < vm->heaps + CODE_HEAPS_MAX && heap->address; heap++) {
        struct span copy = copy_part(vm, heap->address, heap->address + jvm_value(vm, JVM_HEAP_SIZEOF));
        hash = XXH3_64bits_withSeed(copy.at, span_left(&copy), hash);
        g_free((void *)copy.at);
    }
    return hash;
}

static const struct code_heap *heap_of(const struct hotspot *vm, uint64_t address) {
    for (const struct code_heap *heap = vm->heaps; heap < vm->heaps + CODE_HEAPS_MAX; heap++)
        if (address >= heap->low && address < heap->high)
            return heap;
    return NULL;
}

bool hotspot_code_contains(const struct hotspot *vm, uint64_t address) {
    return heap_of(vm, address);
}

/* Each segment's byte in the map says how many segments to go back towards the start of its block. */
static uint64_t find_blob_address(struct hotspot *vm, uint64_t address) {
    const struct code_heap *heap = heap_of(vm, address);
    if (!heap)
        return 0;
    uint64_t segment = (address - heap->low) >> heap->segment_bits;
    for (unsigned hops = 0; hops < SEGMENT_HOPS_MAX; hops++) {
        uint8_t step = 0;
        if (!process_memory_read(&vm->target->memory, heap->segment_map + segment, &step, 1) || step == FREE_SEGMENT ||
            step > segment)
            return 0;
        uint64_t block = heap->low + (segment << heap->segment_bits);
        if (!step)
            return jvm_read(vm, block, JVM_BLOCK_USED) ? block + jvm_value(vm, JVM_BLOCK_SIZEOF) : 0;
        segment -= step;
    }
    return 0;
}

/* Freeing a blob leaves its header as it was, but marks its block as unused. This is one read, as it is made often. */
static uint64_t identity_of(struct hotspot *vm, const struct code_blob *blob) {
    uint64_t block_size = jvm_value(vm, JVM_BLOCK_SIZEOF), start = blob->address - block_size;
    struct span block = copy_part(vm, start, blob->address + MIN(jvm_value(vm, JVM_NMETHOD_SIZEOF), blob->size)),
                header = block;
    span_take(&header, block_size);
    uint64_t identity = jvm_field(vm, header, JVM_BLOB_NAME) + (jvm_field(vm, header, JVM_BLOB_SIZE) << 20) +
                        (blob->is_nmethod ? jvm_field(vm, header, JVM_NMETHOD_COMPILE_ID) << 40 : 0);
    bool is_used = jvm_field(vm, block, JVM_BLOCK_USED);
    g_free((void *)block.at);
    return is_used ? identity : 0;
}

static void check_blob(struct hotspot *vm, struct code_blob *blob) {
    if (blob->code_version == vm->code_version || blob->replaced_ns)
        return;
    bool is_same = identity_of(vm, blob) == blob->identity || vm->target->memory.is_gone;
    if (jvm_has_missed(vm))
        return;
    blob->code_version = vm->code_version;
    int64_t now_ns = clock_now_ns();
    blob->replaced_ns = is_same ? 0 : now_ns - blob->used_ns < IN_USE_NS ? now_ns : 1;
}

static struct code_blob *blob_at(const struct hotspot *vm, unsigned index) {
    return vm->blobs->pdata[index];
}

void hotspot_code_check(struct hotspot *vm, int64_t now_ns) {
    for (unsigned i = vm->blobs->len; i-- > 0;) {
        struct code_blob *blob = blob_at(vm, i);
        if (blob->replaced_ns)
            g_ptr_array_remove_index(vm->blobs, i);
        else if (now_ns - blob->used_ns < HOT_NS)
            check_blob(vm, blob);
    }
}

/* Up to JDK 22 the debug info is in the blob. JDK 23 moved the scopes out, and JDK 25 the metadata. */
static void read_debug_info(struct hotspot *vm, struct span header, struct code_blob *blob) {
    uint64_t immutable = jvm_field(vm, header, JVM_NMETHOD_IMMUTABLE_DATA),
             mutable = jvm_field(vm, header, JVM_BLOB_MUTABLE_DATA);
    uint64_t scopes = jvm_field(vm, header, JVM_NMETHOD_SCOPES_BEGIN), base = scopes ? blob->address : immutable;
    uint64_t pcs = base + jvm_field(vm, header, JVM_NMETHOD_PCS),
             pcs_end = base + jvm_field(vm, header, JVM_NMETHOD_PCS_END);
    uint64_t metadata = blob->address + jvm_field(vm, header, JVM_NMETHOD_METADATA);
    blob->pcs = copy_part(vm, pcs, pcs_end);
    blob->scopes = scopes ? copy_part(vm, scopes, pcs)
                          : copy_part(vm, pcs_end, immutable + jvm_field(vm, header, JVM_NMETHOD_IMMUTABLE_SIZE));
    if (hotspot_has(&vm->layout, JVM_BLOB_MUTABLE_DATA))
        blob->metadata = copy_part(vm, mutable + jvm_field(vm, header, JVM_BLOB_RELOCATION_SIZE),
                                   mutable + jvm_field(vm, header, JVM_BLOB_MUTABLE_SIZE));
    else if (scopes)
        blob->metadata = copy_part(vm, metadata, scopes);
    else
        blob->metadata =
            copy_part(vm, metadata + jvm_field(vm, header, JVM_BLOB_DATA_OFFSET), blob->address + blob->size);
}

static void read_nmethod(struct hotspot *vm, struct span header, struct code_blob *blob) {
    uint64_t relative_to = hotspot_has(&vm->layout, JVM_BLOB_CODE_BEGIN) ? 0 : blob->address;
    blob->code_start = relative_to + jvm_field(vm, header, relative_to ? JVM_BLOB_CODE_OFFSET : JVM_BLOB_CODE_BEGIN);
    blob->deopt_handlers[0] = relative_to + jvm_field(vm, header, JVM_NMETHOD_DEOPT);
    blob->deopt_handlers[1] = relative_to + jvm_field(vm, header, JVM_NMETHOD_DEOPT_HANDLE);
    blob->method = jvm_field(vm, header, JVM_NMETHOD_METHOD);
    blob->frame_complete = jvm_field(vm, header, JVM_BLOB_FRAME_COMPLETE);
    blob->osr_entry = jvm_field(vm, header, JVM_NMETHOD_OSR_ENTRY) - blob->code_start;
    blob->original_pc_offset = jvm_field(vm, header, JVM_NMETHOD_ORIGINAL_PC);
    blob->code =
        copy_part(vm, blob->code_start, blob->address + MIN(jvm_field(vm, header, JVM_BLOB_DATA_OFFSET), blob->size));
    blob->sites = g_hash_table_new_full(NULL, NULL, NULL, site_free);
    read_debug_info(vm, header, blob);
}

uint32_t hotspot_code_add_stub(struct hotspot *vm, const char *name) {
    g_autofree char *stub = g_strconcat("[stub] ", name, NULL);
    struct place_writer *places = vm->target->places;
    return place_writer_add(places, (struct jit_place){PLACE_STUB, .name = place_writer_intern(places, stub)});
}

/* The identity is read before and after, in case the JVM replaces the blob meanwhile. */
static struct code_blob *read_blob(struct hotspot *vm, uint64_t address) {
    struct code_blob *blob = g_new(struct code_blob, 1);
    char name[C_STRING_SIZE];
    process_memory_string(&vm->target->memory, jvm_read(vm, address, JVM_BLOB_NAME), name);
    *blob = (struct code_blob){address,
                               (uint32_t)jvm_read(vm, address, JVM_BLOB_SIZE),
                               .code_version = vm->code_version,
                               .read_ns = clock_now_ns(),
                               .frame_size =
                                   (uint64_t)CLAMP((int64_t)jvm_read(vm, address, JVM_BLOB_FRAME_SIZE), 0, UINT16_MAX) *
                                   sizeof(uint64_t),
                               .is_nmethod = g_str_has_suffix(name, "nmethod"),
                               .hides_callers = strstr(name, "continuation"),
                               .is_native_leaf = g_str_equal(name, "flush_icache_stub")};
    blob->identity = identity_of(vm, blob);
    if (blob->is_nmethod) {
        struct span header = copy_part(vm, address, address + jvm_value(vm, JVM_NMETHOD_SIZEOF));
        read_nmethod(vm, header, blob);
        blob->since_ns = jvm_certain_since_ns(vm);
        g_free((void *)header.at);
    } else if (*name) {
        blob->stub_place = hotspot_code_add_stub(vm, name);
    }
    if (!*name || !blob->identity || identity_of(vm, blob) != blob->identity || jvm_has_missed(vm))
        g_clear_pointer(&blob, code_blob_free);
    return blob;
}

/* The position after the last blob that starts at or before an address. */
static unsigned position_of(const struct hotspot *vm, uint64_t address) {
    return COUNT_LEADING(at, vm->blobs->len, blob_at(vm, at)->address <= address);
}

/* A blob that the new one overlaps has been freed. It may be in use by the caller, so it is only shrunk. */
static void insert_blob(struct hotspot *vm, struct code_blob *blob) {
    unsigned at = position_of(vm, blob->address), end = position_of(vm, blob->address + blob->size - 1);
    for (unsigned i = at - (at > 0); i < end; i++) {
        struct code_blob *old = blob_at(vm, i);
        if (old->address + old->size <= blob->address)
            continue;
        old->replaced_ns = 1;
        old->size = 0;
        old->address = MIN(old->address, blob->address);
    }
    g_ptr_array_insert(vm->blobs, (int)end, blob);
    vm->cached_bytes += sizeof *blob + span_left(&blob->code) + span_left(&blob->pcs) + span_left(&blob->scopes) +
                        span_left(&blob->metadata);
}

struct code_blob *hotspot_code_find(struct hotspot *vm, uint64_t address, int64_t time_ns) {
    unsigned at = position_of(vm, address);
    struct code_blob *blob =
        at && address - blob_at(vm, at - 1)->address < blob_at(vm, at - 1)->size ? blob_at(vm, at - 1) : NULL;
    if (blob)
        check_blob(vm, blob);
    if (blob && time_ns < blob->replaced_ns)
        return NULL;
    if (!blob || blob->replaced_ns) {
        uint64_t start = find_blob_address(vm, address);
        blob = start ? read_blob(vm, start) : NULL;
        if (blob && address - blob->address >= blob->size)
            g_clear_pointer(&blob, code_blob_free);
        if (blob)
            insert_blob(vm, blob);
    }
    if (blob)
        blob->used_ns = time_ns;
    return blob;
}

static bool has_bytes(const struct code_blob *blob, uint64_t offset, const char *bytes) {
    return offset < span_left(&blob->code) && strlen(bytes) <= span_left(&blob->code) - offset &&
           memcmp(blob->code.at + offset, bytes, strlen(bytes)) == 0;
}

static bool is_at_return_poll(const struct code_blob *blob, uint64_t offset) {
    return has_bytes(blob, offset, "\x49\x3b\xa7") || has_bytes(blob, offset, "\x49\x3b\x67");
}

/* A prologue is "push rbp; sub rsp", or only the latter, after checks that leave the stack alone. An epilogue is "add
 * rsp; pop rbp; cmp rsp, [r15 + POLL]; ja SLOW; ret". */
static enum frame_shape shape_at(const struct code_blob *blob, uint64_t offset) {
    uint64_t entry = offset - blob->osr_entry < PROLOGUE_MAX ? blob->osr_entry : 0;
    if (entry || (offset < blob->frame_complete && offset < PROLOGUE_MAX)) {
        for (uint64_t at = entry; at < offset; at++)
            if (has_bytes(blob, at, "\x48\x83\xec") || has_bytes(blob, at, "\x48\x81\xec"))
                return SHAPE_COMPLETE;
        bool has_pushed = has_bytes(blob, offset - 1, "\x55\x48") || has_bytes(blob, offset - 4, "\x55\x48\x8b\xec");
        return has_pushed ? SHAPE_SAVED_FRAME_POINTER : SHAPE_RETURN_ADDRESS;
    }
    if (has_bytes(blob, offset, "\x5d"))
        return SHAPE_SAVED_FRAME_POINTER;
    bool has_popped = is_at_return_poll(blob, offset) || has_bytes(blob, offset, "\xc3") ||
                      (has_bytes(blob, offset, "\x0f\x87") && has_bytes(blob, offset + 6, "\xc3"));
    return has_popped ? SHAPE_RETURN_ADDRESS : SHAPE_COMPLETE;
}

static unsigned pc_count(const struct hotspot *vm, const struct code_blob *blob) {
    return (unsigned)(span_left(&blob->pcs) / jvm_value(vm, JVM_PC_SIZEOF));
}

static int32_t pc_field(const struct hotspot *vm, const struct code_blob *blob, unsigned index,
                        enum hotspot_item field) {
    struct span entry = blob->pcs;
    span_take(&entry, index * jvm_value(vm, JVM_PC_SIZEOF));
    return (int32_t)jvm_field(vm, entry, field);
}

/* A PcDesc describes the code that ends at its offset. */
static unsigned pc_for(const struct hotspot *vm, const struct code_blob *blob, uint64_t offset) {
    return COUNT_LEADING(at, pc_count(vm, blob), pc_field(vm, blob, at, JVM_PC_OFFSET) < (int64_t)offset);
}

struct code_site *hotspot_code_site(struct hotspot *vm, struct code_blob *blob, uint64_t address) {
    uint64_t offset = address - blob->code_start;
    if (offset >= span_left(&blob->code))
        return NULL;
    struct code_site *site = g_hash_table_lookup(blob->sites, GSIZE_TO_POINTER(offset));
    if (site)
        return site;
    /* Calls are direct, or through %r10 or %rax. A thread that stops at a safepoint has made no call. */
    bool follows_call = has_bytes(blob, offset - 5, "\xe8") || has_bytes(blob, offset - 3, "\x41\xff\xd2") ||
                        has_bytes(blob, offset - 2, "\xff\xd0");
    bool is_described = pc_field(vm, blob, pc_for(vm, blob, offset), JVM_PC_OFFSET) == (int64_t)offset && offset;
    site = g_new(struct code_site, 1);
    *site = (struct code_site){shape_at(blob, offset), follows_call || is_described || is_at_return_poll(blob, offset)};
    g_hash_table_insert(blob->sites, GSIZE_TO_POINTER(offset), site);
    vm->cached_bytes += SITE_BYTES;
    return site;
}

/* A scope is its caller's scope, its method's position in the metadata from 1, and its bytecode's index plus 1. Returns
 * how many places there are; 0 if the scopes do not end in the compiled method. */
static unsigned read_scopes(struct hotspot *vm, const struct code_blob *blob, uint32_t scope,
                            struct jit_place *ret_places) {
    uint64_t address = 0;
    unsigned count = 0;
    while (scope && count < INLINE_DEPTH_MAX) {
        struct span stream = blob->scopes;
        span_take(&stream, scope);
        scope = hotspot_take_number(&stream, vm->avoids_zero);
        address = span_number_at(blob->metadata,
                                 (hotspot_take_number(&stream, vm->avoids_zero) - UINT64_C(1)) * sizeof address,
                                 sizeof address);
        uint32_t index = hotspot_take_number(&stream, vm->avoids_zero) - 1;
        const struct java_method *method = stream.failed ? NULL : hotspot_method_at(vm, address);
        ret_places[count] = method ? java_method_place(method, index) : (struct jit_place){0};
        ret_places[count++].is_inlined = scope;
    }
    return address == blob->method ? count : 0;
}

static struct site_places find_places(struct hotspot *vm, struct code_blob *blob, uint64_t offset,
                                      const struct code_site *site, bool is_call, bool keeps_site) {
    struct jit_place places[INLINE_DEPTH_MAX];
    unsigned index = pc_for(vm, blob, offset + !is_call);
    uint32_t size = (uint32_t)span_left(&blob->code);
    struct compiled_site range = {blob->code_start, blob->read_ns,    size,
                                  (uint32_t)offset, (uint32_t)offset, (uint32_t)offset};
    unsigned count = site->shape == SHAPE_COMPLETE
                         ? read_scopes(vm, blob, (uint32_t)pc_field(vm, blob, index, JVM_PC_SCOPE), places)
                         : 0;
    if (count) {
        range.from = index ? (uint32_t)pc_field(vm, blob, index - 1, JVM_PC_OFFSET) : 0;
        range.to = (uint32_t)pc_field(vm, blob, index, JVM_PC_OFFSET) - 1;
    } else {
        const struct java_method *method = hotspot_method_at(vm, blob->method);
        places[count++] = (struct jit_place){PLACE_JAVA, .name = method ? method->name : NULL};
    }
    if (jvm_has_missed(vm))
        return (struct site_places){0};
    struct site_places found = {g_new(uint32_t, count), count};
    for (unsigned i = 0; i < count; i++) {
        places[i].site = keeps_site ? range : (struct compiled_site){0};
        found.numbers[i] = place_writer_add(vm->target->places, places[i]);
    }
    if (keeps_site && !blob->has_kept_code)
        place_writer_add_code(vm->target->places, range, blob->code);
    blob->has_kept_code |= keeps_site;
    return found;
}

bool hotspot_code_add_frames(struct hotspot *vm, struct code_blob *blob, uint64_t address, bool is_call,
                             bool keeps_site, struct runtime_result *result) {
    struct code_site *site = hotspot_code_site(vm, blob, address);
    if (!site)
        return runtime_result_add(result, blob->stub_place);
    struct site_places *places = &site->places[keeps_site][is_call];
    if (!places->numbers)
        *places = find_places(vm, blob, address - blob->code_start, site, is_call, keeps_site);
    bool fits = true;
    for (unsigned i = 0; i < places->count; i++)
        fits = runtime_result_add(result, places->numbers[i]);
    return fits;
}
