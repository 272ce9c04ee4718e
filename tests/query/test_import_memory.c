/* Intel's memory samples, made up, since no public recording has false sharing or a HITM from Intel. */
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "arch/registers.h"
#include "base/fd.h"
#include "base/text.h"
#include "common/fixture.h"
#include "elf/elf_file.h"

SUITE(import_memory);

#if defined(__x86_64__)

#define LINE UINT64_C(0x10040)
#define LOAD_HITM UINT64_C(0x10668800842)
#define LOCKED (UINT64_C(2) << PERF_MEM_LOCK_SHIFT)
#define STORE UINT64_C(0x5080144)
enum {
    PID = 100,
    ROUNDS = 50
};

extern const char __executable_start[], __etext[], load_half[], store_half[], add_half[], framed[], after_call[];
__asm__(
    ".pushsection .text\n"
    ".type load_half, @function\nload_half: mov (%rdi), %eax\nret\n.size load_half, . - load_half\n"
    ".type store_half, @function\nstore_half: mov %esi, (%rdi)\nret\n.size store_half, . - store_half\n"
    ".type add_half, @function\nadd_half: add %esi, (%rdi)\nret\n.size add_half, . - add_half\n"
    ".type framed, @function\nframed: pop %rbx\nret\n.size framed, . - framed\n"
    ".type caller, @function\ncaller: push %rbx\ncall load_half\nafter_call: pop %rbx\nret\n.size caller, . - caller\n"
    ".popsection");

static void add_record(struct bytes *file, uint32_t type, uint16_t misc, const void *body, size_t size) {
    struct perf_event_header header = {type, misc, sizeof header + size};
    bytes_put(file, &header, sizeof header);
    bytes_put(file, body, size);
}

static void add_mappings(struct bytes *file) {
    struct mapping {
        uint32_t pid, tid;
        uint64_t start, size, offset;
        uint8_t id_size, reserved[3], id[20];
        uint32_t protection, flags;
        char path[16];
    };
    struct mapping code = {PID,
                           PID,
                           (uintptr_t)__executable_start,
                           (uintptr_t)__etext - (uintptr_t)__executable_start,
                           .id_size = 20,
                           .protection = PROT_EXEC,
                           .path = "/gone/program"};
    g_autoptr(elf_file) self = elf_file_adopt(open_regular_file("/proc/self/exe"));
    if (!self || !hex_decode(self->build_id, code.id, sizeof code.id))
        cr_skip_test("the tests have no build id");
    add_record(file, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID, &code, sizeof code);
    struct mapping data = {PID, PID, 0x10000, 0x1000, .protection = PROT_WRITE, .path = "[heap]"};
    add_record(file, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER, &data, sizeof data);
}

static void begin_file(struct bytes *file, uint64_t more_types) {
    bytes_put(file, "PERFILE2\020\0\0\0\0\0\0\0", 16);
    struct perf_event_attr attr = {.type = PERF_TYPE_RAW,
                                   .size = sizeof attr,
                                   .config = 0x1cd,
                                   .sample_period = 1000,
                                   .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                                  PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN |
                                                  PERF_SAMPLE_DATA_SRC | more_types,
                                   .sample_regs_user = REGISTERS_PERF_MASK};
    add_record(file, 64, 0, &attr, sizeof attr);
    add_mappings(file);
}

static void import_file(const struct bytes *file) {
    const char *path = path_join(scratch, "made-up.data");
    cr_assert(g_file_set_contents(path, (const char *)file->data, (gssize)file->size, NULL));
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    succeed(RINGSIDE("import", "--debug-dir", self, path));
}

struct operation {
    const char *code;
    uint64_t thread, cpu, address, source;
};

/* Returns the contended lines. */
static json_object *import_operations(const struct operation *operations, size_t count, size_t rounds) {
    auto_bytes struct bytes file = {0};
    begin_file(&file, 0);
    for (uint64_t i = 0; i < count * rounds; i++) {
        const struct operation *it = &operations[i % count];
        /* The chain starts where the interrupt came, which is not where the access was. */
        uint64_t sample[] = {(uintptr_t)it->code,
                             PID | (PID + it->thread) << 32,
                             1000000000 + i * 100000,
                             it->address,
                             it->cpu,
                             2,
                             PERF_CONTEXT_USER,
                             (uintptr_t)add_record,
                             it->source};
        add_record(&file, PERF_RECORD_SAMPLE,
                   it->code ? PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP : PERF_RECORD_MISC_GUEST_KERNEL, sample,
                   sizeof sample);
    }
    import_file(&file);
    return ROWS("contention");
}

