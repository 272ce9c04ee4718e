#include "unwind/cfi.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <sys/stat.h>

#include "base/u128_map.h"
#include "base/units.h"
#include "elf/go_binary.h"
#include "unwind/debug_frame.h"
#include "unwind/dwarf_expr.h"
#include "unwind/frame_inference.h"
#include "unwind/return_address.h"

#define EH_FRAME_MAX (64 * MIB)
#define UNINDEXED_EH_FRAME_MAX (8 * MIB)

/* ENTRY_CODE_SIZE is how far start-up code may extend past the entry point. The dynamic loader has no CFI for it. */
enum {
    ENTRY_CODE_SIZE = 128,
    EXPRESSION_LENGTH_MAX = 32
};

enum rule_kind {
    RULE_SAVED_AT_OFFSET,
    RULE_REGISTER_PLUS_OFFSET,
    RULE_SAVED_AT_EXPRESSION,
    RULE_EXPRESSION
};

struct rule {
    uint8_t kind, target, source, length;
    int32_t offset; /* for an expression, where it starts in `operations` */
};

/* The first rule gives the CFA, and the rest restore registers. A row without rules means that there is no CFI. */
struct row {
    uint32_t first_rule;
    uint32_t extent; /* bytes from the row's start to the address looked up, inclusive; 0 if unknown */
    uint8_t rule_count, return_register;
    bool signal, outermost;
    bool is_go, switches_stack, is_inferred;
    bool tried_inference;
    bool checked_call;   /* `precedes_entry` has been computed */
    bool precedes_entry; /* no call ends here, so the next address is an entry point and not a return address */
};

static const char *const plt_sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};

struct cfi {
    const struct elf_file *file;
    Dwarf_CFI *dwarf;
    bool is_native, is_i386; /* the binary is for the host's architecture, or for i386 on x86-64 */
    struct go_table go;      /* empty unless the binary is Go */
    bool tried_debug_frame;
    struct debug_sections debug_frame;
    Dwarf_CFI *debug_frame_cfi;
    struct frame_inference *inference;
    uint64_t section_size;
    GElf_Shdr plts[G_N_ELEMENTS(plt_sections)];
    struct u128_map row_numbers; /* by address; from 1 */
    GArray *rows, *rules, *operations;
};

/* Checks how much libdw will read. Without section headers, it reads from .eh_frame_hdr to the end of the file. */
static bool size_is_acceptable(const struct elf_file *file, uint64_t *ret_size) {
    GElf_Shdr frames = {0}, index = {0};
    struct stat status;
    if (elf_file_section(file, ".eh_frame", &frames)) {
        elf_file_section(file, ".eh_frame_hdr", &index);
        *ret_size = MIN(frames.sh_size, INT64_MAX) + MIN(index.sh_size, INT64_MAX);
        return *ret_size <= (index.sh_size ? EH_FRAME_MAX : UNINDEXED_EH_FRAME_MAX);
    }
    *ret_size = fstat(file->fd, &status) == 0 ? (uint64_t)status.st_size : UINT64_MAX;
    return *ret_size <= EH_FRAME_MAX;
}

/* libdw uses .eh_frame_hdr only if it precedes .eh_frame. gold, mold and BOLT put it after, and then a lookup parses
 * every earlier FDE: a tenth of a second in LLVM. This swaps only libelf's copy of the headers. */
static void put_index_first(const struct elf_file *file) {
    GElf_Shdr headers[2];
    Elf_Scn *frames = elf_file_section(file, ".eh_frame", &headers[0]);
    Elf_Scn *index = elf_file_section(file, ".eh_frame_hdr", &headers[1]);
    if (!frames || !index || elf_ndxscn(index) < elf_ndxscn(frames))
        return;
    gelf_update_shdr(frames, &headers[1]);
    gelf_update_shdr(index, &headers[0]);
}

