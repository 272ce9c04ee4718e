/* A HotSpot JVM on x86-64, and what has been read of it. Its modules share this. */
#pragma once

#include "base/u128_map.h"
#include "runtime/hotspot_layout.h"

enum {
    CODE_HEAPS_MAX = 4
};

struct code_heap {
    uint64_t address; /* of its CodeHeap */
    uint64_t low, high, segment_map;
    unsigned segment_bits;
};

struct hotspot {
    /* These do not change after attaching. */
    struct runtime_target *target;
    struct hotspot_layout layout;
    bool avoids_zero; /* for hotspot_take_number */
    struct code_heap heaps[CODE_HEAPS_MAX];
    uint64_t interpreter, call_stub_return;
    uint64_t oop_base, oop_shift; /* of compressed pointers */
    uint64_t unload_count;        /* the address of a 32-bit count that grows whenever classes may have been unloaded */
    uint64_t load_count;          /* that of the count of loaded classes; 0 if the JVM has no counters */

    /* The caches are right for samples up to `checked_ns`. */
    int64_t checked_ns;
    int64_t unloaded_ns; /* of the last check at which `unloads` had changed */
    uint64_t code_version, unloads, earlier_unloads, loads, interpreter_size;
    uint32_t call_stub_place;
    GHashTable *methods; /* struct java_method, by address */
    GPtrArray *blobs;    /* struct code_blob, by address */
    size_t cached_bytes;

    struct hotspot_counters *counters; /* for the polling thread alone; or NULL */
};

static inline uint64_t jvm_value(const struct hotspot *vm, enum hotspot_item item) {
    return hotspot_value(&vm->layout, item);
}

static inline uint64_t jvm_field(const struct hotspot *vm, struct span copy, enum hotspot_item field) {
    return hotspot_field(&vm->layout, copy, field);
}

static inline uint64_t jvm_read(struct hotspot *vm, uint64_t object, enum hotspot_item field) {
    return hotspot_read(&vm->layout, &vm->target->memory, object, field);
}

/* Before this time, the address of a method or of its code may have been that of another class. Without counters every
 * collection would raise that doubt, and so none does. */
static inline int64_t jvm_certain_since_ns(const struct hotspot *vm) {
    return vm->load_count ? vm->unloaded_ns : 0;
}

/* Whether a failure may be due to a read that was not made, and so says nothing about the JVM. */
static inline bool jvm_has_missed(const struct hotspot *vm) {
    return vm->target->memory.has_missed;
}
