#include "x86/basic_block.h"

/* Decoding that starts in the middle of an instruction resynchronises within a few instructions. */
enum {
    STARTS_TRIED = 16,
    START_STEP = 5,
    RESYNC_BYTES = 32
};

struct boundary_scan {
    size_t starts[BLOCK_RADIUS]; /* of the last instructions before the sampled address; circular */
    unsigned count;
    size_t last_label; /* the highest target of a jump below the sampled address */
    uint16_t jump_conditions;
    bool is_label;       /* the sampled address is a jump target */
    unsigned jump_count; /* of conditional jumps to the sampled address */
    size_t jump_end;     /* the end of the last of those jumps */
    size_t loop_start;   /* the highest target of a jump back over the sampled address */
};

static bool ends_block(const ZydisDecodedInstruction *instruction) {
    ZydisInstructionCategory category = instruction->meta.category;
    return category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_RET ||
           category == ZYDIS_CATEGORY_SYSCALL || category == ZYDIS_CATEGORY_INTERRUPT ||
           instruction->mnemonic == ZYDIS_MNEMONIC_UD2;
}

/* A shape is one byte that sums up an instruction: its length, and these flags. */
enum {
    SHAPE_LENGTH = 0xf,
    SHAPE_ENDS_BLOCK = 0x10,
    SHAPE_SHORT_JUMP = 0x20, /* its last byte is the displacement */
    SHAPE_LONG_JUMP = 0x40,  /* its last four bytes are the displacement */
    SHAPE_NO_ACCESS = 0x80,  /* it plainly has no memory operand, and is no fence */
};

/* 0 if no whole instruction starts there. */
static uint8_t shape_at(const ZydisDecoder *decoder, struct span code, uint8_t *shapes, size_t at) {
    if (shapes && shapes[at])
        return at + (shapes[at] & SHAPE_LENGTH) <= span_left(&code) ? shapes[at] : 0;
    ZydisDecodedInstruction instruction;
    if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(decoder, NULL, code.at + at, span_left(&code) - at, &instruction)))
        return 0;
    uint8_t shape = instruction.length | (ends_block(&instruction) ? SHAPE_ENDS_BLOCK : 0);
    if (instruction.raw.imm[0].is_relative && instruction.raw.imm[0].size != 16 &&
        (instruction.meta.category == ZYDIS_CATEGORY_COND_BR || instruction.meta.category == ZYDIS_CATEGORY_UNCOND_BR))
        shape |= instruction.raw.imm[0].size == 8 ? SHAPE_SHORT_JUMP : SHAPE_LONG_JUMP;
    bool names_registers = instruction.attributes & ZYDIS_ATTRIB_HAS_MODRM && instruction.raw.modrm.mod == 3;
    if ((names_registers && instruction.mnemonic != ZYDIS_MNEMONIC_MFENCE) ||
        instruction.mnemonic == ZYDIS_MNEMONIC_LEA ||
        (!(instruction.attributes & ZYDIS_ATTRIB_HAS_MODRM) && !instruction.raw.disp.size))
        shape |= SHAPE_NO_ACCESS;
    if (shapes)
        shapes[at] = shape;
    return shape;
}

static void add_jump(struct boundary_scan *scan, struct span code, uint8_t shape, size_t end, size_t sampled_at) {
    bool conditional = !(shape & SHAPE_ENDS_BLOCK);
    const uint8_t *displacement = code.at + end - (shape & SHAPE_SHORT_JUMP ? sizeof(int8_t) : sizeof(int32_t));
    int32_t long_displacement = 0;
    if (shape & SHAPE_LONG_JUMP)
        memcpy(&long_displacement, displacement, sizeof long_displacement);
    size_t target = end + (size_t)(shape & SHAPE_LONG_JUMP ? GINT32_FROM_LE(long_displacement) : (int8_t)*displacement);
    if (target < sampled_at)
        scan->last_label = MAX(scan->last_label, target);
    if (target < sampled_at && end > sampled_at)
        scan->loop_start = MAX(scan->loop_start, target);
    scan->is_label |= target == sampled_at;
    scan->jump_count += target == sampled_at && conditional;
    scan->jump_end = target == sampled_at && conditional ? end : scan->jump_end;
    if (target == sampled_at && conditional)
        scan->jump_conditions |= (uint16_t)(1 << (displacement[-1] & 0xf));
}

