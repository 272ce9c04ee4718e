#include "runtime/hotspot_object.h"

#include "runtime/hotspot_code.h"
#include "runtime/hotspot_method.h"

/* The collector may have moved the object since the sample, and another may be in its place. So an instruction's field
 * is believed once two samples agree on it. Instructions that are seldom sampled are not worth the reads. */
enum {
    SIGHTINGS_BEFORE = 2,
    SIGHTINGS_MAX = 10,
    AGREEMENTS_NEEDED = 2
};

enum {
    OBJECT_REGISTERS = 15, /* %r15 is the thread */
    OBJECT_SIZE_MAX = 1 << 16,
    HEADER_BYTES = 8,
    COMPACT_CLASS_SHIFT = 42,
    SUPERCLASSES_MAX = 64,
    FIELD_TABLE_MAX = 1 << 16,
    ARRAY_HEADER_BYTES = 4, /* of the JVM's own Array<T> */
    ACCESS_STATIC = 8,
    OPTIONAL_FIELD_PARTS = 1 << 0 | 1 << 2 | 1 << 4 /* an initial value, a generic signature, a contention group */
};

struct java_field {
    uint32_t name, offset, access;
};

/* Up to JDK 20, a field is six 16-bit numbers. Later ones are a stream. */
static struct java_field take_field(struct span *table, bool is_stream) {
    if (!is_stream) {
        uint16_t slots[6];
        span_read(table, slots, sizeof slots);
        return (struct java_field){slots[1], ((uint32_t)slots[5] << 16 | slots[4]) >> 2, slots[0]};
    }
    uint32_t numbers[5];
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        numbers[i] = hotspot_take_number(table, true);
    for (int i = __builtin_popcount(numbers[4] & OPTIONAL_FIELD_PARTS); i > 0; i--)
        hotspot_take_number(table, true);
    return (struct java_field){numbers[0], numbers[2], numbers[3]};
}

static char *find_declared(struct hotspot *vm, uint64_t class, uint64_t offset, bool is_static) {
    bool is_stream = hotspot_has(&vm->layout, JVM_CLASS_FIELD_STREAM);
    uint64_t array = jvm_read(vm, class, is_stream ? JVM_CLASS_FIELD_STREAM : JVM_CLASS_FIELDS);
    uint64_t size =
        process_memory_number(&vm->target->memory, array, sizeof(uint32_t)) * (is_stream ? 1 : sizeof(uint16_t));
    g_autofree uint8_t *bytes =
        process_memory_copy(&vm->target->memory, array + ARRAY_HEADER_BYTES, size, FIELD_TABLE_MAX);
    struct span table = span_of(bytes, bytes ? size : 0);
    uint64_t count = is_stream ? hotspot_take_number(&table, true) : jvm_read(vm, class, JVM_CLASS_FIELD_COUNT);
    if (is_stream)
        hotspot_take_number(&table, true); /* the count of the JVM's own fields, which come last */
    for (; count && span_left(&table); count--) {
        struct java_field field = take_field(&table, is_stream);
        if (field.offset == offset && !!(field.access & ACCESS_STATIC) == is_static)
            return hotspot_pool_symbol(vm, jvm_read(vm, class, JVM_CLASS_POOL), field.name);
    }
    return NULL;
}

static uint64_t class_of(struct hotspot *vm, uint64_t object) {
    struct process_memory *memory = &vm->target->memory;
    bool is_compact = jvm_value(vm, JVM_HAS_COMPACT_HEADERS);
    if (!is_compact && hotspot_has(&vm->layout, JVM_HAS_NARROW_CLASSES) && !jvm_value(vm, JVM_HAS_NARROW_CLASSES))
        return process_memory_word(memory, object + HEADER_BYTES);
    uint64_t narrow = is_compact ? process_memory_word(memory, object) >> COMPACT_CLASS_SHIFT
                                 : process_memory_number(memory, object + HEADER_BYTES, sizeof(uint32_t));
    return narrow ? jvm_read(vm, 0, JVM_CLASS_BASE) + (narrow << (jvm_read(vm, 0, JVM_CLASS_SHIFT) & 31)) : 0;
}

static uint32_t add_field(struct hotspot *vm, const char *type, const char *separator, const char *member) {
    g_autofree char *name = type && member ? g_strconcat(type, separator, member, NULL) : NULL;
    struct place_writer *places = vm->target->places;
    return place_writer_add(places, (struct jit_place){PLACE_FIELD, .name = place_writer_intern(places, name),
                                                       .file = place_writer_intern(places, name ? type : NULL)});
}

/* An array's layout has its header's size in the third byte, and the logarithm of its elements' in the first. Its
 * length follows the class. */
