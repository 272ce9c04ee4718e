#include "mock_process.h"

#include "base/doc.h"
#include "base/units.h"
#include "bpf/python.h"
#include "fuzz.h"

/* Every structure of the JVM has a word for every field. */
enum {
    WORD = sizeof(uint64_t),
    OBJECT = 768,
    SEGMENT_BITS = 7,
    CODE_BYTES = 128,
    CODE_HEAP_BYTES = 4096,
    BYTECODES = 16,
    STACK_BYTES = 256,
    FIELD_OFFSET = 16
};
G_STATIC_ASSERT((int)JVM_ITEM_COUNT <= OBJECT / WORD);

static uint64_t reserve(struct mock_process *mock, size_t size) {
    uint64_t address = mock->used;
    mock->used += (size + WORD - 1) / WORD * WORD;
    g_assert(mock->used <= MOCK_SIZE);
    return address;
}

static void put_bytes(struct mock_process *mock, uint64_t address, const void *data, size_t size) {
    memcpy(mock->bytes + address, data, size);
    for (uint64_t at = address; at < address + size; at += WORD)
        g_array_append_val(mock->words, at);
}

void mock_put(struct mock_process *mock, uint64_t address, uint64_t word) {
    put_bytes(mock, address, &word, sizeof word);
}

static uint64_t add_bytes(struct mock_process *mock, const void *data, size_t size) {
    uint64_t address = reserve(mock, size);
    put_bytes(mock, address, data, size);
    return address;
}

#define ADD_WORDS(mock, ...) add_bytes(mock, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

/* It is not among the `words`, since a change to a name in the tables only keeps the reader from attaching. */
static uint64_t add_text(struct mock_process *mock, const char *text) {
    uint64_t address = reserve(mock, strlen(text) + 1);
    memcpy(mock->bytes + address, text, strlen(text) + 1);
    return address;
}

static struct mock_process *mock_new(const struct runtime_class *class) {
    struct mock_process *mock = g_new(struct mock_process, 1);
    *mock = (struct mock_process){class,
                                  {.memory.fd = fuzz_file("", 0), .places = place_writer_new()},
                                  .bytes = g_malloc0(MOCK_SIZE + WORD),
                                  .used = MOCK_STATICS + OBJECT,
                                  .words = g_array_new(FALSE, FALSE, sizeof(uint64_t))};
    mock->stack = reserve(mock, STACK_BYTES);
    mock->registers = reserve(mock, sizeof((struct thread_state){0}).registers);
    return mock;
}

void mock_process_free(struct mock_process *mock) {
    if (mock->vm)
        mock->class->detach(mock->vm);
    fd_close(&mock->target.memory.fd);
    place_writer_free(mock->target.places);
    g_array_unref(mock->words);
    g_free(mock->bytes);
    g_free(mock);
}

static uint64_t offset_of(enum hotspot_item field) {
    return field == JVM_HEAP_MEMORY ? 0 : field == JVM_HEAP_SEGMENT_MAP ? OBJECT / 2 : (uint64_t)field * WORD;
}

void mock_set(struct mock_process *mock, uint64_t object, enum hotspot_item field, uint64_t value) {
    mock_put(mock, object + offset_of(field), value);
}

static uint64_t get(const struct mock_process *mock, uint64_t object, enum hotspot_item field) {
    return span_number_at(span_of(mock->bytes, MOCK_SIZE), object + offset_of(field), WORD);
}

static bool is_static(enum hotspot_item item) {
    return item <= JVM_CODE_HEAPS || item == JVM_INTERPRETER || item == JVM_CALL_STUB_RETURN ||
           (item >= JVM_MIRROR_CLASS && item <= JVM_FLAG_COUNT && item != JVM_JAVA_HEAP_COLLECTIONS);
}

static bool is_absent(enum hotspot_item item, bool is_old) {
    bool is_only_old = item == JVM_BLOB_CODE_BEGIN || item == JVM_NMETHOD_SCOPES_BEGIN || item == JVM_CLASS_FIELDS;
    bool is_only_new = item == JVM_BLOB_MUTABLE_DATA || item == JVM_CLASS_FIELD_STREAM;
    return is_old ? is_only_new : is_only_old;
}

#define FIRST_NAME(item, name, ...) name,

