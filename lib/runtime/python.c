/* The runtime class of CPython 3.11 to 3.13: tells bpf/python.bpf.c where the frames are, and names the code objects
 * that it has found. */
#include <errno.h>

#include "base/u128_map.h"
#include "bpf/python.h"
#include "runtime/runtime_class.h"

enum {
    SYMBOL_RUNTIME,
    SYMBOL_VERSION,
    SYMBOL_CODE_TYPE,
    SYMBOL_STRING_TYPE
};
enum {
    NAME_LENGTH_MAX = 1024,
    LINE_TABLE_MAX = 1 << 20,
    CACHED_BYTES_MAX = 16 << 20,
    CACHE_ENTRY_BYTES = 128,
    DEBUG_OFFSETS_SIZE = 584
};

/* The offsets that only this side needs. */
struct object_layout {
    uint64_t type, code_instructions, bytes_size, bytes_data, string_state, ascii_data;
};

struct code_object {
    const char *name, *file; /* the name is NULL if the object could not be read */
    uint32_t first_line;
    struct span lines;
};

struct python {
    struct runtime_target *target;
    struct python_layout layout;
    struct object_layout objects;
    GPtrArray *codes;
    struct u128_map code_numbers; /* from 1, by address and fingerprint */
    struct u128_map places;       /* plus 1, by the same and the position */
    size_t cached_bytes;
};

static const struct {
    struct python_layout layout;
    struct object_layout objects;
} known_versions[] = {
    /* 3.11 */
    {{40, .interpreter_next = 0, .interpreter_threads = 16, .thread_next = 8, .thread_id = 152, .thread_frame = 56,
      .has_c_frames = true, .c_frame_current = 8, .c_frame_previous = 16, .frame_previous = 48, .frame_code = 32,
      .frame_instruction = 56, .frame_mark = 68, .marks_entries = true, .code_name = 128, .code_file = 112,
      .code_lines = 136, .code_first_line = 72, .string_length = 16},
     {.type = 8, .code_instructions = 184, .bytes_size = 16, .bytes_data = 32, .string_state = 32, .ascii_data = 48}},
    /* 3.12 */
    {{40, .interpreter_next = 0, .interpreter_threads = 72, .thread_next = 8, .thread_id = 136, .thread_frame = 56,
      .has_c_frames = true, .c_frame_current = 0, .c_frame_previous = 8, .frame_previous = 8, .frame_code = 0,
      .frame_instruction = 56, .frame_mark = 70, .code_name = 128, .code_file = 112, .code_lines = 136,
      .code_first_line = 68, .string_length = 16},
     {.type = 8, .code_instructions = 192, .bytes_size = 16, .bytes_data = 32, .string_state = 32, .ascii_data = 40}},
};

/* In 3.13, _PyRuntime starts with a table of offsets, which also covers the free-threaded build. */
static int read_debug_offsets(struct python *python) {
    uint64_t table[DEBUG_OFFSETS_SIZE / sizeof(uint64_t)];
    process_memory_read(&python->target->memory, python->target->symbols[SYMBOL_RUNTIME], table, sizeof table);
    if (memcmp(table, "xdebugpy", sizeof *table) != 0)
        return -ENOTSUP;
    python->layout = (struct python_layout){table[5],
                                            .interpreter_next = (uint16_t)table[8],
                                            .interpreter_threads = (uint16_t)table[9],
                                            .thread_next = (uint8_t)table[21],
                                            .thread_frame = (uint8_t)table[23],
                                            .thread_id = (uint8_t)table[24],
                                            .frame_previous = (uint8_t)table[29],
                                            .frame_code = (uint8_t)table[30],
                                            .frame_instruction = (uint8_t)table[31],
                                            .frame_mark = (uint8_t)table[33],
                                            .code_file = (uint8_t)table[35],
                                            .code_name = (uint8_t)table[37],
                                            .code_lines = (uint8_t)table[38],
                                            .code_first_line = (uint8_t)table[39],
                                            .string_length = (uint8_t)table[69]};
    python->objects = (struct object_layout){.code_instructions = table[43],
                                             .type = table[45],
                                             .bytes_size = table[65],
                                             .bytes_data = table[66],
                                             .string_state = table[68],
                                             .ascii_data = table[70]};
    return 0;
}

