/* The frame layout is known at a return instruction. A search finds any path to a return, and the layout is then
 * propagated back along the path, undoing one instruction at a time. The layout at each address on the path is cached,
 * so that later searches can stop there. In this file, a layout's first value is the return address, since code may
 * move it before returning. */
#include "unwind/frame_inference.h"

#include <Zydis/Zydis.h>

#include "base/u128_map.h"

/* SEARCH_BUDGET is how many instructions one search may decode, which takes some milliseconds. Unrolled compute kernels
 * need thousands. */
enum {
    SEARCH_BUDGET = 30000,
    CREDIT_MAX = 10 * SEARCH_BUDGET, /* a token bucket: searches drain it, and each lookup refills it */
    CREDIT_PER_LOOKUP = 64,
    BUFFER_SIZE = 1024,
    MUSL_NAMES_SIZE_MAX = 1 << 16,
    OFFSET_MAX = 1 << 28,
    EPILOGUE_LENGTH_MAX = 4,
    WORD = 8
};

/* x86-64's DWARF numbers, whatever the host is. */
enum {
    RBX = 3,
    RBP = 6,
    RSP = 7,
    R12 = 12,
    NO_REGISTER = 16
};

struct frame_inference {
    const struct elf_file *file;
    ZydisDecoder decoder;
    struct u128_map layout_numbers; /* by address; from 1 */
    GArray *layouts;                /* the first is the unknown one */
    uint8_t buffer[BUFFER_SIZE];
    uint64_t buffer_address;
    size_t buffer_size;
    int credit;
};

struct instruction {
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* An instruction that a search has reached. */
struct node {
    uint64_t address;
    int previous; /* its index, or -1 */
};

struct path_search {
    struct frame_inference *inference;
    GArray *nodes;
    GQueue pending; /* node indexes; the head is next */
    struct u128_map seen;
    int budget;
    bool loops; /* a path leads back to the start */
};

struct frame_inference *frame_inference_new(const struct elf_file *file) {
    struct frame_inference *inference = g_new0(struct frame_inference, 1);
    inference->file = file;
    inference->credit = CREDIT_MAX;
    inference->layouts = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct frame_layout)), 1);
    ZydisDecoderInit(&inference->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return inference;
}

void frame_inference_free(struct frame_inference *inference) {
    if (!inference)
        return;
    u128_map_clear(&inference->layout_numbers);
    g_array_unref(inference->layouts);
    g_free(inference);
}

size_t frame_inference_memory(const struct frame_inference *inference) {
    return inference->layout_numbers.capacity * sizeof(struct u128_map_slot) +
           inference->layouts->len * sizeof(struct frame_layout);
}

static bool decode(struct frame_inference *inference, uint64_t address, struct instruction *ret_instruction) {
    uint64_t at = address - inference->buffer_address;
    if (at >= inference->buffer_size || inference->buffer_size - at < ZYDIS_MAX_INSTRUCTION_LENGTH) {
        /* Paths are also decoded backwards, so centre the buffer on the address. */
        at = address < inference->buffer_address &&
                     elf_segments_offset(inference->file->segments, address - BUFFER_SIZE / 2, &(uint64_t){0})
                 ? BUFFER_SIZE / 2
                 : 0;
        inference->buffer_address = address - at;
        inference->buffer_size = elf_file_read_code(inference->file, address - at, inference->buffer, BUFFER_SIZE);
    }
    return at < inference->buffer_size &&
           ZYAN_SUCCESS(ZydisDecoderDecodeFull(&inference->decoder, inference->buffer + at, inference->buffer_size - at,
                                               &ret_instruction->decoded, ret_instruction->operands));
}