static bool scan_code(const ZydisDecoder *decoder, const struct sampled_code *input, size_t start, bool minimal,
                      struct boundary_scan *scan) {
    struct span code = input->code;
    size_t sampled_at = input->sampled_at;
    *scan = (struct boundary_scan){0};
    bool is_aligned = start == sampled_at;
    for (size_t at = start, end = 0; at < span_left(&code) && (is_aligned || at < sampled_at); at = end) {
        uint8_t shape = shape_at(decoder, code, input->shapes, at);
        if (!shape)
            break;
        end = at + (shape & SHAPE_LENGTH);
        if (shape & (SHAPE_SHORT_JUMP | SHAPE_LONG_JUMP))
            add_jump(scan, code, shape, end, sampled_at);
        if (at >= sampled_at)
            continue;
        scan->starts[scan->count++ % BLOCK_RADIUS] = at;
        scan->last_label = shape & SHAPE_ENDS_BLOCK ? MAX(scan->last_label, end) : scan->last_label;
        is_aligned = end == sampled_at;
        /* Without a memory access, it does not matter whether the instruction ran or was jumped over. */
        if (is_aligned && minimal && shape & SHAPE_NO_ACCESS) {
            *scan = (struct boundary_scan){0};
            return true;
        }
    }
    /* A jump into the middle of a loop is taken only once for all its iterations, so it is ignored. */
    if (scan->jump_end <= scan->loop_start) {
        scan->jump_conditions = 0;
        scan->jump_count = 0;
    }
    return is_aligned;
}

/* Whether exactly one conditional jump skips the instructions before the sampled address. Unconditional jumps to that
 * address are ignored: they come from a loop's entry or from code that the compiler took to be cold. */
static bool has_guard(const struct boundary_scan *scan, size_t sampled_at) {
    return scan->jump_count == 1 && scan->jump_end > scan->last_label && scan->jump_end < sampled_at;
}

/* The first instruction that has run, unless a jump came straight to the sampled address. */
static size_t block_start(const struct boundary_scan *scan, size_t floor, size_t sampled_at, bool minimal) {
    unsigned most = (scan->is_label || minimal) && !has_guard(scan, sampled_at) ? 1 : BLOCK_RADIUS;
    size_t start = sampled_at;
    for (unsigned back = 1; back <= MIN(scan->count, most); back++) {
        size_t earlier = scan->starts[(scan->count - back) % BLOCK_RADIUS];
        if (earlier < MAX(scan->last_label, floor))
            break;
        start = earlier;
    }
    return start;
}

bool basic_block_decode(const struct sampled_code *input, bool minimal, struct basic_block *block) {
    struct span code = input->code;
    size_t sampled_at = input->sampled_at;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    struct boundary_scan scan;
    size_t first = 0;
    while (!scan_code(&decoder, input, first, minimal, &scan))
        if (input->starts_whole || (first += START_STEP) >= MIN(sampled_at, (size_t)START_STEP * STARTS_TRIED))
            return false;
    block->count = block->sampled = 0;
    block->jump_conditions = scan.jump_conditions;
    block->guard = 0;
    for (size_t at = block_start(&scan, input->starts_whole ? 0 : first + RESYNC_BYTES, sampled_at, minimal);
         minimal ? at < sampled_at : block->count < block->sampled + BLOCK_RADIUS;) {
        struct block_instruction *next = &block->instructions[block->count];
        if (at >= span_left(&code) || ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.at + at, span_left(&code) - at,
                                                                         &next->decoded, next->operands)))
            break;
        next->offset = (int32_t)at - (int32_t)sampled_at;
        if (has_guard(&scan, sampled_at) && at + next->decoded.length == scan.jump_end)
            block->guard = block->count;
        block->count++;
        block->sampled += at < sampled_at;
        if (at >= sampled_at && (ends_block(&next->decoded) || next->decoded.meta.category == ZYDIS_CATEGORY_COND_BR))
            break;
        at += next->decoded.length;
    }
    return true;
}

bool x86_jump_is_taken(uint16_t jumps, uint64_t flags) {
    bool carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1, sign = flags >> 7 & 1,
         overflow = flags >> 11 & 1;
    /* Each even condition code tests one of these, and the odd one after it the opposite. */
    const bool holds[] = {
        overflow, carry, zero, carry || zero, sign, parity, sign != overflow, zero || sign != overflow};
    for (unsigned code = 0; code < 2 * G_N_ELEMENTS(holds); code++)
        if (jumps >> code & 1 && holds[code / 2] != (code & 1))
            return true;
    return false;
}

uint64_t x86_comparison_flags(uint64_t left, uint64_t right, unsigned bits, bool is_test) {
    unsigned unused = 64 - bits;
    left <<= unused;
    right <<= unused;
    uint64_t result = is_test ? left & right : left - right;
    uint64_t carry = !is_test && left < right, overflow = is_test ? 0 : ((left ^ right) & (left ^ result)) >> 63;
    uint64_t parity = !__builtin_parity((uint8_t)(result >> unused));
    return carry | parity << 2 | (uint64_t)(result == 0) << 6 | result >> 63 << 7 | overflow << 11;
}
