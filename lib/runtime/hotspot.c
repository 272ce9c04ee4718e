/* The runtime class of HotSpot: attaches to a JVM, and keeps what has been read of it up to date. */
#include <errno.h>

#include "base/clock.h"
#include "base/units.h"
#include "runtime/hotspot_code.h"
#include "runtime/hotspot_counters.h"
#include "runtime/hotspot_object.h"
#include "runtime/hotspot_unwind.h"

#define CACHED_BYTES_MAX (32 * MIB)
#define COUNTERS_SIZE_MAX (2 * MIB)

/* The tables do not describe the encodings and the frames, so other versions are left to perf maps. */
enum {
    OLDEST_VERSION = 17,
    NEWEST_VERSION = 25,
    ZEROLESS_VERSION = 20
};

static void detach(void *pointer) {
    struct hotspot *vm = pointer;
    g_hash_table_unref(vm->methods);
    g_ptr_array_unref(vm->blobs);
    hotspot_counters_free(vm->counters);
    g_free(vm);
}

static void read_code_heaps(struct hotspot *vm) {
    uint64_t list = jvm_read(vm, 0, JVM_CODE_HEAPS), data = jvm_read(vm, list, JVM_LIST_DATA);
    for (uint64_t i = 0, count = MIN(jvm_read(vm, list, JVM_LIST_LENGTH), CODE_HEAPS_MAX); i < count; i++) {
        uint64_t heap = process_memory_word(&vm->target->memory, data + i * sizeof heap),
                 space = heap + jvm_value(vm, JVM_HEAP_MEMORY);
        vm->heaps[i] =
            (struct code_heap){heap, jvm_read(vm, space, JVM_SPACE_LOW), jvm_read(vm, space, JVM_SPACE_LIMIT),
                               jvm_read(vm, heap + jvm_value(vm, JVM_HEAP_SEGMENT_MAP), JVM_SPACE_LOW),
                               jvm_read(vm, heap, JVM_HEAP_SEGMENT_BITS) & 31};
    }
}

/* Without counters, any collection may have unloaded classes. */
static void find_counters(struct hotspot *vm) {
    uint64_t start = jvm_read(vm, 0, JVM_COUNTERS_START), end = jvm_read(vm, 0, JVM_COUNTERS_END);
    g_autofree uint8_t *bytes =
        start ? process_memory_copy(&vm->target->memory, start, end - start, COUNTERS_SIZE_MAX) : NULL;
    size_t offset = bytes ? hotspot_counter_find(span_of(bytes, end - start), "java.cls.unloadedClasses") : 0;
    vm->unload_count =
        offset ? start + offset : jvm_read(vm, 0, JVM_JAVA_HEAP) + jvm_value(vm, JVM_JAVA_HEAP_COLLECTIONS);
    offset = offset ? hotspot_counter_find(span_of(bytes, end - start), "java.cls.loadedClasses") : 0;
    vm->load_count = offset ? start + offset : 0;
    vm->unloads = process_memory_number(&vm->target->memory, vm->unload_count, sizeof(uint32_t));
    vm->counters = bytes ? hotspot_counters_new(vm->target->pid, start, end) : NULL;
}

static int read_jvm(struct hotspot *vm) {
    int r = hotspot_layout_read(vm->target, &vm->layout);
    if (r != 0)
        return r;
    uint64_t version = jvm_read(vm, 0, JVM_VERSION), queue = jvm_read(vm, 0, JVM_INTERPRETER);
    if (version < OLDEST_VERSION || version > NEWEST_VERSION)
        return -ENOTSUP;
    if (!queue || !jvm_read(vm, 0, JVM_JAVA_HEAP) || !jvm_read(vm, queue, JVM_QUEUE_STUBS))
        return -EAGAIN;
    vm->avoids_zero = version >= ZEROLESS_VERSION;
    vm->interpreter = jvm_read(vm, queue, JVM_QUEUE_BUFFER);
    vm->call_stub_place = hotspot_code_add_stub(vm, "call_stub");
    vm->call_stub_return = jvm_read(vm, 0, JVM_CALL_STUB_RETURN);
    vm->oop_base = jvm_read(vm, 0, JVM_OOP_BASE);
    vm->oop_shift = jvm_read(vm, 0, JVM_OOP_SHIFT) & 31;
    read_code_heaps(vm);
    find_counters(vm);
    hotspot_layout_read_flags(&vm->target->memory, &vm->layout);
    vm->target->has_inexact_lines = !jvm_value(vm, JVM_HAS_EXACT_LINES);
    return 0;
}