static void add_tables(struct mock_process *mock, bool is_old) {
    static const char *const names[] = {HOTSPOT_ITEMS(FIRST_NAME)};
    uint64_t fields[JVM_ITEM_COUNT][6] = {0}, types[16][2] = {0}, word_type = add_text(mock, "address");
    unsigned field_count = 0, type_count = 0;
    for (enum hotspot_item item = 0; item < JVM_HAS_EXACT_LINES; item++) {
        g_autofree char *type = g_strdup(names[item] + (*names[item] == '?'));
        char *field = g_strrstr(type, "::");
        if (item == JVM_HAS_LINE_TABLE || is_absent(item, is_old))
            continue;
        if (!field) {
            memcpy(types[type_count++], (uint64_t[]){add_text(mock, type), OBJECT}, sizeof *types);
            continue;
        }
        *field = '\0';
        memcpy(fields[field_count++],
               (uint64_t[]){add_text(mock, type), add_text(mock, field + 2), word_type, is_static(item),
                            offset_of(item), MOCK_STATICS + offset_of(item)},
               sizeof *fields);
    }
    uint64_t field_table = add_bytes(mock, fields, (field_count + 1) * sizeof *fields);
    uint64_t type_table = add_bytes(mock, types, (type_count + 1) * sizeof *types);
    uint64_t constant = add_text(mock, names[JVM_HAS_LINE_TABLE]), constants = ADD_WORDS(mock, constant, 1, 0, 0);
    uint64_t symbols =
        ADD_WORDS(mock, field_table, 48, 0, 8, 16, 24, 32, 40, type_table, 16, 0, 8, constants, 16, 0, 8);
    for (size_t i = 0; hotspot_symbols[i]; i++)
        mock->target.symbols[i] = symbols + i * WORD;
}

static uint64_t add_symbol(struct mock_process *mock, const char *text) {
    uint64_t symbol = reserve(mock, OBJECT);
    mock_set(mock, symbol, JVM_SYMBOL_LENGTH, strlen(text));
    put_bytes(mock, symbol + offset_of(JVM_SYMBOL_BODY), text, strlen(text));
    return symbol;
}

/* Its pool has the source file, the field's name, and then room for the names of methods. */
static uint64_t add_class(struct mock_process *mock, bool is_old) {
    uint64_t class = reserve(mock, OBJECT), pool = reserve(mock, OBJECT + 8 * WORD);
    mock_set(mock, class, JVM_CLASS_NAME, add_symbol(mock, "demo/Shop"));
    mock_set(mock, class, JVM_CLASS_POOL, pool);
    mock_set(mock, class, JVM_CLASS_LAYOUT, FIELD_OFFSET + WORD);
    mock_set(mock, pool, JVM_POOL_HOLDER, class);
    mock_set(mock, pool, JVM_POOL_LENGTH, 3);
    mock_set(mock, pool, JVM_POOL_SOURCE_FILE, 1);
    mock_put(mock, pool + OBJECT + WORD, add_symbol(mock, "Shop.java"));
    mock_put(mock, pool + OBJECT + UINT64_C(2) * WORD, add_symbol(mock, "total"));
    const uint16_t slots[] = {6, 0, 0, 2, 0, 0, FIELD_OFFSET << 2, 0};
    const uint8_t stream[] = {7, 0, 0, 0, 2, 1, 3, 1, FIELD_OFFSET + 1, 1, 1};
    mock_set(mock, class, JVM_CLASS_FIELD_COUNT, 1);
    mock_set(mock, class, is_old ? JVM_CLASS_FIELDS : JVM_CLASS_FIELD_STREAM,
             is_old ? add_bytes(mock, slots, sizeof slots) : add_bytes(mock, stream, sizeof stream));
    return class;
}

void mock_define_method(struct mock_process *mock, uint64_t method, const char *name, uint8_t line) {
    uint64_t part = get(mock, method, JVM_METHOD_CONSTANT_PART), pool = get(mock, part, JVM_CONSTANT_POOL);
    uint64_t index = get(mock, pool, JVM_POOL_LENGTH);
    uint8_t excess = get(mock, MOCK_STATICS, JVM_VERSION) >= 20;
    mock_set(mock, pool, JVM_POOL_LENGTH, index + 1);
    mock_put(mock, pool + OBJECT + index * WORD, add_symbol(mock, name));
    mock_set(mock, part, JVM_CONSTANT_NAME, index);
    const uint8_t lines[] = {0xff, excess, (uint8_t)(2 * line + excess), 4 << 3 | 1, 0};
    put_bytes(mock, part + OBJECT + BYTECODES, lines, sizeof lines);
}