static uint32_t name_element(struct hotspot *vm, uint64_t object, uint64_t class, uint32_t layout, uint64_t offset) {
    static const char *const types[] = {"Zboolean", "Bbyte", "Cchar", "Sshort", "Iint", "Jlong", "Ffloat", "Ddouble"};
    uint64_t header = layout >> 16 & UINT8_MAX;
    uint64_t length_at = jvm_value(vm, JVM_HAS_COMPACT_HEADERS) ? HEADER_BYTES : header > 16 ? 16 : 12;
    g_autofree char *name = hotspot_class_name(vm, class);
    if (!name || *name != '[' ||
        (offset - header) >> (layout & 3) >=
            process_memory_number(&vm->target->memory, object + length_at, sizeof(uint32_t)))
        return 0;
    const char *type = name[1] == 'L' ? g_strchomp(g_strdelimit(name + 2, ";", ' ')) : "java.lang.Object";
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        type = *types[i] == name[1] ? types[i] + 1 : type;
    return add_field(vm, type, "", "[]");
}

static bool is_instance_class(struct hotspot *vm, uint64_t class) {
    return class && jvm_read(vm, jvm_read(vm, class, JVM_CLASS_POOL), JVM_POOL_HOLDER) == class;
}

static uint32_t name_member(struct hotspot *vm, uint64_t class, uint64_t offset, bool is_static) {
    for (unsigned depth = 0; depth < (is_static ? 1 : SUPERCLASSES_MAX) && is_instance_class(vm, class); depth++) {
        g_autofree char *member = find_declared(vm, class, offset, is_static),
                        *type = member ? hotspot_class_name(vm, class) : NULL;
        if (member)
            return add_field(vm, type, ".", member);
        class = jvm_read(vm, class, JVM_CLASS_SUPER);
    }
    return 0;
}

/* Static fields follow the instance of java.lang.Class. */
static void name_in_object(struct hotspot *vm, uint64_t object, uint64_t offset, struct field_use *use) {
    uint64_t class = class_of(vm, object);
    int32_t layout = class ? (int32_t)jvm_read(vm, class, JVM_CLASS_LAYOUT) : 0;
    use->is_element = layout < 0;
    g_autofree char *type = layout > 0 && offset >= ((uint32_t)layout & ~7U) ? hotspot_class_name(vm, class) : NULL;
    if (layout < 0)
        use->place = name_element(vm, object, class, (uint32_t)layout, offset);
    else if (g_strcmp0(type, "java.lang.Class") == 0)
        use->place = name_member(
            vm, process_memory_word(&vm->target->memory, object + jvm_read(vm, 0, JVM_MIRROR_CLASS)), offset, true);
    else if (offset < OBJECT_SIZE_MAX && offset < (uint32_t)layout)
        use->place = name_member(vm, class, offset, false);
}

static uint64_t offset_from(const struct hotspot *vm, const struct runtime_query *query, const struct field_use *use) {
    uint64_t value = query->state.registers[use->base];
    return query->access.address -
           (use->is_narrow ? vm->oop_base + ((uint64_t)(uint32_t)value << vm->oop_shift) : value);
}

/* The object is in a register, since the instruction has just used it. */
static struct field_use find_field(struct hotspot *vm, const struct runtime_query *query) {
    for (unsigned i = 0; i < 2 * OBJECT_REGISTERS; i++) {
        struct field_use use = {.base = (uint8_t)(i / 2), .is_narrow = i % 2};
        uint64_t offset = offset_from(vm, query, &use), object = query->access.address - offset;
        if (offset >= HEADER_BYTES && offset <= UINT32_MAX && object % sizeof(uint64_t) == 0)
            name_in_object(vm, object, use.offset = (uint32_t)offset, &use);
        if (use.place)
            return use;
    }
    return (struct field_use){0};
}

static struct field_use *use_at(struct hotspot *vm, struct code_blob *blob, uint64_t address) {
    blob->fields = blob->fields ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct field_use *use = g_hash_table_lookup(blob->fields, GSIZE_TO_POINTER(address));
    if (!use) {
        g_hash_table_insert(blob->fields, GSIZE_TO_POINTER(address), use = g_new0(struct field_use, 1));
        vm->cached_bytes += 4 * sizeof *use;
    }
    return use;
}

void hotspot_name_field(struct hotspot *vm, const struct runtime_query *query, struct runtime_result *result) {
    uint64_t pc = query->state.registers[REGISTER_PC];
    struct code_blob *blob = hotspot_code_find(vm, pc, query->time_ns);
    if (!blob || !blob->is_nmethod || query->time_ns < blob->since_ns || jvm_has_missed(vm))
        return;
    struct field_use *use = use_at(vm, blob, pc + (uint64_t)(int64_t)query->access.instruction);
    if (use->agreements < AGREEMENTS_NEEDED && use->sightings < SIGHTINGS_MAX) {
        struct field_use found = use->sightings >= SIGHTINGS_BEFORE ? find_field(vm, query) : (struct field_use){0};
        if (jvm_has_missed(vm))
            return;
        found.sightings = use->sightings + 1;
        found.agreements = found.place == use->place ? use->agreements + 1 : 1;
        if (found.place)
            *use = found;
        use->sightings = found.sightings;
    }
    /* Unsafe can reach any field with one instruction. */
    result->is_handled =
        use->agreements >= AGREEMENTS_NEEDED && (use->is_element || offset_from(vm, query, use) == use->offset);
    runtime_result_add(result, use->place);
}