struct cfi *cfi_new(const struct elf_file *file) {
    struct cfi *cfi = g_new0(struct cfi, 1);
    cfi->file = file;
    cfi->rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    cfi->rules = g_array_new(FALSE, FALSE, sizeof(struct rule));
    cfi->operations = g_array_new(FALSE, FALSE, sizeof(Dwarf_Op));
    cfi->is_native = file->header.e_machine == REGISTERS_MACHINE;
    cfi->is_i386 = REGISTERS_MACHINE == EM_X86_64 && file->header.e_machine == EM_386;
    put_index_first(file);
    if ((cfi->is_native || cfi->is_i386) && size_is_acceptable(file, &cfi->section_size))
        cfi->dwarf = dwarf_getcfi_elf(file->elf);
    if ((cfi->is_native || cfi->is_i386) && !go_binary_read_table(file, EH_FRAME_MAX, &cfi->go))
        cfi->go = (struct go_table){0};
    for (size_t i = 0; cfi->is_native && i < G_N_ELEMENTS(plt_sections); i++)
        elf_file_section(file, plt_sections[i], &cfi->plts[i]);
    return cfi;
}

void cfi_free(struct cfi *cfi) {
    if (!cfi)
        return;
    dwarf_cfi_end(cfi->dwarf);
    debug_sections_clear(&cfi->debug_frame);
    frame_inference_free(cfi->inference);
    u128_map_clear(&cfi->row_numbers);
    g_array_unref(cfi->rows);
    g_array_unref(cfi->rules);
    g_array_unref(cfi->operations);
    g_free(cfi);
}

size_t cfi_memory(const struct cfi *cfi) {
    const size_t bytes_per_row = 256; /* our row, and libdw's cache for the function */
    return (cfi->dwarf ? cfi->section_size : 0) + span_left(&cfi->go.all) + cfi->debug_frame.image.size +
           (cfi->inference ? frame_inference_memory(cfi->inference) : 0) + cfi->rows->len * bytes_per_row;
}

static bool fits_offset(Dwarf_Word value) {
    return (int64_t)value == (int32_t)value;
}

/* Translates a DWARF register number, which differs between i386 and x86-64. REGISTER_COUNT if it is not sampled. */
static uint8_t host_register(const struct cfi *cfi, Dwarf_Word number) {
    static const uint8_t of_i386[] = {0, 2, 1, 3, 7, 6, 4, 5, 16};
    if (cfi->is_i386)
        return number < sizeof of_i386 ? of_i386[number] : REGISTER_COUNT;
    return (uint8_t)MIN(number, REGISTER_COUNT);
}

static struct rule expression_rule(struct cfi *cfi, enum rule_kind kind, const Dwarf_Op *operations, size_t length) {
    length = length <= EXPRESSION_LENGTH_MAX ? length : 0; /* an empty expression has no value */
    struct rule rule = {.kind = (uint8_t)kind, .length = (uint8_t)length, .offset = (int32_t)cfi->operations->len};
    for (size_t i = 0; i < length; i++) {
        Dwarf_Op operation = operations[i];
        if (operation.atom >= DW_OP_breg0 && operation.atom <= DW_OP_breg31)
            operation = (Dwarf_Op){DW_OP_bregx, (Dwarf_Word)operation.atom - DW_OP_breg0, operation.number};
        if (operation.atom == DW_OP_bregx)
            operation.number = host_register(cfi, operation.number);
        g_array_append_val(cfi->operations, operation);
    }
    return rule;
}

static struct rule cfa_rule(struct cfi *cfi, const Dwarf_Op *operations, size_t length) {
    if (length == 1 && operations->atom == DW_OP_bregx && host_register(cfi, operations->number) < REGISTER_COUNT &&
        fits_offset(operations->number2))
        return (struct rule){.kind = RULE_REGISTER_PLUS_OFFSET,
                             .source = host_register(cfi, operations->number),
                             .offset = (int32_t)operations->number2};
    return expression_rule(cfi, RULE_EXPRESSION, operations, length);
}

static struct rule register_rule(struct cfi *cfi, const Dwarf_Op *operations, size_t length) {
    if (length == 2 && operations[0].atom == DW_OP_call_frame_cfa && operations[1].atom == DW_OP_plus_uconst &&
        fits_offset(operations[1].number))
        return (struct rule){.kind = RULE_SAVED_AT_OFFSET, .offset = (int32_t)operations[1].number};
    if (length == 1 && operations->atom == DW_OP_regx && host_register(cfi, operations->number) < REGISTER_COUNT)
        return (struct rule){.kind = RULE_REGISTER_PLUS_OFFSET, .source = host_register(cfi, operations->number)};
    if (operations[length - 1].atom == DW_OP_stack_value)
        return expression_rule(cfi, RULE_EXPRESSION, operations, length - 1);
    return expression_rule(cfi, RULE_SAVED_AT_EXPRESSION, operations, length);
}

