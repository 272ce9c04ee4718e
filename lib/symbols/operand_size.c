#include "symbols/operand_size.h"

#include <Zydis/Zydis.h>
#include <unistd.h>

uint32_t operand_size_at(const struct elf_file *file, uint64_t offset, bool write) {
    uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ssize_t size = file->header.e_machine == EM_X86_64 ? pread(file->fd, code, sizeof code, (off_t)offset) : 0;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (size <= 0 || ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code, (size_t)size, &instruction, operands)))
        return 0;
    for (const ZydisDecodedOperand *operand = operands; operand < operands + instruction.operand_count; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
            operand->actions & (write ? ZYDIS_OPERAND_ACTION_MASK_WRITE : ZYDIS_OPERAND_ACTION_MASK_READ))
            return operand->size / 8U;
    return 0;
}
