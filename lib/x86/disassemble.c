#include "x86/disassemble.h"

#include <Zydis/Zydis.h>

bool disassemble(struct span code, uint64_t address, struct instruction_text *ret_instruction) {
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!span_left(&code) ||
        ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.at, span_left(&code), &instruction, operands)))
        return false;
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              (ZyanUPointer)ZYDIS_PADDING_DISABLED);
    *ret_instruction = (struct instruction_text){.size = instruction.length};
    ZydisFormatterFormatInstruction(&formatter, &instruction, operands, instruction.operand_count_visible,
                                    ret_instruction->text, sizeof ret_instruction->text, address, NULL);
    if (instruction.operand_count && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operands[0].imm.is_relative)
        ret_instruction->target = address + instruction.length + (uint64_t)operands[0].imm.value.s;
    return true;
}