static struct row compile_row(struct cfi *cfi, Dwarf_Frame *frame, uint64_t address) {
    struct row row = {.first_rule = cfi->rules->len};
    Dwarf_Op *operations = NULL, scratch[3];
    size_t length = 0;
    Dwarf_Addr start = 0;
    int return_register = dwarf_frame_info(frame, &start, NULL, &row.signal);
    row.extent = return_register >= 0 && address - start < UINT32_MAX ? (uint32_t)(address - start + 1) : 0;
    if (return_register < 0 || host_register(cfi, (Dwarf_Word)return_register) == REGISTER_COUNT ||
        dwarf_frame_cfa(frame, &operations, &length) < 0)
        return row;
    row.return_register = host_register(cfi, (Dwarf_Word)return_register);
    struct rule rule = cfa_rule(cfi, operations, length);
    g_array_append_val(cfi->rules, rule);
    for (uint8_t number = 0, target = 0; (target = host_register(cfi, number)) < REGISTER_COUNT; number++) {
        if ((target == REGISTER_SP && !row.signal) ||
            dwarf_frame_register(frame, number, scratch, &operations, &length) < 0)
            continue;
        /* No operations means "unchanged" if there is no array, and "undefined" if there is one. */
        row.outermost |= target == row.return_register && length == 0 && operations;
        if (length == 0)
            continue;
        rule = register_rule(cfi, operations, length);
        rule.target = target;
        g_array_append_val(cfi->rules, rule);
    }
    row.rule_count = (uint8_t)(cfi->rules->len - row.first_rule);
    return row;
}

static bool is_in_plt(const struct cfi *cfi, uint64_t address) {
    for (size_t i = 0; i < G_N_ELEMENTS(cfi->plts); i++)
        if (address - cfi->plts[i].sh_addr < cfi->plts[i].sh_size)
            return true;
    return false;
}

/* lld and mold emit no CFI for the PLT. A stub only jumps, so the frame is as it is right after a call. */
static struct row plt_row(struct cfi *cfi) {
    struct row row = {
        .first_rule = cfi->rules->len, .rule_count = REGISTERS_CALL_PUSHES ? 2 : 1, .return_register = REGISTER_RETURN};
    const struct rule rules[] = {
        {.kind = RULE_REGISTER_PLUS_OFFSET, .source = REGISTER_SP, .offset = REGISTERS_CALL_PUSHES},
        {.kind = RULE_SAVED_AT_OFFSET, .target = REGISTER_RETURN, .offset = -REGISTERS_CALL_PUSHES}};
    g_array_append_vals(cfi->rules, rules, row.rule_count);
    return row;
}

/* For the signal trampolines of arm64's vDSO, musl and Go. The stack pointer is at a ucontext_t, which on arm64 follows
 * a siginfo_t. */
static struct row signal_return_row(struct cfi *cfi) {
    static const uint8_t x86_order[REGISTER_COUNT] = {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16};
    struct row row = {.first_rule = cfi->rules->len,
                      .rule_count = 1 + REGISTER_COUNT,
                      .return_register = REGISTER_PC,
                      .signal = true};
    struct rule rule = {
        .kind = RULE_REGISTER_PLUS_OFFSET, .source = REGISTER_SP, .offset = REGISTERS_HAVE_LINK ? 128 + 184 : 40};
    g_array_append_val(cfi->rules, rule);
    for (int i = 0; i < REGISTER_COUNT; i++) {
        rule = (struct rule){.kind = RULE_SAVED_AT_OFFSET,
                             .target = REGISTERS_HAVE_LINK ? (uint8_t)i : x86_order[i],
                             .offset = i * (int)sizeof(uint64_t)};
        g_array_append_val(cfi->rules, rule);
    }
    return row;
}

