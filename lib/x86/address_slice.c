#include "x86/address_slice.h"

enum {
    DWARF_SP = 7
};

int x86_dwarf_number(ZydisRegister reg) {
    static const int numbers[GENERAL_REGISTERS] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? numbers[whole - ZYDIS_REGISTER_RAX]
                                                                      : NO_REGISTER;
}

static uint8_t add_term(struct address_slice *slice, struct term term) {
    bool lacks_operand = (term.kind >= TERM_SUM && !term.left) || (term.kind == TERM_SUM && !term.right);
    if (lacks_operand || slice->term_count == TERMS_MAX)
        return 0;
    slice->terms[slice->term_count] = term;
    return (uint8_t)slice->term_count++;
}

static uint8_t constant(struct address_slice *slice, uint64_t value) {
    return add_term(slice, (struct term){TERM_CONSTANT, .constant = value});
}

static uint8_t sum(struct address_slice *slice, uint8_t left, uint8_t right, uint64_t factor) {
    return add_term(slice, (struct term){TERM_SUM, left, right, factor});
}

static uint8_t plus(struct address_slice *slice, uint8_t left, uint64_t value) {
    return left && value ? sum(slice, left, constant(slice, value), 1) : left;
}

static uint8_t low_bits(struct address_slice *slice, uint8_t value, unsigned bits) {
    return bits >= 64 ? value : add_term(slice, (struct term){TERM_MASKED, value, 0, (UINT64_C(1) << bits) - 1});
}

static uint8_t register_value(const struct address_slice *slice, unsigned index, ZydisRegister reg) {
    bool is_high_byte = reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;
    return x86_dwarf_number(reg) == NO_REGISTER || is_high_byte ? 0 : slice->values[index][x86_dwarf_number(reg)];
}

uint8_t address_slice_address(struct address_slice *slice, unsigned index, const ZydisDecodedOperand *operand) {
    const struct block_instruction *instruction = &slice->block->instructions[index];
    const ZydisDecodedOperandMem *memory = &operand->mem;
    uint64_t displacement = (uint64_t)memory->disp.value;
    if (memory->segment == ZYDIS_REGISTER_GS)
        return 0;
    if (memory->base == ZYDIS_REGISTER_RIP)
        return plus(slice, add_term(slice, (struct term){TERM_REGISTER, .constant = REGISTER_PC}),
                    displacement + (uint64_t)(int64_t)(instruction->offset + instruction->decoded.length));
    uint8_t address = memory->base ? plus(slice, register_value(slice, index, memory->base), displacement)
                                   : constant(slice, displacement);
    if (memory->index)
        address = sum(slice, address, register_value(slice, index, memory->index), memory->scale);
    address = low_bits(slice, address, instruction->decoded.address_width);
    if (memory->segment == ZYDIS_REGISTER_FS)
        return sum(slice, address, add_term(slice, (struct term){TERM_THREAD_POINTER}), 1);
    return address;
}

uint8_t address_slice_string_end(struct address_slice *slice, unsigned index, const ZydisDecodedOperand *operand) {
    uint64_t size = operand->size / 8U;
    uint8_t end = index < slice->block->sampled ? register_value(slice, index + 1, operand->mem.base)
                                                : sum(slice, register_value(slice, index, operand->mem.base),
                                                      register_value(slice, index, ZYDIS_REGISTER_RCX), size);
    return plus(slice, end, -size);
}

/* Memory is known only as of the sample. A load gives another value if the location is stored to in between. */
static bool is_stored_between(const struct basic_block *block, unsigned index, const ZydisDecodedOperandMem *location) {
    for (unsigned i = MIN(index, block->sampled); i < MAX(index, block->sampled); i++) {
        const ZydisDecodedOperand *target = &block->instructions[i].operands[0];
        if (block->instructions[i].decoded.operand_count && target->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            target->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE && target->mem.base == location->base &&
            (target->mem.disp.value == location->disp.value || location->base == ZYDIS_REGISTER_RIP) &&
            target->size >= 32 &&
            (location->base != ZYDIS_REGISTER_RIP ||
             target->mem.disp.value + block->instructions[i].offset + block->instructions[i].decoded.length ==
                 location->disp.value + block->instructions[index].offset + block->instructions[index].decoded.length))
            return true;
    }
    return false;
}

uint8_t address_slice_value(struct address_slice *slice, unsigned index, const ZydisDecodedOperand *operand) {
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return constant(slice, operand->imm.value.u);
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return low_bits(slice, register_value(slice, index, operand->reg.value), operand->size);
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->size > 64 ||
        is_stored_between(slice->block, index, &operand->mem))
        return 0;
    /* The first word of the thread control block points to itself. */
    if (operand->mem.segment == ZYDIS_REGISTER_FS && !operand->mem.base && !operand->mem.index &&
        !operand->mem.disp.value)
        return add_term(slice, (struct term){TERM_THREAD_POINTER});
    return add_term(slice,
                    (struct term){TERM_LOADED, address_slice_address(slice, index, operand), 0, operand->size / 8U});
}

