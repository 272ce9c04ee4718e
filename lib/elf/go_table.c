/* The layouts are those of pcHeader, _func and inlinedCall in Go's runtime. */
#include "elf/go_table.h"

#include "base/lower_bound.h"

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
#define ABSENT UINT32_MAX

/* The 32-bit fields of a function's record. */
enum func_field {
    FIELD_NAME = 1,
    FIELD_FRAME_SIZES = 4,
    FIELD_FILES,
    FIELD_LINES,
    FIELD_PC_DATA_COUNT,
    FIELD_UNIT,
    FIELD_START_LINE
};

enum {
    FLAG_TOP_FRAME = 1,
    FLAG_WRITES_SP = 2,
    PC_DATA_INLINE_INDEX = 2,
    FUNC_DATA_INLINE_TREE = 3
};

enum {
    NAME_LENGTH_MAX = 4096,
    PC_STEPS_MAX = 1 << 18,
    INLINE_DEPTH_MAX = 128,
    TREES_CHECKED = 32
};

static struct span skip_bytes(struct span span, uint64_t offset) {
    span_take(&span, offset);
    return span;
}

/* 0 beyond the end. */
static uint32_t word_at(struct span words, uint64_t index) {
    struct span rest = skip_bytes(words, index * sizeof(uint32_t));
    return span_u32(&rest);
}

static const char *string_at(struct span strings, uint32_t offset) {
    struct span rest = skip_bytes(strings, offset);
    size_t left = span_left(&rest);
    return left && *rest.at && memchr(rest.at, 0, MIN(left, NAME_LENGTH_MAX)) ? (const char *)rest.at : NULL;
}

static uint64_t take_word(struct span *span, uint32_t size) {
    return size == sizeof(uint32_t) ? span_u32(span) : span_u64(span);
}

bool go_table_parse(struct span all, struct go_table *ret_table) {
    struct span header = all;
    uint32_t magic = span_u32(&header), sizes = span_u32(&header);
    uint32_t word_size = sizes >> 24;
    uint64_t count = take_word(&header, word_size);
    take_word(&header, word_size);
    struct go_table table = {all,
                             take_word(&header, word_size),
                             .function_count = (uint32_t)count,
                             .quantum = sizes >> 16 & 0xff,
                             .word_size = word_size,
                             .has_start_lines = magic == MAGIC_1_20};
    struct span *parts[] = {&table.names, &table.units, &table.files, &table.pc_values, &table.functions};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        *parts[i] = skip_bytes(all, take_word(&header, word_size));
    if (header.failed || (magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
        (sizes != 0x08010000 && sizes != 0x08040000 && sizes != 0x04010000) || !count ||
        count >= MIN(span_left(&table.functions) / sizeof(uint64_t), UINT32_MAX))
        return false;
    *ret_table = table;
    return true;
}

bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *ret_function) {
    uint32_t start = word_at(table->functions, UINT64_C(2) * index),
             end = word_at(table->functions, UINT64_C(2) * index + 2);
    struct span record = skip_bytes(table->functions, word_at(table->functions, UINT64_C(2) * index + 1));
    const char *name = string_at(table->names, word_at(record, FIELD_NAME));
    if (index >= table->function_count || end <= start || !name)
        return false;
    *ret_function = (struct go_function){table->text + start, end - start, name, record};
    return true;
}

static bool find_function(const struct go_table *table, uint64_t address, struct go_function *ret_function) {
    unsigned count =
        COUNT_LEADING(at, table->function_count, word_at(table->functions, UINT64_C(2) * at) <= address - table->text);
    return count && go_table_function(table, count - 1, ret_function) &&
           address - ret_function->address < ret_function->size;
}

bool go_table_contains(const struct go_table *table, uint64_t address) {
    return find_function(table, address, &(struct go_function){0});
}

/* Looks up a pc-value table: a series of value deltas, each with the length of code that it covers. -1 if there is no
 * value. */
static int32_t pc_value_at(const struct go_table *table, uint32_t sequence, uint64_t offset) {
    struct span steps = skip_bytes(table->pc_values, sequence);
    uint32_t value = UINT32_MAX;
    for (uint64_t end = 0, count = 0; sequence && count < PC_STEPS_MAX; count++) {
        uint32_t change = (uint32_t)span_number(&steps);
        value += change & 1 ? ~(change >> 1) : change >> 1;
        end += span_number(&steps) * table->quantum;
        if (steps.failed || (!change && count))
            break;
        if (offset < end)
            return (int32_t)value;
    }
    return -1;
}

/* The field whose bytes are funcID, flag, padding and nfuncdata. */
static unsigned last_field(const struct go_table *table) {
    return FIELD_START_LINE + (table->has_start_lines ? 1U : 0U);
}

static bool is_runtime_function(const char *name, const char *const *runtime_names) {
    return g_str_has_prefix(name, "runtime.") && g_strv_contains(runtime_names, name + strlen("runtime."));
}

/* A frame pointer is saved below the return address on x86-64, and on arm64 below the link register's slot. 32-bit code
 * keeps none. */
static struct frame_layout layout_of(int32_t size, int32_t word) {
    if (word == sizeof(uint32_t))
        return (struct frame_layout){FRAME_CALLED, 1, {{REGISTER_SP, REGISTER_SP, 0, true, {size + word}}}};
    struct frame_layout layout = {
        FRAME_CALLED, 1, {{REGISTER_SP, REGISTER_SP, 0, true, {size + REGISTERS_CALL_PUSHES}}}};
    if (size > 0)
        layout.values[layout.count++] =
            (struct frame_value){REGISTER_FP, REGISTER_SP, 1, true, {REGISTERS_HAVE_LINK ? -word : size - word}};
    if (size > 0 && REGISTERS_HAVE_LINK)
        layout.values[layout.count++] = (struct frame_value){REGISTER_RETURN, REGISTER_SP, 1, true};
    return layout;
}

