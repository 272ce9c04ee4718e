#include "rollup/rollup_codec.h"

#include <errno.h>

#include "base/fd.h"

#define TIME_MAX_NS (INT64_C(1) << 62)

enum {
    CELLS_MAX = 1 << 24, /* of a file, counting a string or a rollup as many */
    CELLS_PER_OBJECT = 128,
    DEPTH_MAX = 2048, /* of a stack, and of inlining */
    EXPONENT_BITS = 6,
};

/* How a column's values are written. The writer chooses the shortest, for the compressor's sake. */
enum coding {
    CODING_PLAIN,
    CODING_DELTA,   /* from the row before */
    CODING_BACK,    /* the row's position from 1, less the value; 0 stays 0 */
    CODING_SHIFTED, /* without the trailing zero bits, whose count follows in the low bits */
    CODING_COUNT
};

static uint64_t encode_cell(enum coding coding, uint64_t value, uint64_t previous, uint64_t position) {
    unsigned zeros = value ? (unsigned)__builtin_ctzll(value) : 0;
    switch (coding) {
    case CODING_DELTA:
        return number_from_signed((int64_t)(value - previous));
    case CODING_BACK:
        return value ? position - value : 0;
    case CODING_SHIFTED:
        return value >> zeros << EXPONENT_BITS | zeros;
    default:
        return value;
    }
}

static uint64_t decode_cell(enum coding coding, uint64_t number, uint64_t previous, uint64_t position) {
    switch (coding) {
    case CODING_DELTA:
        return previous + (number & 1 ? ~(number >> 1) : number >> 1);
    case CODING_BACK:
        return number ? position - number : 0;
    case CODING_SHIFTED:
        return number >> EXPONENT_BITS << (number & ((1 << EXPONENT_BITS) - 1));
    default:
        return number;
    }
}

/* False if that coding would change a value. */
static bool encode_column(const struct table *table, enum table_kind kind, unsigned column, enum coding coding,
                          struct bytes *out) {
    uint64_t previous = 0;
    bytes_put_number(out, coding);
    for (unsigned i = 0; i < table_length(table, kind); i++) {
        uint64_t value = ((const uint64_t *)table_row(table, kind, i))[column],
                 number = encode_cell(coding, value, previous, i + 1);
        if (decode_cell(coding, number, previous, i + 1) != value)
            return false;
        bytes_put_number(out, number);
        previous = value;
    }
    return true;
}

static void encode_table(const struct table *table, enum table_kind kind, struct bytes *out) {
    bytes_put_number(out, table_length(table, kind));
    if (!table_length(table, kind))
        return;
    bytes_put_number(out, table_schemas[kind].columns);
    for (unsigned column = 0; column < table_schemas[kind].columns; column++) {
        auto_bytes struct bytes best = {0};
        for (enum coding coding = 0; coding < CODING_COUNT; coding++) {
            auto_bytes struct bytes tried = {0};
            if (encode_column(table, kind, column, coding, &tried) && (!best.size || tried.size < best.size)) {
                best.size = 0;
                bytes_put(&best, tried.data, tried.size);
            }
        }
        bytes_put(out, best.data, best.size);
    }
}

static void encode_rollup(const struct rollup *rollup, struct bytes *out) {
    auto_bytes struct bytes tables = {0};
    for (enum table_kind kind = TABLE_NAME_COUNT; kind < TABLE_COUNT; kind++)
        encode_table(&rollup->tables[kind], kind, &tables);
    bytes_put_number(out, (uint64_t)rollup->start_ns);
    bytes_put_number(out, (uint64_t)(rollup->end_ns - rollup->start_ns));
    bytes_put_number(out, (uint64_t)rollup->iteration);
    bytes_put_number(out, tables.size);
    bytes_put(out, tables.data, tables.size);
}

int rollup_set_encode(const struct rollup_set *set, struct bytes *out) {
    auto_bytes struct bytes payload = {0};
    bytes_put_number(&payload, set->strings->len);
    for (unsigned i = 0; i < set->strings->len; i++)
        bytes_put(&payload, set->strings->pdata[i], strlen(set->strings->pdata[i]) + 1);
    for (enum table_kind kind = 0; kind < TABLE_NAME_COUNT; kind++)
        encode_table(&set->names[kind], kind, &payload);
    struct block_info block = {BLOCK_ROLLUPS, .start_ns = set->rollups->len ? TIME_MAX_NS : 0};
    for (unsigned i = 0; i < set->rollups->len; i++) {
        const struct rollup *rollup = set->rollups->pdata[i];
        encode_rollup(rollup, &payload);
        block.start_ns = MIN(block.start_ns, rollup->start_ns);
        block.end_ns = MAX(block.end_ns, rollup->end_ns);
    }

    g_autoptr(rollup_set) read_back = NULL;
    if (payload.size > BLOCK_PAYLOAD_MAX ||
        rollup_set_decode(span_of(payload.data, payload.size), 0, INT64_MAX, &read_back) < 0)
        return -EFBIG;
    g_autoptr(ZSTD_CCtx) zstd = ZSTD_createCCtx();
    block_encode(&block, span_of(payload.data, payload.size), zstd, out);
    return 0;
}

struct set_decoder {
    struct rollup_set *set;
    uint64_t cells_left;
    enum table_kind end; /* of the tables that are wanted */
};

static bool reserve(struct set_decoder *decoder, uint64_t count, uint64_t cells_each) {
    if (count > decoder->cells_left / cells_each)
        return false;
    decoder->cells_left -= count * cells_each;
    return true;
}