/* What an instruction leaves in its first operand, a register. */
static uint8_t result_of(struct address_slice *slice, unsigned index) {
    const struct block_instruction *instruction = &slice->block->instructions[index];
    const ZydisDecodedOperand *target = &instruction->operands[0], *source = &instruction->operands[1];
    uint8_t old = register_value(slice, index, target->reg.value);
    bool by_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    switch (instruction->decoded.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
        return address_slice_value(slice, index, source);
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
        return add_term(slice, (struct term){TERM_SIGN_EXTENDED, address_slice_value(slice, index, source)});
    case ZYDIS_MNEMONIC_LEA:
        return address_slice_address(slice, index, source);
    case ZYDIS_MNEMONIC_ADD:
        return old ? sum(slice, old, address_slice_value(slice, index, source), 1) : 0;
    case ZYDIS_MNEMONIC_SUB:
        return old ? sum(slice, old, address_slice_value(slice, index, source), UINT64_MAX) : 0;
    case ZYDIS_MNEMONIC_SHL:
        return old && by_constant ? sum(slice, constant(slice, 0), old, UINT64_C(1) << (source->imm.value.u & 63)) : 0;
    case ZYDIS_MNEMONIC_AND:
        return by_constant ? add_term(slice, (struct term){TERM_MASKED, old, 0, source->imm.value.u}) : 0;
    case ZYDIS_MNEMONIC_IMUL:
        if (instruction->decoded.operand_count_visible != 3)
            return 0;
        return sum(slice, constant(slice, 0), address_slice_value(slice, index, source),
                   instruction->operands[2].imm.value.u);
    default:
        return 0;
    }
}

unsigned x86_written_registers(const struct block_instruction *instruction) {
    unsigned written = 0;
    for (const ZydisDecodedOperand *operand = instruction->operands;
         operand < instruction->operands + instruction->decoded.operand_count; operand++) {
        bool is_written =
            operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        int number = is_written ? x86_dwarf_number(operand->reg.value) : NO_REGISTER;
        written |= number < 0 ? 0 : 1U << number;
    }
    return written;
}

bool address_slice_overwrites_address(const struct block_instruction *instruction, const ZydisDecodedOperand *operand) {
    if (!operand)
        return false;
    int base = x86_dwarf_number(operand->mem.base), index = x86_dwarf_number(operand->mem.index);
    return x86_written_registers(instruction) & ((base < 0 ? 0 : 1U << base) | (index < 0 ? 0 : 1U << index));
}

/* The register that is an instruction's first operand, if it sets the whole of it. */
static int target_of(const struct block_instruction *instruction) {
    const ZydisDecodedOperand *target = &instruction->operands[0];
    bool is_whole = instruction->decoded.operand_count && target->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                    target->size >= 32 && target->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
    return is_whole ? x86_dwarf_number(target->reg.value) : NO_REGISTER;
}

/* Derives the register values before an instruction from those after it, where it can be undone. */
static void step_back(struct address_slice *slice, unsigned index) {
    const struct block_instruction *instruction = &slice->block->instructions[index];
    const ZydisDecodedOperand *source = &instruction->operands[1];
    uint8_t *before = slice->values[index], *after = slice->values[index + 1];
    unsigned written = x86_written_registers(instruction);
    for (int i = 0; i < GENERAL_REGISTERS; i++)
        before[i] = written >> i & 1 ? 0 : after[i];
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP)
        before[DWARF_SP] =
            plus(slice, after[DWARF_SP], mnemonic == ZYDIS_MNEMONIC_PUSH ? sizeof(uint64_t) : -sizeof(uint64_t));
    int target = target_of(instruction);
    if (target == NO_REGISTER || instruction->operands[0].size != 64)
        return;
    if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) && source->type != ZYDIS_OPERAND_TYPE_MEMORY)
        before[target] = sum(slice, after[target], address_slice_value(slice, index, source),
                             mnemonic == ZYDIS_MNEMONIC_ADD ? UINT64_MAX : 1);
    else if (mnemonic == ZYDIS_MNEMONIC_INC || mnemonic == ZYDIS_MNEMONIC_DEC)
        before[target] = plus(slice, after[target], mnemonic == ZYDIS_MNEMONIC_INC ? UINT64_MAX : 1);
    int copied = mnemonic == ZYDIS_MNEMONIC_MOV && source->type == ZYDIS_OPERAND_TYPE_REGISTER
                     ? x86_dwarf_number(source->reg.value)
                     : NO_REGISTER;
    if (copied != NO_REGISTER && !before[copied])
        before[copied] = after[target];
}

static void step_forward(struct address_slice *slice, unsigned index) {
    const struct block_instruction *instruction = &slice->block->instructions[index];
    uint8_t *after = slice->values[index + 1];
    unsigned written = x86_written_registers(instruction);
    for (int i = 0; i < GENERAL_REGISTERS; i++)
        after[i] = after[i] ?: written >> i & 1 ? 0 : slice->values[index][i];
    int target = target_of(instruction);
    if (target != NO_REGISTER && !after[target])
        after[target] = low_bits(slice, result_of(slice, index), instruction->operands[0].size);
}

void address_slice_init(struct address_slice *slice, const struct basic_block *block) {
    slice->block = block;
    slice->terms[0] = (struct term){TERM_UNKNOWN};
    slice->term_count = 1;
    memset(slice->values, 0, sizeof slice->values);
    for (unsigned i = 0; i < GENERAL_REGISTERS; i++)
        slice->values[block->sampled][i] = add_term(slice, (struct term){TERM_REGISTER, .constant = i});
    for (unsigned i = block->sampled; i-- > 0;)
        step_back(slice, i);
    for (unsigned i = 0; i < block->count; i++)
        step_forward(slice, i);
}