static uint64_t add_method(struct mock_process *mock, uint64_t class, const char *name, uint8_t line) {
    uint64_t method = reserve(mock, OBJECT), part = reserve(mock, OBJECT + BYTECODES + WORD);
    mock_set(mock, method, JVM_METHOD_CONSTANT_PART, part);
    mock_set(mock, part, JVM_CONSTANT_POOL, get(mock, class, JVM_CLASS_POOL));
    mock_set(mock, part, JVM_CONSTANT_WORDS, (OBJECT + BYTECODES) / WORD + 1);
    mock_set(mock, part, JVM_CONSTANT_CODE_SIZE, BYTECODES);
    mock_set(mock, part, JVM_CONSTANT_FLAGS, 1);
    mock_define_method(mock, method, name, line);
    return method;
}

static uint64_t add_code_heap(struct mock_process *mock) {
    uint64_t heap = reserve(mock, OBJECT), list = reserve(mock, OBJECT), low = reserve(mock, CODE_HEAP_BYTES + OBJECT);
    mock_set(mock, heap, JVM_SPACE_LOW, low);
    mock_set(mock, heap, JVM_SPACE_LIMIT, low + CODE_HEAP_BYTES + OBJECT);
    mock_set(mock, heap, JVM_HEAP_SEGMENT_BITS, SEGMENT_BITS);
    uint8_t map[(CODE_HEAP_BYTES + OBJECT) >> SEGMENT_BITS];
    for (size_t i = 0; i < sizeof map; i++)
        map[i] = i < CODE_HEAP_BYTES >> SEGMENT_BITS ? (uint8_t)(i % (CODE_HEAP_BYTES / 2 >> SEGMENT_BITS)) : 0xff;
    mock_set(mock, heap + offset_of(JVM_HEAP_SEGMENT_MAP), JVM_SPACE_LOW, add_bytes(mock, map, sizeof map));
    mock_set(mock, list, JVM_LIST_LENGTH, 1);
    mock_set(mock, list, JVM_LIST_DATA, ADD_WORDS(mock, heap));
    mock_set(mock, MOCK_STATICS, JVM_CODE_HEAPS, list);
    return low;
}

static uint64_t define_blob(struct mock_process *mock, uint64_t block, const char *name) {
    mock_set(mock, block, JVM_BLOCK_USED, true);
    mock_set(mock, block + OBJECT, JVM_BLOB_NAME, add_text(mock, name));
    mock_set(mock, block + OBJECT, JVM_BLOB_SIZE, CODE_HEAP_BYTES / 2 - OBJECT);
    return block + OBJECT;
}

/* Returns the address after its one call. */
static uint64_t define_nmethod(struct mock_process *mock, uint64_t blob, uint64_t class, bool is_old) {
    static const char code[] = "\x55\x48\x83\xec\x10\xe8\0\0\0\0\x48\x83\xc4\x10\x5d\xc3";
    uint64_t inner = add_method(mock, class, "inner", 10), outer = add_method(mock, class, "outer", 20);
    uint8_t scopes[WORD] = {0, 0, 2, 5, 1, 1, 5};
    for (size_t i = 0; i < sizeof scopes; i++)
        scopes[i] += !is_old;
    uint64_t metadata = ADD_WORDS(mock, inner, outer);
    uint64_t old_scopes = add_bytes(mock, scopes, sizeof scopes), pcs = reserve(mock, OBJECT);
    add_bytes(mock, scopes, sizeof scopes);
    mock_set(mock, pcs, JVM_PC_OFFSET, 10);
    mock_set(mock, pcs, JVM_PC_SCOPE, 4);
    put_bytes(mock, blob + OBJECT, code, sizeof code);
    const uint64_t fields[][2] = {{JVM_BLOB_CODE_BEGIN, blob + OBJECT},
                                  {JVM_BLOB_CODE_OFFSET, OBJECT},
                                  {JVM_BLOB_DATA_OFFSET, OBJECT + CODE_BYTES},
                                  {JVM_BLOB_FRAME_SIZE, 4},
                                  {JVM_BLOB_FRAME_COMPLETE, 5},
                                  {JVM_BLOB_MUTABLE_DATA, metadata},
                                  {JVM_BLOB_MUTABLE_SIZE, UINT64_C(2) * WORD},
                                  {JVM_NMETHOD_METHOD, outer},
                                  {JVM_NMETHOD_COMPILE_ID, 1},
                                  {JVM_NMETHOD_OSR_ENTRY, 0},
                                  {JVM_NMETHOD_DEOPT, 0},
                                  {JVM_NMETHOD_METADATA, metadata - blob},
                                  {JVM_NMETHOD_SCOPES_BEGIN, old_scopes},
                                  {JVM_NMETHOD_IMMUTABLE_DATA, blob},
                                  {JVM_NMETHOD_IMMUTABLE_SIZE, pcs + OBJECT + WORD - blob},
                                  {JVM_NMETHOD_PCS, pcs - blob},
                                  {JVM_NMETHOD_PCS_END, pcs + OBJECT - blob}};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        mock_set(mock, blob, (enum hotspot_item)fields[i][0], fields[i][1]);
    return blob + OBJECT + 10;
}