/* The DWARF number of a 64-bit general register; else NO_REGISTER. */
static uint8_t dwarf_number(ZydisRegister name) {
    static const uint8_t numbers[] = {0, 2, 1, RBX, RSP, RBP, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15 ? numbers[name - ZYDIS_REGISTER_RAX] : NO_REGISTER;
}

static struct frame_value sum_of(uint8_t source, int64_t offset) {
    bool is_known = source != NO_REGISTER && offset > -OFFSET_MAX && offset < OFFSET_MAX;
    return (struct frame_value){.source = source, .is_known = is_known, .offsets = {is_known ? (int32_t)offset : 0}};
}

static struct frame_value word_at(struct frame_value address) {
    address.loads = 1;
    return address;
}

static struct frame_value address_in(const ZydisDecodedOperand *operand) {
    bool is_plain = operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.index == ZYDIS_REGISTER_NONE &&
                    operand->mem.segment != ZYDIS_REGISTER_FS && operand->mem.segment != ZYDIS_REGISTER_GS;
    return is_plain ? sum_of(dwarf_number(operand->mem.base), operand->mem.disp.value) : sum_of(NO_REGISTER, 0);
}

static uint8_t register_in(const ZydisDecodedOperand *operand) {
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? dwarf_number(operand->reg.value) : NO_REGISTER;
}

static struct frame_value value_of(const ZydisDecodedOperand *operand) {
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->size == 64 ? word_at(address_in(operand))
                                                                             : sum_of(register_in(operand), 0);
}

/* Puts `inner` in place of the value's register and its first `skipped` loads. */
static void substitute(struct frame_value *value, unsigned skipped, struct frame_value inner) {
    unsigned rest = value->loads - skipped;
    int64_t offset = (int64_t)inner.offsets[inner.loads] + value->offsets[skipped];
    inner.target = value->target;
    if (!inner.is_known || inner.loads + rest > FRAME_VALUE_LOADS_MAX || ABS(offset) >= OFFSET_MAX) {
        *value = (struct frame_value){.target = value->target};
        return;
    }
    inner.offsets[inner.loads] = (int32_t)offset;
    for (unsigned i = 1; i <= rest; i++)
        inner.offsets[++inner.loads] = value->offsets[skipped + i];
    *value = inner;
}

static void undo_assignment(struct frame_layout *layout, uint8_t changed, struct frame_value new_value) {
    for (struct frame_value *value = layout->values; value < layout->values + layout->count; value++)
        if (value->is_known && value->source == changed)
            substitute(value, 0, new_value);
}

static void undo_store(struct frame_layout *layout, struct frame_value address, struct frame_value stored) {
    for (struct frame_value *value = layout->values; value < layout->values + layout->count; value++)
        if (address.is_known && value->is_known && value->loads && value->source == address.source &&
            value->offsets[0] == address.offsets[0])
            substitute(value, 1, stored);
}

static void undo_pop(struct frame_layout *layout, uint8_t target) {
    undo_assignment(layout, target, word_at(sum_of(RSP, -WORD)));
    undo_assignment(layout, RSP, sum_of(RSP, WORD));
}

/* For any other instruction: the registers that it writes are unknown before it. */
static void undo_any(struct frame_layout *layout, const struct instruction *instruction) {
    for (unsigned i = 0; i < instruction->decoded.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            undo_assignment(
                layout, dwarf_number(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value)),
                sum_of(NO_REGISTER, 0));
    }
}

static bool is_at_epilogue(struct frame_inference *inference, uint64_t address) {
    struct instruction next;
    for (unsigned i = 0; i < EPILOGUE_LENGTH_MAX && decode(inference, address, &next); i++) {
        if (next.decoded.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE || next.decoded.mnemonic == ZYDIS_MNEMONIC_NOP ||
            next.decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64 || next.decoded.mnemonic == ZYDIS_MNEMONIC_RET)
            return next.decoded.mnemonic == ZYDIS_MNEMONIC_RET;
        address += next.decoded.length;
    }
    return false;
}

/* The stack is normally aligned at a call. So an empty frame after a call shows that the callee does not return, and
 * that the path has fallen through into the next function. */
static void undo_call(struct frame_layout *layout, bool is_before_return) {
    const struct frame_value *link = &layout->values[0];
    if (!is_before_return && link->source == RSP && link->loads == 1 && link->offsets[0] == 0)
        undo_assignment(layout, RSP, sum_of(NO_REGISTER, 0));
    for (unsigned number = 0; number < R12; number++)
        if (number != RBX && number != RBP && number != RSP)
            undo_assignment(layout, (uint8_t)number, sum_of(NO_REGISTER, 0));
}