struct frame_layout go_table_frame(const struct go_table *table, uint64_t address) {
    struct go_function function;
    if (!find_function(table, address, &function))
        return (struct frame_layout){FRAME_UNKNOWN};
    uint32_t flags = word_at(function.record, last_field(table)) >> 8;
    int32_t size = pc_value_at(table, word_at(function.record, FIELD_FRAME_SIZES), address - function.address);
    /* Unwinding continues through a signal frame. mcall never returns to the goroutine that called it. */
    if ((flags & FLAG_TOP_FRAME && !g_str_has_prefix(function.name, "runtime.sigtramp")) ||
        is_runtime_function(function.name, (const char *const[]){"mcall", NULL}))
        return (struct frame_layout){FRAME_OUTERMOST};
    if (size < 0 || size > INT32_MAX / 2 || flags & FLAG_WRITES_SP)
        return (struct frame_layout){size > 0 && table->word_size == sizeof(uint64_t) ? FRAME_STACK_SWITCH
                                                                                      : FRAME_UNKNOWN};
    bool is_injected = is_runtime_function(function.name, (const char *const[]){"asyncPreempt", "sigpanic", NULL});
    struct frame_layout layout = layout_of(size, (int32_t)table->word_size);
    /* On arm64, an injected call pushes a non-standard frame. */
    layout.kind = !is_injected ? FRAME_CALLED : REGISTERS_HAVE_LINK ? FRAME_UNKNOWN : FRAME_INJECTED;
    return layout;
}

static uint32_t inline_indexes_of(const struct go_table *table, const struct go_function *function) {
    return word_at(function->record, FIELD_PC_DATA_COUNT) > PC_DATA_INLINE_INDEX
               ? word_at(function->record, last_field(table) + 1 + PC_DATA_INLINE_INDEX)
               : 0;
}

static uint32_t inline_tree_of(const struct go_table *table, const struct go_function *function) {
    uint64_t first = last_field(table) + 1 + (uint64_t)word_at(function->record, FIELD_PC_DATA_COUNT);
    return word_at(function->record, last_field(table)) >> 24 > FUNC_DATA_INLINE_TREE
               ? word_at(function->record, first + FUNC_DATA_INLINE_TREE)
               : ABSENT;
}

/* Returns the name of an inlined function, and the offset of an instruction whose source position is the call site. */
static bool read_inlined_call(const struct go_table *table, const struct go_function *function, uint32_t index,
                              const char **ret_name, uint64_t *ret_offset) {
    uint64_t words = table->has_start_lines ? 4 : 5, name_field = table->has_start_lines ? 1 : 3;
    struct span tree = skip_bytes(table->func_data, inline_tree_of(table, function));
    uint32_t name = word_at(tree, index * words + name_field), offset = word_at(tree, index * words + name_field + 1);
    if (span_left(&tree) < (index + 1ULL) * words * sizeof(uint32_t) || !string_at(table->names, name) ||
        (name && table->names.at[name - 1]) || offset >= function->size)
        return false;
    *ret_name = string_at(table->names, name);
    *ret_offset = offset;
    return true;
}

static struct go_call position_at(const struct go_table *table, const struct go_function *function, uint64_t offset) {
    int32_t file = pc_value_at(table, word_at(function->record, FIELD_FILES), offset);
    int32_t line = pc_value_at(table, word_at(function->record, FIELD_LINES), offset);
    if (file < 0 || line <= 0)
        return (struct go_call){function->name};
    uint32_t path = word_at(table->units, (uint64_t)word_at(function->record, FIELD_UNIT) + (uint32_t)file);
    return (struct go_call){function->name, string_at(table->files, path), (uint32_t)line};
}

void go_table_calls(const struct go_table *table, uint64_t address, GArray *calls) {
    struct go_function function;
    if (!find_function(table, address, &function))
        return;
    uint64_t offset = address - function.address;
    for (unsigned depth = 0, is_inlined = true; is_inlined; depth++) {
        struct go_call call = position_at(table, &function, offset);
        int32_t index = pc_value_at(table, inline_indexes_of(table, &function), offset);
        is_inlined = index >= 0 && depth < INLINE_DEPTH_MAX &&
                     read_inlined_call(table, &function, (uint32_t)index, &call.function, &offset);
        g_array_append_val(calls, call);
    }
}

/* Zeroed memory parses as calls of the first function, so most of the calls must be of other functions. */
bool go_table_has_valid_trees(const struct go_table *table) {
    unsigned checked = 0, of_first = 0;
    for (uint32_t i = 0; i < table->function_count && checked < TREES_CHECKED; i++) {
        struct go_function function;
        if (!go_table_function(table, i, &function) || inline_tree_of(table, &function) == ABSENT)
            continue;
        const char *name = NULL;
        if (!read_inlined_call(table, &function, 0, &name, &(uint64_t){0}))
            return false;
        of_first += name == (const char *)table->names.at;
        checked++;
    }
    return checked > 2 * of_first;
}

uint32_t go_table_last_tree(const struct go_table *table) {
    uint32_t last = 0;
    for (uint32_t i = 0; i < table->function_count; i++) {
        struct go_function function;
        uint32_t tree = go_table_function(table, i, &function) ? inline_tree_of(table, &function) : ABSENT;
        last = tree == ABSENT ? last : MAX(last, tree);
    }
    return last;
}
