#include "runtime/hotspot_method.h"

enum {
    SYMBOL_LENGTH_MAX = 1024,
    LINE_TABLE_MAX = 1 << 15,
    LINES_MAX = 8192,
    LONG_LINE_ENTRY = 0xff
};

static char *read_symbol(struct hotspot *vm, uint64_t symbol) {
    uint64_t length = symbol % sizeof(uint32_t) ? 0 : jvm_read(vm, symbol, JVM_SYMBOL_LENGTH);
    g_autofree char *text = length ? process_memory_copy(&vm->target->memory, symbol + jvm_value(vm, JVM_SYMBOL_BODY),
                                                         length, SYMBOL_LENGTH_MAX)
                                   : NULL;
    for (uint64_t i = 0; text && i < length; i++)
        if (g_ascii_iscntrl(text[i]))
            return NULL;
    return g_steal_pointer(&text);
}

char *hotspot_pool_symbol(struct hotspot *vm, uint64_t pool, uint64_t index) {
    if (!index || index >= jvm_read(vm, pool, JVM_POOL_LENGTH))
        return NULL;
    return read_symbol(
        vm, process_memory_word(&vm->target->memory, pool + jvm_value(vm, JVM_POOL_SIZEOF) + index * sizeof(uint64_t)));
}

/* A hidden class's name ends in its address, and up to JDK 20 a lambda's has a serial number before that. */
char *hotspot_class_name(struct hotspot *vm, uint64_t class) {
    char *name = read_symbol(vm, jvm_read(vm, class, JVM_CLASS_NAME));
    char *address = name ? strstr(name, "+0x") : NULL, *lambda = name ? strstr(name, "$$Lambda$") : NULL;
    if (address)
        *(lambda ? lambda + strlen("$$Lambda") : address) = '\0';
    return name ? g_strdelimit(name, "/", '.') : NULL;
}

static uint32_t take_signed(struct span *table, bool avoids_zero) {
    uint32_t value = hotspot_take_number(table, avoids_zero);
    return value >> 1 ^ -(value & 1);
}

/* The table follows the bytecodes. A byte has a small step in both columns, or announces two long ones. */
static GArray *read_lines(struct hotspot *vm, uint64_t address, uint64_t size) {
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct java_line));
    size = MIN(size, LINE_TABLE_MAX);
    g_autofree uint8_t *bytes = process_memory_copy(&vm->target->memory, address, size, size);
    struct span table = span_of(bytes, bytes ? size : 0);
    for (struct java_line line = {0}; span_left(&table) && *table.at && lines->len < LINES_MAX;) {
        uint8_t step = *table.at++;
        line.index += (uint16_t)(step == LONG_LINE_ENTRY ? take_signed(&table, vm->avoids_zero) : step >> 3U);
        line.line += (uint16_t)(step == LONG_LINE_ENTRY ? take_signed(&table, vm->avoids_zero) : step & 7U);
        g_array_append_val(lines, line);
    }
    return lines;
}

/* A class file has only the source's base name. Its folder follows from the package. */
static char *source_path(const char *class, const char *file) {
    const char *last = strrchr(class, '.');
    g_autofree char *package = g_strndup(class, last ? (size_t)(last + 1 - class) : 0);
    return file && !strchr(file, '/') ? g_strconcat(g_strdelimit(package, ".", '/'), file, NULL) : NULL;
}

static struct java_method *read_method(struct hotspot *vm, uint64_t address) {
    uint64_t part = jvm_read(vm, address, JVM_METHOD_CONSTANT_PART), header_size = jvm_value(vm, JVM_CONSTANT_SIZEOF);
    g_autofree uint8_t *bytes = process_memory_copy(&vm->target->memory, part, header_size, header_size);
    struct span header = span_of(bytes, bytes ? header_size : 0);
    uint64_t pool = jvm_field(vm, header, JVM_CONSTANT_POOL), class = jvm_read(vm, pool, JVM_POOL_HOLDER);
    uint32_t code_size = (uint32_t)jvm_field(vm, header, JVM_CONSTANT_CODE_SIZE);
    uint64_t size = jvm_field(vm, header, JVM_CONSTANT_WORDS) * sizeof(uint64_t);
    /* A redefined class has a new pool, which also leads back to it. */
    if (!class || size < header_size + code_size ||
        jvm_read(vm, jvm_read(vm, class, JVM_CLASS_POOL), JVM_POOL_HOLDER) != class)
        return NULL;
    g_autofree char *own_name = hotspot_pool_symbol(vm, pool, jvm_field(vm, header, JVM_CONSTANT_NAME));
    g_autofree char *class_name = hotspot_class_name(vm, class);
    g_autofree char *file = hotspot_pool_symbol(vm, pool, jvm_read(vm, pool, JVM_POOL_SOURCE_FILE));
    bool has_lines = jvm_field(vm, header, JVM_CONSTANT_FLAGS) & jvm_value(vm, JVM_HAS_LINE_TABLE);
    g_autoptr(GArray) lines =
        read_lines(vm, part + header_size + code_size, has_lines ? size - header_size - code_size : 0);
    if (!own_name || !class_name || jvm_has_missed(vm))
        return NULL;

    g_autofree char *name = g_strconcat(class_name, ".", own_name, NULL), *path = source_path(class_name, file);
    struct java_method *method = g_malloc(sizeof *method + lines->len * sizeof *method->lines);
    *method = (struct java_method){place_writer_intern(vm->target->places, name),
                                   place_writer_intern(vm->target->places, path),
                                   part + header_size,
                                   vm->unloads,
                                   vm->loads,
                                   jvm_certain_since_ns(vm),
                                   false,
                                   code_size,
                                   lines->len};
    for (unsigned i = 0; i < lines->len; i++)
        method->lines[i] = g_array_index(lines, struct java_line, i);
    vm->cached_bytes += 2 * sizeof *method + lines->len * sizeof *method->lines;
    return method;
}

struct java_method *hotspot_method_at(struct hotspot *vm, uint64_t address) {
    struct java_method *known = g_hash_table_lookup(vm->methods, GSIZE_TO_POINTER(address));
    if (known && known->unloads == vm->unloads && (known->is_live || known->loads == vm->loads))
        return known;
    struct java_method *method = address % sizeof(uint64_t) ? NULL : read_method(vm, address);
    if (!method)
        return NULL;
    /* A class that is loaded again and again returns to its addresses, and another may have had them in between. */
    if (known && known->name == method->name && known->bytecodes == method->bytecodes &&
        (known->unloads == vm->unloads || (known->is_live && known->unloads == vm->earlier_unloads)))
        method->since_ns = known->since_ns;
    g_hash_table_insert(vm->methods, GSIZE_TO_POINTER(address), method);
    return method;
}

struct jit_place java_method_place(const struct java_method *method, uint64_t index) {
    const struct java_line *best = NULL;
    index = index < method->size ? index : 0;
    for (const struct java_line *line = method->lines; line < method->lines + method->line_count; line++)
        if (line->index <= index && (!best || line->index > best->index))
            best = line;
    return (struct jit_place){PLACE_JAVA, .name = method->name, .file = best ? method->file : NULL,
                              .line = best ? best->line : 0};
}