/* Returns the address of its value. */
static uint64_t add_counter(struct mock_process *mock, const char *name) {
    uint32_t data = 24 + (uint32_t)(strlen(name) / WORD + 1) * WORD;
    add_bytes(mock, (uint32_t[]){data + 2 * WORD, 24, 0, 0, data, 0}, 24);
    add_text(mock, name);
    return ADD_WORDS(mock, 0, 0);
}

static void add_counters(struct mock_process *mock) {
    mock->counters = ADD_WORDS(mock, 0, 0, 0, 32);
    mock->loaded = add_counter(mock, "java.cls.loadedClasses");
    mock->unloaded = add_counter(mock, "java.cls.unloadedClasses");
    mock->collections = add_counter(mock, "sun.gc.collector.0.invocations");
    mock->collection_ns = add_counter(mock, "sun.gc.collector.0.time");
    mock->entered = add_counter(mock, "sun.gc.collector.0.lastEntryTime");
    mock->left = add_counter(mock, "sun.gc.collector.0.lastExitTime");
    mock->safepoints = add_counter(mock, "sun.rt.safepoints");
    mock->safepoint_ns = add_counter(mock, "sun.rt.safepointTime");
    mock->stopping_ns = add_counter(mock, "sun.rt.safepointSyncTime");
    add_counter(mock, "sun.rt.createVmBeginTime");
    add_counter(mock, "sun.gc.collector.0.name");
    put_bytes(mock, add_counter(mock, "sun.gc.lastCause"), "System.gc()", sizeof "System.gc()");
    mock_put(mock, mock->loaded, 1);
    mock_set(mock, MOCK_STATICS, JVM_COUNTERS_START, mock->counters);
    mock_set(mock, MOCK_STATICS, JVM_COUNTERS_END, mock->used);
}

static void set_register(struct mock_process *mock, unsigned number, uint64_t value) {
    mock_put(mock, mock->registers + (uint64_t)number * WORD, value);
}

struct mock_process *mock_jvm_new(unsigned version) {
    struct mock_process *mock = mock_new(&hotspot_runtime);
    bool is_old = version < 21;
    add_tables(mock, is_old);
    add_counters(mock);
    mock_set(mock, MOCK_STATICS, JVM_VERSION, version);
    mock_set(mock, MOCK_STATICS, JVM_JAVA_HEAP, reserve(mock, OBJECT));
    uint64_t class = add_class(mock, is_old), low = add_code_heap(mock), queue = reserve(mock, OBJECT);
    uint64_t stub = define_blob(mock, low, "vtable chunks") + OBJECT, interpreter = low + CODE_HEAP_BYTES;
    uint64_t call_stub = interpreter + OBJECT - 1;
    mock->outer_code = define_blob(mock, low + CODE_HEAP_BYTES / 2, "nmethod");
    uint64_t after_call = define_nmethod(mock, mock->outer_code, class, is_old);
    mock->run = add_method(mock, class, "run", 30);
    mock_set(mock, MOCK_STATICS, JVM_INTERPRETER, queue);
    mock_set(mock, MOCK_STATICS, JVM_CALL_STUB_RETURN, call_stub);
    mock_set(mock, queue, JVM_QUEUE_BUFFER, interpreter);
    mock_set(mock, queue, JVM_QUEUE_LIMIT, CODE_BYTES);
    mock_set(mock, queue, JVM_QUEUE_STUBS, 1);

    /* The stub's return address; the compiled frame; the interpreted one; the call stub's. */
    uint64_t sp = mock->stack, bytecode = get(mock, mock->run, JVM_METHOD_CONSTANT_PART) + OBJECT + 4;
    const uint64_t stack[] = {after_call, 0,         0, sp + 104, interpreter, bytecode,  0, 0, 0,
                              0,          mock->run, 0, sp + 120, sp + 128,    call_stub, 0, 0, MOCK_SIZE};
    put_bytes(mock, sp, stack, sizeof stack);
    for (unsigned i = 0; i < 16; i++)
        set_register(mock, i, i ? 0 : ADD_WORDS(mock, 1, class, 0));
    set_register(mock, REGISTER_PC, stub);
    set_register(mock, REGISTER_SP, sp);
    return mock;
}

