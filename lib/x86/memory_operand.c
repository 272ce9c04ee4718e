#include "x86/memory_operand.h"

#include <Zydis/Zydis.h>
#include <unistd.h>

struct memory_operand memory_operand_at(const struct elf_file *file, uint64_t offset, bool prefers_write) {
    uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ssize_t size = file->header.e_machine == EM_X86_64 ? pread(file->fd, code, sizeof code, (off_t)offset) : 0;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (size <= 0 || ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code, (size_t)size, &instruction, operands)))
        return (struct memory_operand){0};
    struct memory_operand found = {0};
    for (const ZydisDecodedOperand *operand = operands; operand < operands + instruction.operand_count; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type == ZYDIS_MEMOP_TYPE_MEM &&
            !(prefers_write ? found.writes : found.reads))
            found = (struct memory_operand){operand->size / 8U, operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
                                            operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE};
    return found;
}