static void code_free(void *pointer) {
    struct code_object *code = pointer;
    g_free((void *)code->lines.at);
    g_free(code);
}

static void clear_caches(struct python *python) {
    g_ptr_array_set_size(python->codes, 0);
    u128_map_clear(&python->code_numbers);
    u128_map_clear(&python->places);
    python->cached_bytes = 0;
}

static void detach(void *pointer) {
    struct python *python = pointer;
    clear_caches(python);
    g_ptr_array_unref(python->codes);
    g_free(python);
}

static int attach(struct runtime_target *target, void **ret_vm) {
    struct python python = {target};
    uint64_t version = process_memory_word(&target->memory, target->symbols[SYMBOL_VERSION]) >> 16,
             known = version - 0x030b;
    if (known < G_N_ELEMENTS(known_versions)) {
        python.layout = known_versions[known].layout;
        python.objects = known_versions[known].objects;
    } else if (version != 0x030d || read_debug_offsets(&python) != 0) {
        return -ENOTSUP;
    }
    python.layout.interpreters += target->symbols[SYMBOL_RUNTIME];
    python.codes = g_ptr_array_new_with_free_func(code_free);
    struct python *vm = *ret_vm = g_memdup2(&python, sizeof python);
    target->capture_layout = span_of(&vm->layout, sizeof vm->layout);
    return 0;
}

static bool has_type(struct python *python, uint64_t object, unsigned symbol) {
    return process_memory_word(&python->target->memory, object + python->objects.type) ==
           python->target->symbols[symbol];
}

/* A compact string has its characters after its header, which is longer unless they are ASCII. */
static const char *read_string(struct python *python, uint64_t object) {
    struct process_memory *memory = &python->target->memory;
    uint64_t state = process_memory_number(memory, object + python->objects.string_state, 1), width = state >> 2 & 7;
    uint64_t length = process_memory_word(memory, object + python->layout.string_length);
    bool is_compact = state >> 5 & 1, is_ascii = state >> 6 & 1;
    if (!has_type(python, object, SYMBOL_STRING_TYPE) || !is_compact || length > NAME_LENGTH_MAX)
        return NULL;
    uint64_t data = object + python->objects.ascii_data + (is_ascii ? 0 : python->layout.marks_entries ? 24 : 16);
    g_autofree uint8_t *bytes = process_memory_copy(memory, data, length * width, SIZE_MAX);
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint64_t i = 0; bytes && i < length; i++) {
        gunichar character = (gunichar)span_number_at(span_of(bytes, length * width), i * width, width);
        g_string_append_unichar(text, character && g_unichar_validate(character) ? character : 0xfffd);
    }
    return text->len ? place_writer_intern(python->target->places, text->str) : NULL;
}

static bool read_fields(struct python *python, const struct python_frame *frame, __u64 ret_fields[4]) {
    struct process_memory *memory = &python->target->memory;
    const struct python_layout *layout = &python->layout;
    __u64 name_head[2];
    ret_fields[0] = process_memory_word(memory, frame->address + layout->code_name);
    ret_fields[1] = process_memory_word(memory, frame->address + layout->code_file);
    ret_fields[2] = process_memory_word(memory, frame->address + layout->code_lines);
    ret_fields[3] = process_memory_number(memory, frame->address + layout->code_first_line, sizeof(uint32_t));
    process_memory_read(memory, ret_fields[0] + layout->string_length, name_head, sizeof name_head);
    return has_type(python, frame->address, SYMBOL_CODE_TYPE) &&
           python_fingerprint(ret_fields, name_head) == frame->fingerprint;
}

/* The object may be freed at any moment, so it must be the one that was sampled both before and after. */
static struct code_object read_code(struct python *python, const struct python_frame *frame) {
    struct process_memory *memory = &python->target->memory;
    __u64 fields[4];
    if (!read_fields(python, frame, fields))
        return (struct code_object){0};
    uint64_t size = process_memory_word(memory, fields[2] + python->objects.bytes_size);
    g_autofree uint8_t *lines =
        process_memory_copy(memory, fields[2] + python->objects.bytes_data, size, LINE_TABLE_MAX);
    struct code_object code = {read_string(python, fields[0]), read_string(python, fields[1]), (uint32_t)fields[3],
                               span_of(lines, lines ? size : 0)};
    if (!read_fields(python, frame, fields))
        return (struct code_object){0};
    lines = NULL;
    return code;
}