/* In the layout of 3.12. */
static uint64_t add_python_string(struct mock_process *mock, const char *text) {
    uint64_t string = ADD_WORDS(mock, 1, mock->target.symbols[3], strlen(text), 0, 1 << 2 | 1 << 5 | 1 << 6);
    add_bytes(mock, text, strlen(text));
    return string;
}

struct mock_process *mock_python_new(unsigned minor) {
    struct mock_process *mock = mock_new(&python_runtime);
    uint64_t table[73] = {[35] = 112, [37] = 128, [38] = 136, [39] = 68, [43] = 192, [45] = 8,
                          [65] = 16,  [66] = 32,  [68] = 32,  [69] = 16, [70] = 40};
    memcpy(table, "xdebugpy", sizeof *table);
    mock->target.symbols[0] = add_bytes(mock, table, sizeof table);
    mock->target.symbols[1] = ADD_WORDS(mock, 3 << 24 | minor << 16);
    mock->target.symbols[2] = reserve(mock, WORD);
    mock->target.symbols[3] = reserve(mock, WORD);
    uint64_t code = reserve(mock, 200), lines = ADD_WORDS(mock, 1, 0, 5, 0, UINT64_C(0x02e80000d8));
    __u64 fields[] = {add_python_string(mock, "total"), add_python_string(mock, "shop.py"), lines, 6};
    mock_put(mock, code + 8, mock->target.symbols[2]);
    mock_put(mock, code + 68, fields[3]);
    mock_put(mock, code + 112, fields[1]);
    mock_put(mock, code + 128, fields[0]);
    mock_put(mock, code + 136, lines);
    const struct python_frame frames[] = {{code, 194, python_fingerprint(fields, (__u64[]){strlen("total"), 0})},
                                          {mock->stack, PYTHON_ENTRY}};
    mock->capture = add_bytes(mock, frames, mock->capture_size = sizeof frames);
    return mock;
}

static struct process_memory *publish(struct mock_process *mock) {
    struct process_memory *memory = &mock->target.memory;
    /* A read at the end of the file would mean that the process has ended. */
    g_assert(pwrite(memory->fd, mock->bytes, MOCK_SIZE, 0) == MOCK_SIZE && ftruncate(memory->fd, INT64_MAX) == 0);
    *memory = (struct process_memory){memory->fd, true, 16 * MIB};
    return memory;
}

int mock_attach(struct mock_process *mock) {
    publish(mock);
    return mock->class->attach(&mock->target, &mock->vm);
}

void mock_ask(struct mock_process *mock, enum runtime_operation operation, int64_t time_ns,
              struct runtime_result *ret_result) {
    g_autofree uint8_t *stack = g_memdup2(mock->bytes + mock->stack, STACK_BYTES);
    struct runtime_query query = {
        operation,
        time_ns,
        true,
        {.stack = span_of(stack, STACK_BYTES), .stack_address = mock->stack, .word_size = WORD},
        .capture = span_of(mock->bytes + mock->capture, mock->capture_size)};
    memcpy(query.state.registers, mock->bytes + mock->registers, sizeof query.state.registers);
    if (operation == RUNTIME_NAME_FIELD) {
        query.state.registers[REGISTER_PC] = mock->outer_code + OBJECT;
        query.access.address = query.state.registers[0] + FIELD_OFFSET;
    }
    publish(mock);
    *ret_result = (struct runtime_result){0};
    if (mock->class->operations[operation])
        mock->class->operations[operation](mock->vm, &query, ret_result);
}

void mock_poll(struct mock_process *mock, GArray *activities) {
    if (mock->class->poll)
        mock->class->poll(mock->vm, publish(mock), activities);
}

char *mock_describe(const struct mock_process *mock, const struct runtime_result *result) {
    auto_bytes struct bytes places = {0}, code = {0};
    g_autoptr(json_object) facts = json_object_new_object();
    doc_encode(facts, &places);
    place_writer_encode(mock->target.places, &places, &code);
    struct jit_table *table = jit_table_load(&places);
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < result->count; i++) {
        const struct jit_place *place = jit_table_place(table, result->frames[i].place);
        g_assert(!place == !result->frames[i].place);
        g_string_append_printf(text, "%s%s:%u", i ? " " : "", place ? place->name : "?", place ? place->line : 0);
    }
    jit_table_free(table);
    return g_string_free(text, FALSE);
}
