#include "symbols/access.h"

#include <Zydis/Zydis.h>

enum {
    NO_REGISTER = -1
};

struct access_plan {
    bool found, hidden;
    int base, index; /* DWARF numbers */
    uint64_t scale, displacement;
    struct memory_access access;
};

static int dwarf_number(ZydisRegister reg) {
    static const int numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    if (reg == ZYDIS_REGISTER_RIP)
        return REGISTER_PC;
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? numbers[whole - ZYDIS_REGISTER_RAX]
                                                                      : NO_REGISTER;
}

static void plan_instruction(struct access_plan *plan, const ZydisDecodedInstruction *instruction,
                             const ZydisDecodedOperand *operands) {
    uint32_t written = 0;
    for (const ZydisDecodedOperand *operand = operands; operand < operands + instruction->operand_count; operand++) {
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            dwarf_number(operand->reg.value) != NO_REGISTER)
            written |= 1U << dwarf_number(operand->reg.value);
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
            operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
            continue;
        *plan = (struct access_plan){
            .found = true,
            .hidden = operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS,
            .base = dwarf_number(operand->mem.base),
            .index = dwarf_number(operand->mem.index),
            .scale = operand->mem.scale,
            .displacement = (uint64_t)operand->mem.disp.value,
            .access = {.size = operand->size / 8U,
                       .read = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
                       .write = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
                       .atomic = instruction->attributes & ZYDIS_ATTRIB_HAS_LOCK,
                       .stalled = true,
                       .instruction = -instruction->length},
        };
    }
    plan->found &= !(written >> REGISTER_PC & 1) && instruction->mnemonic != ZYDIS_MNEMONIC_NOP;
    plan->hidden |= (plan->base != NO_REGISTER && written >> plan->base & 1) ||
                    (plan->index != NO_REGISTER && written >> plan->index & 1);
}

struct access_plan *access_plan_new(struct span code, size_t sampled_at) {
    struct access_plan *plan = g_new0(struct access_plan, 1);
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    ZydisDecoderContext context;
    for (size_t at = 0; at < sampled_at; at += instruction.length) {
        if (ZYAN_FAILED(
                ZydisDecoderDecodeInstruction(&decoder, &context, code.at + at, span_left(&code) - at, &instruction)))
            break;
        ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
        if (at + instruction.length == sampled_at &&
            ZYAN_SUCCESS(
                ZydisDecoderDecodeOperands(&decoder, &context, &instruction, operands, instruction.operand_count)))
            plan_instruction(plan, &instruction, operands);
    }
    return plan;
}

void access_plan_apply(const struct access_plan *plan, const struct thread_state *state, struct access_list *ret_list) {
    ret_list->hidden = plan->found && plan->hidden;
    ret_list->count = plan->found && !plan->hidden;
    if (!ret_list->count)
        return;
    ret_list->accesses[0] = plan->access;
    ret_list->accesses[0].address = plan->displacement +
                                    (plan->base == NO_REGISTER ? 0 : state->registers[plan->base]) +
                                    (plan->index == NO_REGISTER ? 0 : state->registers[plan->index] * plan->scale);
}
