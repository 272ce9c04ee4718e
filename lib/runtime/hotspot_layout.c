#include "runtime/hotspot_layout.h"

#include <errno.h>

enum {
    ENTRIES_MAX = 4096,
    ENTRY_SIZE_MAX = 128,
    STRUCTURE_SIZE_MAX = 1024
};

/* Each table's address and stride, and then the offsets of its columns. */
enum {
    FIELDS,
    FIELD_STRIDE,
    FIELD_TYPE,
    FIELD_NAME,
    FIELD_DECLARATION,
    FIELD_IS_STATIC,
    FIELD_OFFSET,
    FIELD_ADDRESS,
    TYPES,
    TYPE_STRIDE,
    TYPE_NAME,
    TYPE_SIZE,
    CONSTANTS,
    CONSTANT_STRIDE,
    CONSTANT_NAME,
    CONSTANT_VALUE,
    SYMBOL_COUNT
};

const char *const hotspot_symbols[] = {"gHotSpotVMStructs",
                                       "gHotSpotVMStructEntryArrayStride",
                                       "gHotSpotVMStructEntryTypeNameOffset",
                                       "gHotSpotVMStructEntryFieldNameOffset",
                                       "gHotSpotVMStructEntryTypeStringOffset",
                                       "gHotSpotVMStructEntryIsStaticOffset",
                                       "gHotSpotVMStructEntryOffsetOffset",
                                       "gHotSpotVMStructEntryAddressOffset",
                                       "gHotSpotVMTypes",
                                       "gHotSpotVMTypeEntryArrayStride",
                                       "gHotSpotVMTypeEntryTypeNameOffset",
                                       "gHotSpotVMTypeEntrySizeOffset",
                                       "gHotSpotVMIntConstants",
                                       "gHotSpotVMIntConstantEntryArrayStride",
                                       "gHotSpotVMIntConstantEntryNameOffset",
                                       "gHotSpotVMIntConstantEntryValueOffset",
                                       NULL};

#define HOTSPOT_NAMES(name, ...) {__VA_ARGS__},
static const char *const item_names[JVM_ITEM_COUNT][2] = {HOTSPOT_ITEMS(HOTSPOT_NAMES)};

struct table_reader {
    struct process_memory *memory;
    struct hotspot_layout *layout;
    uint64_t values[SYMBOL_COUNT];
};

/* JVM_ITEM_COUNT if it is of no use. */
static enum hotspot_item item_named(const char *name) {
    enum hotspot_item item = 0;
    while (item < JVM_ITEM_COUNT && !g_str_equal(item_names[item][0] + (*item_names[item][0] == '?'), name) &&
           g_strcmp0(item_names[item][1], name) != 0)
        item++;
    return item;
}

static void set_item(struct hotspot_layout *layout, enum hotspot_item item, uint64_t value, const char *declaration) {
    static const struct {
        const char *name;
        uint8_t size;
        bool is_signed;
    } types[] = {{"bool", 1},         {"u2", 2},        {"int16_t", 2, true}, {"u4", 4},
                 {"unsigned int", 4}, {"int", 4, true}, {"jint", 4, true}};
    if (item == JVM_ITEM_COUNT)
        return;
    layout->items[item] = (typeof(*layout->items)){value, sizeof(uint64_t)};
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        if (g_str_equal(declaration, types[i].name))
            layout->items[item] = (typeof(*layout->items)){value, types[i].size, types[i].is_signed};
}

static uint64_t column(const struct table_reader *reader, struct span entry, unsigned which, size_t size) {
    return span_number_at(entry, reader->values[which], size);
}

static void add_field(const struct table_reader *reader, struct span entry, const char *type) {
    char field[C_STRING_SIZE], declaration[C_STRING_SIZE], name[2 * C_STRING_SIZE + 2];
    g_snprintf(name, sizeof name, "%s::%s", type,
               process_memory_string(reader->memory, column(reader, entry, FIELD_NAME, 8), field));
    enum hotspot_item item = item_named(name);
    if (item < JVM_ITEM_COUNT)
        set_item(reader->layout, item,
                 column(reader, entry, column(reader, entry, FIELD_IS_STATIC, 4) ? FIELD_ADDRESS : FIELD_OFFSET, 8),
                 process_memory_string(reader->memory, column(reader, entry, FIELD_DECLARATION, 8), declaration));
}

