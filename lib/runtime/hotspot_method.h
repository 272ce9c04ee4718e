/* The names and line tables of Java methods and classes. */
#pragma once

#include "runtime/hotspot_vm.h"

struct java_method {
    const char *name, *file; /* interned places' strings; the file may be NULL */
    uint64_t bytecodes;
    uint64_t unloads, loads; /* the JVM's, when it was read */
    int64_t since_ns;        /* another method may have been at its address before this */
    bool is_live; /* it has run since the last unloading. Else it may be a remnant, which a new class will replace */
    uint32_t size;
    unsigned line_count;
    struct java_line {
        uint16_t index; /* of the first bytecode */
        uint16_t line;
    } lines[];
};

/* The Method at an address, which lives until the next call. NULL if there is none. */
struct java_method *hotspot_method_at(struct hotspot *vm, uint64_t address);

/* The place of a bytecode. An index outside the method, as that of its entry, gives its first line. */
struct jit_place java_method_place(const struct java_method *method, uint64_t index);

/* The name of a Klass as the source spells it, without what differs between executions; or NULL. */
char *hotspot_class_name(struct hotspot *vm, uint64_t class);

/* The text of a constant pool's entry; or NULL. */
char *hotspot_pool_symbol(struct hotspot *vm, uint64_t pool, uint64_t index);