#define IMPORT(rounds, ...)                              \
    import_operations((struct operation[]){__VA_ARGS__}, \
                      sizeof((struct operation[]){__VA_ARGS__}) / sizeof(struct operation), rounds)

/* Two threads each load and store four bytes, `distance` apart. Returns the worst line. */
static json_object *import_sharing(uint64_t distance) {
    return json_item(IMPORT(ROUNDS, {load_half, 0, 0, LINE, LOAD_HITM}, {load_half, 1, 1, LINE + distance, LOAD_HITM},
                            {store_half, 0, 0, LINE, STORE}, {store_half, 1, 1, LINE + distance, STORE}),
                     0);
}

Test(import_memory, decoded_widths_tell_false_sharing_from_true) {
    json_object *line = import_sharing(4);
    cr_expect_str_eq(json_text(line, "kind"), "false");
    cr_expect_eq(json_int(line, "hitm"), INT64_C(2) * ROUNDS);
    cr_expect_eq(json_int(row_where(json_member(line, "accesses"), "function", "store_half"), "size"), 4);
    cr_expect_eq(json_int(row_where(ROWS("top"), "function", "load_half"), "samples"), INT64_C(2) * ROUNDS);
    cr_expect_str_eq(json_text(import_sharing(2), "kind"), "true");
}

Test(import_memory, a_hitm_takes_two_threads_on_two_cores_and_more_than_one_sample) {
    cr_expect_eq(json_length(IMPORT(ROUNDS, {load_half, 0, 0, LINE, LOAD_HITM}, {store_half, 0, 1, LINE, STORE})), 0);
    cr_expect_eq(json_length(IMPORT(ROUNDS, {load_half, 0, 0, LINE, LOAD_HITM}, {store_half, 1, 0, LINE, STORE})), 0);
    cr_expect_eq(json_length(IMPORT(1, {load_half, 0, 0, LINE, LOAD_HITM}, {store_half, 1, 1, LINE, STORE})), 0);
    json_object *loads = IMPORT(ROUNDS, {load_half, 0, 0, LINE, LOAD_HITM}, {load_half, 1, 1, LINE, LOAD_HITM});
    cr_expect(json_length(loads) == 1 && !json_member(json_item(loads, 0), "kind"));
}

Test(import_memory, writes_that_are_reported_as_loads_are_writes) {
    const struct {
        const char *code;
        uint64_t source;
    } cases[] = {{add_half, LOAD_HITM}, {store_half, LOAD_HITM}, {__etext, LOAD_HITM | LOCKED}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_object *line = json_item(IMPORT(ROUNDS, {cases[i].code, 0, 0, LINE, cases[i].source},
                                             {cases[i].code, 1, 1, LINE + 8, cases[i].source}),
                                      0);
        cr_expect_str_eq(json_text(line, "kind"), "false");
        cr_expect(json_int(json_item(json_member(line, "accesses"), 0), "write"));
    }
}

Test(import_memory, a_guests_time_is_named) {
    IMPORT(ROUNDS, {NULL});
    cr_expect_str_eq(json_text(json_item(ROWS("top"), 0), "function"), "[guest]");
}

/* The operation was in load_half, which "caller" called. Returns whether the sample has kept that caller. */
static bool keeps_caller(const char *interrupted_at) {
    enum {
        STACK_POINTER = 7,
        ADDRESS = 8,
        REGISTERS = 18
    };
    struct {
        uint64_t head[8], abi, registers[REGISTERS], stack_size, stack[2], filled, source;
    } sample = {{(uintptr_t)load_half, PID | (uint64_t)PID << 32, 1000000000, LINE, 0, 2, PERF_CONTEXT_USER,
                 (uintptr_t)interrupted_at},
                PERF_SAMPLE_REGS_ABI_64,
                {[STACK_POINTER] = 0x7000, [ADDRESS] = (uintptr_t)load_half},
                16,
                {(uintptr_t)after_call},
                16,
                LOAD_HITM};
    auto_bytes struct bytes file = {0};
    begin_file(&file, PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    add_record(&file, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP, &sample, sizeof sample);
    import_file(&file);
    row_where(ROWS("top"), "function", "load_half");
    return json_find(ROWS("top"), "function", "caller");
}

Test(import_memory, callers_are_dropped_if_the_stack_may_have_moved_before_the_interrupt) {
    cr_expect(keeps_caller(store_half));
    cr_expect_not(keeps_caller(framed));
}

#endif