/* Each table has a name in its first column, and ends with an entry without one. */
static void read_table(const struct table_reader *reader, unsigned table) {
    uint8_t bytes[ENTRY_SIZE_MAX] = {0};
    char name[C_STRING_SIZE] = "";
    uint64_t stride = MIN(reader->values[table + 1], sizeof bytes), last_name = 0;
    struct span entry = span_of(bytes, stride);
    for (unsigned i = 0; i < ENTRIES_MAX; i++) {
        process_memory_read(reader->memory, reader->values[table] + i * stride, bytes, stride);
        uint64_t address = column(reader, entry, table + 2, 8);
        if (!address)
            return;
        if (address != last_name)
            process_memory_string(reader->memory, last_name = address, name);
        if (table == FIELDS)
            add_field(reader, entry, name);
        else
            set_item(reader->layout, item_named(name),
                     table == TYPES ? MIN(column(reader, entry, TYPE_SIZE, 8), STRUCTURE_SIZE_MAX)
                                    : column(reader, entry, CONSTANT_VALUE, 4),
                     "");
    }
}

int hotspot_layout_read(struct runtime_target *target, struct hotspot_layout *layout) {
    struct table_reader reader = {&target->memory, layout};
    for (unsigned i = 0; i < SYMBOL_COUNT; i++)
        reader.values[i] = process_memory_word(reader.memory, target->symbols[i]);
    *layout = (struct hotspot_layout){0};
    read_table(&reader, FIELDS);
    /* The library's constructors fill in the tables, and only then does the JVM map its code cache. */
    if (!hotspot_read(layout, reader.memory, 0, JVM_CALL_STUB_RETURN))
        return -EAGAIN;
    read_table(&reader, TYPES);
    read_table(&reader, CONSTANTS);
    for (enum hotspot_item item = 0; item < JVM_ITEM_COUNT; item++)
        if (*item_names[item][0] != '?' && !hotspot_has(layout, item))
            return -ENOTSUP;
    return hotspot_value(layout, JVM_PC_SIZEOF) ? 0 : -ENOTSUP;
}

void hotspot_layout_read_flags(struct process_memory *memory, struct hotspot_layout *layout) {
    uint64_t size = hotspot_value(layout, JVM_FLAG_SIZEOF),
             count = MIN(hotspot_read(layout, memory, 0, JVM_FLAG_COUNT), ENTRIES_MAX);
    g_autofree uint8_t *flags =
        process_memory_copy(memory, hotspot_read(layout, memory, 0, JVM_FLAGS), count * size, SIZE_MAX);
    char name[C_STRING_SIZE];
    for (uint64_t i = 0; flags && i < count; i++) {
        struct span flag = span_of(flags + i * size, size);
        enum hotspot_item item =
            item_named(process_memory_string(memory, hotspot_field(layout, flag, JVM_FLAG_NAME), name));
        if (item >= JVM_HAS_EXACT_LINES && item < JVM_ITEM_COUNT)
            set_item(layout, item, process_memory_number(memory, hotspot_field(layout, flag, JVM_FLAG_ADDRESS), 1), "");
    }
}

static uint64_t extend(const struct hotspot_layout *layout, enum hotspot_item field, uint64_t value) {
    if (!layout->items[field].is_signed)
        return value;
    return (uint64_t)(layout->items[field].size == sizeof(int16_t) ? (int16_t)value : (int32_t)value);
}

uint64_t hotspot_field(const struct hotspot_layout *layout, struct span copy, enum hotspot_item field) {
    return extend(layout, field, span_number_at(copy, hotspot_value(layout, field), layout->items[field].size));
}

uint64_t hotspot_read(const struct hotspot_layout *layout, struct process_memory *memory, uint64_t object,
                      enum hotspot_item field) {
    return extend(layout, field,
                  process_memory_number(memory, object + hotspot_value(layout, field), layout->items[field].size));
}

/* UNSIGNED5: bytes from 192 up are followed by another, which is worth 64 times as much. */
uint32_t hotspot_take_number(struct span *stream, bool avoids_zero) {
    uint32_t sum = 0;
    uint8_t byte = UINT8_MAX;
    for (unsigned shift = 0; byte >= 192 && shift <= 24; shift += 6) {
        span_read(stream, &byte, 1);
        sum += (uint32_t)(byte - avoids_zero) << shift;
    }
    return sum;
}