static struct rule value_rule(struct cfi *cfi, const struct frame_value *value) {
    Dwarf_Word source = 0; /* in the file's own numbering */
    while (source < REGISTER_COUNT && host_register(cfi, source) != value->source)
        source++;
    Dwarf_Op operations[1 + 2 * FRAME_VALUE_LOADS_MAX] = {{DW_OP_bregx, source, (Dwarf_Word)value->offsets[0]}};
    size_t length = 1;
    for (unsigned i = 1; i <= value->loads; i++) {
        operations[length++] = (Dwarf_Op){DW_OP_deref};
        operations[length++] = (Dwarf_Op){DW_OP_plus_uconst, (Dwarf_Word)value->offsets[i]};
    }
    struct rule rule = cfa_rule(cfi, operations, value->is_known ? length : 0);
    rule.target = value->target;
    return rule;
}

static struct row row_of_layout(struct cfi *cfi, const struct frame_layout *layout) {
    struct row row = {.first_rule = cfi->rules->len,
                      .return_register = REGISTER_RETURN,
                      .signal = layout->kind == FRAME_INJECTED,
                      .outermost = layout->kind == FRAME_OUTERMOST,
                      .switches_stack = layout->kind == FRAME_STACK_SWITCH};
    if (layout->kind == FRAME_UNKNOWN || row.switches_stack)
        return row;
    for (unsigned i = 0; !row.outermost && i < layout->count; i++) {
        struct rule rule = value_rule(cfi, &layout->values[i]);
        g_array_append_val(cfi->rules, rule);
    }
    struct rule pushed = {.kind = RULE_SAVED_AT_OFFSET,
                          .target = REGISTER_RETURN,
                          .offset = cfi->is_i386 ? -(int)sizeof(uint32_t) : -REGISTERS_CALL_PUSHES};
    g_array_append_vals(cfi->rules, &pushed, REGISTERS_CALL_PUSHES || row.outermost ? 1 : 0);
    row.rule_count = (uint8_t)(cfi->rules->len - row.first_rule);
    return row;
}

static bool find_dwarf_frame(struct cfi *cfi, uint64_t address, Dwarf_Frame **ret_frame) {
    if (cfi->dwarf && dwarf_cfi_addrframe(cfi->dwarf, address, ret_frame) == 0)
        return true;
    if (cfi->is_native && !cfi->tried_debug_frame && !cfi->go.function_count)
        cfi->debug_frame_cfi = debug_frame_open(cfi->file, &cfi->debug_frame);
    cfi->tried_debug_frame = true;
    return cfi->debug_frame_cfi && dwarf_cfi_addrframe(cfi->debug_frame_cfi, address, ret_frame) == 0;
}

static struct row find_row(struct cfi *cfi, uint64_t address) {
    g_autofree Dwarf_Frame *frame = NULL;
    if (find_dwarf_frame(cfi, address, &frame))
        return compile_row(cfi, frame, address);
    if (is_in_plt(cfi, address))
        return plt_row(cfi);
    if (cfi->is_native && return_address_is_sigreturn(cfi->file, address))
        return signal_return_row(cfi);
    uint64_t entry = cfi->file->header.e_entry;
    if (!go_table_contains(&cfi->go, address))
        return (struct row){.outermost = entry && address - entry < ENTRY_CODE_SIZE};
    struct frame_layout layout = go_table_frame(&cfi->go, address);
    struct row row = row_of_layout(cfi, &layout);
    row.is_go = true;
    return row;
}

uint32_t cfi_address_number(struct cfi *cfi, uint64_t address) {
    uint32_t *number = u128_map_at(&cfi->row_numbers, address, 0);
    if (G_UNLIKELY(!*number)) {
        struct row row = find_row(cfi, address);
        *number = g_array_append_val(cfi->rows, row)->len;
    }
    return *number - 1;
}

static struct row *row_at(struct cfi *cfi, uint64_t address) {
    uint32_t number = cfi_address_number(cfi, address);
    return &g_array_index(cfi->rows, struct row, number);
}

static G_GNUC_NO_INLINE void infer_row(struct cfi *cfi, struct code_address at, struct row *row) {
    row->tried_inference = true;
    if (REGISTERS_MACHINE != EM_X86_64 || !cfi->is_native || row->is_go)
        return;
    cfi->inference = cfi->inference ?: frame_inference_new(cfi->file);
    struct frame_layout layout = {FRAME_UNKNOWN};
    row->tried_inference = frame_inference_at(cfi->inference, at.address + at.is_call, at.is_call, &layout);
    if (layout.kind == FRAME_UNKNOWN)
        return;
    uint32_t extent = row->extent;
    *row = row_of_layout(cfi, &layout);
    row->extent = extent;
    row->is_inferred = row->tried_inference = true;
}