static void undo(struct frame_layout *layout, const struct instruction *instruction) {
    const ZydisDecodedOperand *first = &instruction->operands[0], *second = &instruction->operands[1];
    ZydisMnemonic mnemonic =
        instruction->decoded.operand_width == 64 ? instruction->decoded.mnemonic : ZYDIS_MNEMONIC_INVALID;
    uint8_t target = instruction->decoded.operand_count ? register_in(first) : NO_REGISTER;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_PUSHFQ) {
        undo_store(layout, sum_of(RSP, 0),
                   sum_of(mnemonic == ZYDIS_MNEMONIC_PUSH && target != RSP ? target : NO_REGISTER, 0));
        undo_assignment(layout, RSP, sum_of(RSP, -WORD));
    } else if (mnemonic == ZYDIS_MNEMONIC_POP && target == RSP) {
        undo_assignment(layout, RSP, word_at(sum_of(RSP, 0)));
    } else if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_POPFQ) {
        undo_pop(layout, mnemonic == ZYDIS_MNEMONIC_POP ? target : NO_REGISTER);
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
        undo_pop(layout, RBP);
        undo_assignment(layout, RSP, sum_of(RBP, 0));
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV && target == NO_REGISTER) {
        undo_store(layout, address_in(first), value_of(second));
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV || mnemonic == ZYDIS_MNEMONIC_LEA) {
        undo_assignment(layout, target, mnemonic == ZYDIS_MNEMONIC_MOV ? value_of(second) : address_in(second));
    } else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
               second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        undo_assignment(layout, target,
                        sum_of(target, mnemonic == ZYDIS_MNEMONIC_ADD ? second->imm.value.s : -second->imm.value.s));
    } else {
        undo_any(layout, instruction);
    }
}

static struct frame_layout layout_at_return(void) {
    static const uint8_t preserved[] = {RSP, RBP, RBX, R12, R12 + 1, R12 + 2, R12 + 3};
    struct frame_layout layout = {FRAME_CALLED, G_N_ELEMENTS(preserved)};
    for (unsigned i = 0; i < layout.count; i++) {
        layout.values[i] = i == 0 ? word_at(sum_of(RSP, 0)) : sum_of(preserved[i], 0);
        layout.values[i].target = preserved[i];
    }
    return layout;
}

/* A jump through the global offset table is a tail call. */
static bool leaves_function(const struct instruction *instruction) {
    const ZydisDecodedOperand *target = &instruction->operands[0];
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_RET ||
           (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_JMP && target->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            target->mem.base == ZYDIS_REGISTER_RIP);
}

/* Replaces the first value, the return address, by the caller's stack pointer, which is just above it. */
static struct frame_layout with_caller_stack_pointer(struct frame_layout layout) {
    struct frame_value *first = &layout.values[0];
    if (!first->is_known || !first->loads || first->offsets[first->loads] ||
        (first->source == RSP && first->offsets[0] < 0))
        return (struct frame_layout){FRAME_UNKNOWN};
    first->offsets[--first->loads] += WORD;
    return layout;
}

static void cache_layout(struct frame_inference *inference, uint64_t address, const struct frame_layout *layout) {
    GArray *layouts = inference->layouts;
    if (memcmp(layout, &g_array_index(layouts, struct frame_layout, layouts->len - 1), sizeof *layout) != 0)
        g_array_append_vals(layouts, layout, 1);
    *u128_map_at(&inference->layout_numbers, address, 0) = layouts->len;
}

static struct node node_at(const struct path_search *search, int index) {
    return g_array_index(search->nodes, struct node, index);
}

/* `layout` is that of node `index`. Returns whether it could be propagated back to the start of the search. */
static bool propagate_back(struct path_search *search, int index, struct frame_layout layout) {
    struct instruction instruction;
    for (; layout.values[0].is_known; search->budget--) {
        cache_layout(search->inference, node_at(search, index).address, &layout);
        if (node_at(search, index).previous < 0)
            return true;
        uint64_t next = node_at(search, index).address;
        index = node_at(search, index).previous;
        if (!decode(search->inference, node_at(search, index).address, &instruction))
            break;
        if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_CALL)
            undo_call(&layout, is_at_epilogue(search->inference, next));
        else
            undo(&layout, &instruction);
    }
    return false;
}

static void add_node(struct path_search *search, uint64_t address, int previous, bool at_front) {
    uint32_t *seen = u128_map_at(&search->seen, address, 0);
    search->loops |= *seen && address == node_at(search, 0).address;
    if (*seen)
        return;
    *seen = 1;
    (at_front ? g_queue_push_head : g_queue_push_tail)(&search->pending, GUINT_TO_POINTER(search->nodes->len));
    g_array_append_vals(search->nodes, &(struct node){address, previous}, 1);
}