static int attach(struct runtime_target *target, void **ret_vm) {
    struct hotspot *vm = g_new(struct hotspot, 1);
    *vm = (struct hotspot){target, .methods = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                           .blobs = g_ptr_array_new_with_free_func(code_blob_free)};
    int r = read_jvm(vm);
    if (r == 0)
        *ret_vm = vm;
    else
        detach(vm);
    return r;
}

static void check_classes(struct hotspot *vm) {
    struct process_memory *memory = &vm->target->memory;
    uint64_t unloads = process_memory_number(memory, vm->unload_count, sizeof(uint32_t));
    uint64_t loads = !unloads         ? 0
                     : vm->load_count ? process_memory_word(memory, vm->load_count)
                                      : (uint64_t)vm->checked_ns;
    if (memory->has_missed || memory->is_gone)
        return;
    if (unloads != vm->unloads) {
        vm->unloaded_ns = clock_now_ns();
        vm->earlier_unloads = vm->unloads;
    }
    vm->unloads = unloads;
    vm->loads = loads;
}

/* One check serves all the samples that were taken before it. What is read for them later may be newer, so the classes
 * are checked before any reading. The caches of a JVM that has ended stay as they are. */
static bool check_caches(struct hotspot *vm, int64_t time_ns) {
    struct process_memory *memory = &vm->target->memory;
    if (memory->is_gone || (time_ns <= vm->checked_ns && !memory->may_block))
        return true;
    int64_t now_ns = clock_now_ns();
    check_classes(vm);
    if (time_ns <= vm->checked_ns)
        return true;
    /* New code may leave the counts of a CodeHeap as they were. */
    uint64_t code_version = hotspot_code_version(vm) + vm->unloads + (vm->load_count ? vm->loads : 0);
    /* The interpreter's buffer is cut to size once it has been generated. */
    uint64_t interpreter_size = jvm_read(vm, jvm_read(vm, 0, JVM_INTERPRETER), JVM_QUEUE_LIMIT);
    if (memory->has_missed || memory->is_gone)
        return memory->is_gone;
    if (vm->cached_bytes > CACHED_BYTES_MAX) {
        g_hash_table_remove_all(vm->methods);
        g_ptr_array_set_size(vm->blobs, 0);
        vm->cached_bytes = 0;
    }
    vm->interpreter_size = interpreter_size;
    vm->code_version = code_version;
    vm->checked_ns = now_ns;
    hotspot_code_check(vm, now_ns);
    return true;
}

static void unwind(void *vm, const struct runtime_query *query, struct runtime_result *result) {
    if (check_caches(vm, query->time_ns))
        hotspot_unwind(vm, query, result);
}

static void name_field(void *vm, const struct runtime_query *query, struct runtime_result *result) {
    if (check_caches(vm, query->time_ns))
        hotspot_name_field(vm, query, result);
}

static void poll_counters(void *pointer, struct process_memory *memory, GArray *activities) {
    const struct hotspot *vm = pointer;
    if (vm->counters)
        hotspot_counters_poll(vm->counters, memory, activities);
}

const struct runtime_class hotspot_runtime = {
    .module = "[java]",
    .binaries = (const char *const[]){"libjvm.so", NULL},
    .symbols = hotspot_symbols,
    .attach = attach,
    .detach = detach,
    .operations = {[RUNTIME_UNWIND] = unwind, [RUNTIME_NAME_FIELD] = name_field},
    .poll = poll_counters,
};