/* Whether a row says that nothing has been pushed, although the code before the address seems to push. Hand-written
 * assembly often has .cfi_startproc and no other directive. */
static bool may_ignore_pushes(const struct cfi *cfi, const struct row *row, uint64_t address) {
    enum {
        CODE_CHECKED = 256
    };
    const struct rule *rule = &g_array_index(cfi->rules, struct rule, row->first_rule);
    if (REGISTERS_MACHINE != EM_X86_64 || !cfi->is_native || row->extent <= 1 || !row->rule_count || row->outermost ||
        rule->kind != RULE_REGISTER_PLUS_OFFSET || rule->source != REGISTER_SP || rule->offset != REGISTERS_CALL_PUSHES)
        return false;
    uint8_t code[CODE_CHECKED] = {0};
    size_t size = MIN(row->extent - 1, sizeof code);
    elf_file_read_code(cfi->file, address + 1 - row->extent, code, size);
    const uint8_t *first = code + (memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0);
    return (first[*first == 0x41] & 0xf8) == 0x50 || memmem(code, size, "\x48\x83\xec", 3) ||
           memmem(code, size, "\x48\x81\xec", 3);
}

/* The row for an address, inferred from the code if need be. Start-up code has no caller, so nothing is inferred for
 * it. */
static const struct row *row_to_unwind(struct cfi *cfi, struct code_address at, const struct thread_state *state) {
    struct row *row = row_at(cfi, at.address);
    if (G_UNLIKELY(at.is_call && !row->checked_call))
        row->precedes_entry = !return_address_follows_call(cfi->file, at.address + 1);
    if (G_UNLIKELY(row->rule_count && !row->tried_inference) && !may_ignore_pushes(cfi, row, at.address))
        row->tried_inference = true;
    if (G_UNLIKELY(!row->tried_inference) && !(at.is_call && row->precedes_entry) &&
        !(row->outermost && state->registers[REGISTER_FP] == 0))
        infer_row(cfi, at, row);
    row->checked_call |= at.is_call;
    return row;
}

static bool evaluate(const struct cfi *cfi, const struct rule *rule, const struct thread_state *state, uint64_t cfa,
                     uint64_t *ret_value) {
    uint64_t location = cfa + (uint64_t)(int64_t)rule->offset;
    if (rule->kind == RULE_REGISTER_PLUS_OFFSET) {
        *ret_value = state->registers[rule->source] + (uint64_t)(int64_t)rule->offset;
        return state->known >> rule->source & 1;
    }
    if (rule->kind != RULE_SAVED_AT_OFFSET &&
        (!rule->length || !dwarf_expr_evaluate(&g_array_index(cfi->operations, Dwarf_Op, rule->offset), rule->length,
                                               state, cfa, &location)))
        return false;
    if (rule->kind == RULE_EXPRESSION) {
        *ret_value = location;
        return true;
    }
    /* In an epilogue, the rule of a register that has been popped still points at its slot, below the stack. */
    if (rule->kind == RULE_SAVED_AT_OFFSET && location < state->stack_address && rule->target != REGISTER_PC) {
        *ret_value = state->registers[rule->target];
        return state->known >> rule->target & 1;
    }
    return thread_state_read(state, location, state->word_size, ret_value);
}

/* On arm64, GCC bases the CFA on the stack pointer even if it keeps a frame pointer. Only the frame record shows that
 * it keeps one. Returns the rule that locates the frame record, or NULL. */
static const struct rule *frame_record_rule(const struct cfi *cfi, const struct row *row) {
    const struct rule *rules = &g_array_index(cfi->rules, struct rule, row->first_rule);
    for (unsigned i = 1; REGISTERS_HAVE_LINK && !row->signal && i + 1 < row->rule_count; i++) {
        const struct rule *pointer = &rules[i], *link = &rules[i + 1];
        if (pointer->target == REGISTER_FP && pointer->kind == RULE_SAVED_AT_OFFSET &&
            link->target == REGISTER_RETURN && link->kind == RULE_SAVED_AT_OFFSET &&
            (int64_t)link->offset - pointer->offset == sizeof(uint64_t))
            return pointer;
    }
    return NULL;
}