/* Forward branches come first, since they lead out of loops. What follows a call comes last, since it may not run. */
static void add_successors(struct path_search *search, int index, const struct instruction *instruction) {
    uint64_t address = node_at(search, index).address, next = address + instruction->decoded.length;
    ZydisInstructionCategory category = instruction->decoded.meta.category;
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    ZyanU64 target = 0;
    bool jumps = (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR) &&
                 instruction->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                 ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(&instruction->decoded, instruction->operands, address, &target));
    if (jumps && target <= address)
        add_node(search, target, index, true);
    if (category != ZYDIS_CATEGORY_UNCOND_BR && category != ZYDIS_CATEGORY_RET &&
        category != ZYDIS_CATEGORY_INTERRUPT && mnemonic != ZYDIS_MNEMONIC_UD2 && mnemonic != ZYDIS_MNEMONIC_HLT)
        add_node(search, next, index, category != ZYDIS_CATEGORY_CALL);
    if (jumps && target > address)
        add_node(search, target, index, true);
}

/* Returns whether the layout at the start of the search is now known. */
static bool visit_node(struct path_search *search, int index) {
    struct frame_inference *inference = search->inference;
    uint32_t number = u128_map_get(&inference->layout_numbers, node_at(search, index).address, 0);
    struct instruction instruction;
    if (number)
        return propagate_back(search, index, g_array_index(inference->layouts, struct frame_layout, number - 1));
    if (!decode(inference, node_at(search, index).address, &instruction))
        return false;
    if (leaves_function(&instruction))
        return propagate_back(search, index, layout_at_return());
    add_successors(search, index, &instruction);
    return false;
}

/* Returns whether a path led back to the address. */
static bool search_from(struct frame_inference *inference, uint64_t address) {
    struct path_search search = {inference, g_array_new(FALSE, FALSE, sizeof(struct node)), .budget = SEARCH_BUDGET};
    add_node(&search, address, -1, true);
    bool is_found = false;
    while (!is_found && search.pending.length && search.budget-- > 0)
        is_found = visit_node(&search, GPOINTER_TO_INT(g_queue_pop_head(&search.pending)));
    /* Cache the failure, or each sample in this code would repeat the search. */
    for (unsigned i = 0; !is_found && i < (search.budget < SEARCH_BUDGET * 9 / 10 ? search.nodes->len : 1); i++) {
        uint32_t *number = u128_map_at(&inference->layout_numbers, node_at(&search, (int)i).address, 0);
        *number = *number ?: 1;
    }
    g_array_unref(search.nodes);
    g_queue_clear(&search.pending);
    u128_map_clear(&search.seen);
    inference->credit -= SEARCH_BUDGET - search.budget;
    return search.loops;
}

/* How musl starts programs and threads: exit(main()) and pthread_exit(start()). Both call through a pointer, move the
 * result to the first argument, and then make a call. */
static bool passes_result_on(const struct elf_file *file, uint64_t address) {
    return !elf_file_has_code(file, address - 5, "\xe8") &&
           (elf_file_has_code(file, address, "\x89\xc7\xe8") || elf_file_has_code(file, address, "\x48\x89\xc7\xe8"));
}

/* musl's shared library is also its dynamic loader, and exports the loader's last stage. */
static bool is_musl(const struct elf_file *file) {
    static const char name[] = "\0__dls3";
    GElf_Shdr header;
    const Elf_Data *names = elf_section_data(elf_file_section(file, ".dynstr", &header), MUSL_NAMES_SIZE_MAX);
    return names && memmem(names->d_buf, names->d_size, name, sizeof name);
}

/* Recognises static musl, which has no __dls3. A new thread sets its signal mask, loads its argument and makes the
 * call. */
static bool follows_system_call(const struct elf_file *file, uint64_t address) {
    return elf_file_has_code(file, address - 8, "\x0f\x05\x48\x8b");
}

bool frame_inference_at(struct frame_inference *inference, uint64_t address, bool follows_call,
                        struct frame_layout *ret_layout) {
    bool is_new = !u128_map_get(&inference->layout_numbers, address, 0);
    inference->credit = MIN(inference->credit + CREDIT_PER_LOOKUP, CREDIT_MAX);
    if (is_new && inference->credit < SEARCH_BUDGET)
        return false;
    bool may_loop = !is_new || search_from(inference, address);
    struct frame_layout layout = g_array_index(inference->layouts, struct frame_layout,
                                               u128_map_get(&inference->layout_numbers, address, 0) - 1);
    if (follows_call)
        undo_call(&layout, is_at_epilogue(inference, address));
    *ret_layout = with_caller_stack_pointer(layout);
    if (ret_layout->kind == FRAME_UNKNOWN && follows_call && passes_result_on(inference->file, address) &&
        (!may_loop || is_musl(inference->file) || follows_system_call(inference->file, address)))
        ret_layout->kind = FRAME_OUTERMOST;
    return true;
}