static const struct code_object *code_of(struct python *python, const struct python_frame *frame) {
    uint32_t number = u128_map_get(&python->code_numbers, frame->address, frame->fingerprint);
    if (number)
        return python->codes->pdata[number - 1];
    struct code_object code = read_code(python, frame);
    if (python->target->memory.has_missed) {
        g_free((void *)code.lines.at);
        return NULL;
    }
    g_ptr_array_add(python->codes, g_memdup2(&code, sizeof code));
    python->cached_bytes += CACHE_ENTRY_BYTES + span_left(&code.lines);
    return python->codes
        ->pdata[(*u128_map_at(&python->code_numbers, frame->address, frame->fingerprint) = python->codes->len) - 1];
}

/* Six bits a byte, and the sign in the lowest bit. */
static uint32_t take_line_step(struct span *table) {
    uint32_t value = 0;
    uint8_t byte = UINT8_MAX;
    for (unsigned shift = 0; byte & 64 && shift < 32; shift += 6) {
        span_read(table, &byte, 1);
        value |= (byte & 63U) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* An entry's first byte has its top bit set, then its form, then how many instructions it covers less 1. Instructions
 * without a line get that of the ones before. */
static uint32_t line_at(const struct code_object *code, int64_t instruction) {
    enum {
        ONE_LINE = 10,
        WITHOUT_COLUMNS = 13,
        WITHOUT_LINE = 15
    };
    uint32_t line = code->first_line;
    for (struct span table = code->lines; span_left(&table) && instruction >= 0;) {
        unsigned head = *table.at++, form = head >> 3 & 15;
        if (!(head & 128))
            continue;
        line += form < ONE_LINE || form == WITHOUT_LINE ? 0
                : form < WITHOUT_COLUMNS                ? form - ONE_LINE
                                                        : take_line_step(&table);
        instruction -= (head & 7) + 1;
    }
    return line;
}

/* False for a frame that the interpreter has made for its own use. */
static bool find_place(struct python *python, const struct python_frame *frame, uint32_t *ret_place) {
    uint64_t key = (uint64_t)frame->fingerprint << 32 | frame->position;
    *ret_place = u128_map_get(&python->places, frame->address, key);
    if ((*ret_place)--)
        return true;
    const struct code_object *code = code_of(python, frame);
    *ret_place = 0;
    if (!code || (code->name && !code->first_line))
        return !code;
    int64_t instruction = ((int64_t)frame->position - (int64_t)(uint32_t)python->objects.code_instructions) / 2;
    *ret_place = place_writer_add(
        python->target->places,
        (struct jit_place){PLACE_PYTHON, .name = code->name, .file = code->file, .line = line_at(code, instruction)});
    *u128_map_at(&python->places, frame->address, key) = *ret_place + 1;
    python->cached_bytes += CACHE_ENTRY_BYTES;
    return true;
}

static void name_capture(void *vm, const struct runtime_query *query, struct runtime_result *result) {
    struct python *python = vm;
    if (python->cached_bytes > CACHED_BYTES_MAX)
        clear_caches(python);
    unsigned settled = 0; /* the frames whose native frame is known */
    for (struct span capture = query->capture; span_left(&capture);) {
        struct python_frame frame;
        span_read(&capture, &frame, sizeof frame);
        uint32_t place = 0;
        if (frame.position == PYTHON_STALE_ENTRY) {
            result->count = settled;
        } else if (frame.position == PYTHON_ENTRY && result->count > settled) {
            settled = result->count;
            result->frames[settled - 1].stack_address = frame.address;
        } else if (frame.position != PYTHON_ENTRY && find_place(python, &frame, &place)) {
            runtime_result_add(result, place);
        }
    }
    result->is_handled = true;
    result->is_partial =
        result->count > settled || span_left(&query->capture) == PYTHON_FRAMES_MAX * sizeof(struct python_frame);
}

const struct runtime_class python_runtime = {
    .module = "[python]",
    .binaries = (const char *const[]){"libpython3.*.so*", "python3.*", "python3", "python", NULL},
    .symbols = (const char *const[]){"_PyRuntime", "Py_Version", "PyCode_Type", "PyUnicode_Type", NULL},
    .attach = attach,
    .detach = detach,
    .operations = {[RUNTIME_NAME_CAPTURE] = name_capture},
};