/* Computes the CFA from the frame record. For the caller of code without CFI, whose stack pointer is unknown. */
static bool cfa_from_frame_record(const struct cfi *cfi, const struct row *row, const struct thread_state *state,
                                  uint64_t *ret_address) {
    const struct rule *record = frame_record_rule(cfi, row);
    if (!record || !(state->known >> REGISTER_FP & 1) || state->registers[REGISTER_FP] < state->registers[REGISTER_SP])
        return false;
    *ret_address = state->registers[REGISTER_FP] - (uint64_t)(int64_t)record->offset;
    return true;
}

enum cfi_step cfi_step(struct cfi *cfi, struct code_address at, struct thread_state *state) {
    const struct row *row = row_to_unwind(cfi, at, state);
    /* Go's goroutines return to the second byte of goexit. */
    if (G_UNLIKELY(at.is_call && row->precedes_entry) && !(row->is_go && row->outermost))
        return CFI_NO_CALL;
    if (row->outermost && (row->rule_count || state->registers[REGISTER_FP] == 0))
        return CFI_OUTERMOST;
    if (row->rule_count == 0)
        return row->switches_stack ? CFI_FRAME_POINTER : CFI_NO_ROW;
    const struct rule *rules = &g_array_index(cfi->rules, struct rule, row->first_rule);
    uint64_t cfa = 0, values[REGISTER_COUNT + 1] = {0}, known = state->known | UINT64_C(1) << REGISTER_SP;
    if (!evaluate(cfi, &rules[0], state, 0, &cfa) && !cfa_from_frame_record(cfi, row, state, &cfa))
        return CFI_UNREADABLE;
    for (unsigned i = 1; i < row->rule_count; i++) {
        uint64_t bit = UINT64_C(1) << rules[i].target;
        known = evaluate(cfi, &rules[i], state, cfa, &values[i]) ? known | bit : known & ~bit;
    }
    if (!(known >> row->return_register & 1))
        return CFI_UNREADABLE;

    state->registers[REGISTER_SP] = cfa;
    for (unsigned i = 1; i < row->rule_count; i++)
        state->registers[rules[i].target] = values[i];
    state->known = known;
    state->registers[REGISTER_PC] = state->registers[row->return_register] & REGISTERS_CODE_ADDRESS_MASK;
    return row->signal ? CFI_INTERRUPTED : row->is_inferred ? CFI_INFERRED_CALLER : CFI_CALLER;
}

enum frame_pointer_use cfi_frame_pointer_use(struct cfi *cfi, struct code_address at,
                                             const struct thread_state *state) {
    const struct row *row = row_to_unwind(cfi, at, state);
    if (row->rule_count == 0)
        return row->switches_stack ? FRAME_POINTER_KEPT : FRAME_POINTER_UNKNOWN;
    const struct rule *rule = &g_array_index(cfi->rules, struct rule, row->first_rule);
    bool has_go_frame = row->is_go && !cfi->is_i386 && rule->offset > REGISTERS_CALL_PUSHES;
    if (row->outermost)
        return FRAME_POINTER_OUTERMOST;
    if (has_go_frame || (rule->kind == RULE_REGISTER_PLUS_OFFSET && rule->source == REGISTER_FP) ||
        frame_record_rule(cfi, row))
        return FRAME_POINTER_KEPT;
    return row->is_inferred && rule->offset > REGISTERS_CALL_PUSHES ? FRAME_POINTER_UNKNOWN : FRAME_POINTER_OMITTED;
}

bool cfi_may_start_stack(struct cfi *cfi, uint64_t address) {
    const struct row *row = row_at(cfi, address);
    return !row->signal && !row->is_go && row->extent <= 1;
}

bool cfi_lacks_row(struct cfi *cfi, uint64_t address) {
    uint64_t offset = 0;
    return elf_segments_offset(cfi->file->segments, address, &offset) && row_at(cfi, address)->rule_count == 0;
}

bool cfi_boundary_before(struct cfi *cfi, uint64_t address, uint64_t *ret_start) {
    uint32_t extent = row_at(cfi, address)->extent;
    if (extent)
        *ret_start = address + 1 - extent;
    return extent;
}

bool cfi_preserves_registers(const struct cfi *cfi) {
    return !cfi->go.function_count;
}