/* The highest value that a column may have in the row at a position from 1. A name refers only to earlier ones. */
static uint64_t cell_limit(const struct rollup_set *set, enum table_kind kind, enum cell_type type, uint64_t position) {
    if (type == CELL_STRING)
        return set->strings->len;
    if (type < CELL_STRING)
        return (enum table_kind)type == kind ? position - 1 : table_length(&set->names[type], (enum table_kind)type);
    return type == CELL_NUMBER ? UINT64_MAX : INT64_MAX;
}

/* Columns that this release does not know are dropped, and those that the file lacks are 0. */
static bool decode_table(struct set_decoder *decoder, struct span *input, enum table_kind kind, struct table *table) {
    const struct table_schema *schema = &table_schemas[kind];
    uint64_t rows = span_number(input), columns = rows ? span_number(input) : 0;
    if (!rows || !reserve(decoder, rows, schema->columns) || !columns || rows > span_left(input) / columns)
        return !rows && !input->failed;
    table->cells = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(int64_t)), (unsigned)rows * schema->columns);
    uint64_t *cells = (void *)table->cells->data;
    for (uint64_t column = 0; column < columns; column++) {
        uint64_t coding = span_number(input), value = 0;
        for (uint64_t row = 0; row < rows; row++) {
            value = decode_cell((enum coding)coding, span_number(input), value, row + 1);
            if (column >= schema->columns)
                continue;
            if (coding >= CODING_COUNT || value > cell_limit(decoder->set, kind, schema->types[column], row + 1))
                return false;
            cells[row * schema->columns + column] = value;
        }
    }
    return !input->failed;
}

/* The first column of locations and of nodes leads outwards, and the second may not be 0. */
static bool is_valid_tree(const struct table *table, enum table_kind kind) {
    g_autofree uint16_t *depths = g_new0(uint16_t, table_length(table, kind) + 1);
    for (unsigned i = 0; i < table_length(table, kind); i++) {
        const int64_t *row = table_row(table, kind, i);
        if (!row[1] || (depths[i + 1] = depths[row[0]] + 1) > DEPTH_MAX)
            return false;
    }
    return true;
}

static bool decode_names(struct set_decoder *decoder, struct span *input) {
    struct rollup_set *set = decoder->set;
    uint64_t count = span_number(input);
    if (!reserve(decoder, count, CELLS_PER_OBJECT / 16))
        return false;
    for (uint64_t i = 0; i < count; i++) {
        const uint8_t *end = span_left(input) ? memchr(input->at, 0, span_left(input)) : NULL;
        if (!end)
            return false;
        g_ptr_array_add(set->strings, g_strdup((const char *)input->at));
        input->at = end + 1;
    }
    for (enum table_kind kind = 0; kind < TABLE_NAME_COUNT; kind++)
        if (!decode_table(decoder, input, kind, &set->names[kind]))
            return false;
    return is_valid_tree(&set->names[TABLE_LOCATIONS], TABLE_LOCATIONS) &&
           is_valid_tree(&set->names[TABLE_NODES], TABLE_NODES);
}

static bool decode_rollup(struct set_decoder *decoder, struct span *input, int64_t from_ns, int64_t to_ns) {
    uint64_t start_ns = span_number(input), length_ns = span_number(input), iteration = span_number(input);
    struct span tables = span_take(input, span_number(input));
    if (input->failed || start_ns >= TIME_MAX_NS || length_ns >= TIME_MAX_NS - start_ns || iteration > UINT32_MAX ||
        !reserve(decoder, 1, CELLS_PER_OBJECT))
        return false;
    if ((int64_t)start_ns < from_ns || (int64_t)start_ns >= to_ns)
        return true;
    struct rollup *rollup = rollup_new(decoder->set, (int64_t)start_ns, (int64_t)(start_ns + length_ns));
    rollup->iteration = (int64_t)iteration;
    for (enum table_kind kind = TABLE_NAME_COUNT; kind < decoder->end && span_left(&tables); kind++)
        if (!decode_table(decoder, &tables, kind, &rollup->tables[kind]))
            return false;
    FOR_EACH_ROLLUP_ROW (rollup_stack, stack, rollup)
        if (!stack->task || !stack->node || !stack->samples)
            return false;
    return true;
}

static int decode_set(struct span payload, int64_t from_ns, int64_t to_ns, enum table_kind end,
                      struct rollup_set **ret_set) {
    g_autoptr(rollup_set) set = rollup_set_new();
    struct set_decoder decoder = {set, CELLS_MAX, end};
    bool is_valid = decode_names(&decoder, &payload);
    while (is_valid && span_left(&payload))
        is_valid = decode_rollup(&decoder, &payload, from_ns, to_ns);
    if (!is_valid)
        return -EBADMSG;
    *ret_set = g_steal_pointer(&set);
    return 0;
}

int rollup_set_decode(struct span payload, int64_t from_ns, int64_t to_ns, struct rollup_set **ret_set) {
    return decode_set(payload, from_ns, to_ns, TABLE_COUNT, ret_set);
}

int rollup_set_read(const struct store *store, const char *name, int64_t from_ns, int64_t to_ns,
                    struct rollup_set **ret_set) {
    return rollup_set_read_tables(store, name, from_ns, to_ns, TABLE_COUNT, ret_set);
}

int rollup_set_read_tables(const struct store *store, const char *name, int64_t from_ns, int64_t to_ns,
                           enum table_kind end, struct rollup_set **ret_set) {
    auto_fd int fd = store_open_file(store, name);
    auto_bytes struct bytes payload = {0};
    struct block_info block;
    if (fd < 0)
        return fd;
    if (block_read(fd, 0, NULL, &payload, &block) < 0 || block.type != BLOCK_ROLLUPS)
        return -EBADMSG;
    return decode_set(span_of(payload.data, payload.size), from_ns, to_ns, end, ret_set);
}
