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
    bool is_label;               /* the sampled address is a jump target */
    unsigned jump_count;         /* of conditional jumps to the sampled address */
    size_t jump_start, jump_end; /* of the last of those jumps */
    size_t loop_start;           /* the highest target of a jump back over the sampled address */
    size_t join_end;             /* the end of the last unconditional jump to the sampled address */
    size_t branch_end;           /* of the last conditional jump before it, if that leads forward */
    uint8_t branch_condition;
    size_t indirect_start, indirect_end; /* of the last indirect jump before it, or else the first after it */
    bool has_returned, is_in_loop;       /* a return follows it; a jump back over it precedes that */
    bool follows_end;                    /* control cannot fall through to it, or to the padding before it */
    size_t unreachable_end;              /* the last address up to it of which that holds */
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
        (!(instruction.attributes & ZYDIS_ATTRIB_HAS_MODRM) && !instruction.raw.disp.size &&
         instruction.meta.category != ZYDIS_CATEGORY_STRINGOP))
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
    scan->is_in_loop |= target < sampled_at && end > sampled_at && !scan->has_returned;
    scan->join_end = target == sampled_at && !conditional ? end : scan->join_end;
    if (conditional && end < sampled_at && target > end && target != sampled_at) {

        scan->branch_end = end;
        scan->branch_condition = displacement[-1] & 0xf;
    }
    scan->jump_count += target == sampled_at && conditional;
    if (target == sampled_at && conditional) {
        scan->jump_start = end - (shape & SHAPE_LENGTH);
        scan->jump_end = end;
        scan->jump_conditions |= (uint16_t)(1 << (displacement[-1] & 0xf));
    }
}

/* An instruction's opcode, after the prefixes that jumps and padding have. */
static const uint8_t *opcode_of(const uint8_t *at, uint8_t shape) {
    const uint8_t *last = at + (shape & SHAPE_LENGTH) - 1;
    while (at < last &&
           (*at == 0x3e || *at == 0x2e || *at == 0x66 || *at == 0xf2 || *at == 0xf3 || (*at & 0xf0) == 0x40))
        at++;
    return at;
}

static void add_block_end(struct boundary_scan *scan, const uint8_t *code, uint8_t shape, size_t at,
                          size_t sampled_at) {
    const uint8_t *opcode = opcode_of(code + at, shape);
    bool is_indirect = *opcode == 0xff && (opcode[1] >> 3 & 7) == 4;
    if (is_indirect && (at < sampled_at || !scan->indirect_end)) {
        scan->indirect_start = at;
        scan->indirect_end = at + (shape & SHAPE_LENGTH);
    }
    scan->has_returned |= at >= sampled_at && *opcode == 0xc3;
    if (at < sampled_at)
        scan->follows_end =
            is_indirect || *opcode == 0xc3 || *opcode == 0xcc || shape & (SHAPE_SHORT_JUMP | SHAPE_LONG_JUMP);
}

static bool is_padding(const uint8_t *at, uint8_t shape) {
    const uint8_t *opcode = opcode_of(at, shape);
    return *opcode == 0x90 || (*opcode == 0x0f && (opcode[1] == 0x1f || opcode[1] == 0x1e));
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
        if (shape & SHAPE_ENDS_BLOCK)
            add_block_end(scan, code.at, shape, at, sampled_at);
        if (at >= sampled_at)
            continue;
        if (scan->follows_end && !(shape & SHAPE_ENDS_BLOCK))
            scan->follows_end = is_padding(code.at + at, shape);
        if (scan->follows_end)
            scan->unreachable_end = end;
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
    if (scan->join_end <= scan->loop_start)
        scan->join_end = 0;
    return is_aligned;
}

/* Whether exactly one conditional jump skips the instructions before the sampled address. */
static bool has_guard(const struct boundary_scan *scan, size_t sampled_at) {
    return scan->jump_count == 1 && scan->jump_end > scan->last_label && scan->jump_end < sampled_at;
}

/* The first instruction that has run, unless a jump came straight to the sampled address. */
static size_t block_start(const struct boundary_scan *scan, size_t floor, size_t sampled_at, unsigned most) {
    size_t start = sampled_at;
    for (unsigned back = 1; back <= MIN(scan->count, most); back++) {
        size_t earlier = scan->starts[(scan->count - back) % BLOCK_RADIUS];
        if (earlier < MAX(scan->last_label, floor))
            break;
        start = earlier;
    }
    return start;
}

struct block_reader {
    ZydisDecoder decoder;
    const struct sampled_code *input;
    size_t first, floor; /* where scans start, and from where they are surely in step */
    struct basic_block *block;
};

static const struct block_instruction *append(struct block_reader *reader, size_t at, bool has_run) {
    struct span code = reader->input->code;
    struct basic_block *block = reader->block;
    struct block_instruction *next = &block->instructions[block->count];
    if (block->count == G_N_ELEMENTS(block->instructions) || at >= span_left(&code) ||
        ZYAN_FAILED(ZydisDecoderDecodeFull(&reader->decoder, code.at + at, span_left(&code) - at, &next->decoded,
                                           next->operands)))
        return NULL;
    next->offset = (int32_t)at - (int32_t)reader->input->sampled_at;
    block->count++;
    block->sampled += has_run;
    return next;
}

static void append_range(struct block_reader *reader, size_t at, size_t end) {
    for (const struct block_instruction *next; at < end && (next = append(reader, at, true));)
        at += next->decoded.length;
}

/* Appends a jump that lies elsewhere, after the instructions that lead to it. */
static void append_jump(struct block_reader *reader, size_t start, size_t end) {
    struct sampled_code there = *reader->input;
    struct boundary_scan scan;
    there.sampled_at = start;
    if (scan_code(&reader->decoder, &there, reader->first, false, &scan) && !scan.is_label)
        start = block_start(&scan, reader->floor, start, BLOCK_RADIUS / 3);
    append_range(reader, start, end);
}

/* The arm of an if that falls through to the join may itself be reached only by a jump. */
static bool append_selector(struct block_reader *reader, const struct boundary_scan *scan) {
    struct sampled_code there = *reader->input;
    struct boundary_scan arm;
    there.sampled_at = scan->last_label;
    if (!scan_code(&reader->decoder, &there, reader->first, false, &arm) || !arm.follows_end || !arm.jump_count)
        return false;
    reader->block->is_join = true;
    reader->block->jump_conditions = UINT16_MAX;
    if (arm.jump_count > 1 || arm.join_end || scan->count - arm.count > 2 * BLOCK_RADIUS / 3 - 1)
        return false;
    append_jump(reader, arm.jump_start, arm.jump_end);
    reader->block->guard = reader->block->count - 1;
    reader->block->jump_conditions = (uint16_t)(1 << (__builtin_ctz(arm.jump_conditions) ^ 1));
    append_range(reader, scan->last_label, reader->input->sampled_at);
    return true;
}

static void append_past(struct block_reader *reader, const struct boundary_scan *scan, bool minimal) {
    struct basic_block *block = reader->block;
    size_t sampled_at = reader->input->sampled_at, guard_end = has_guard(scan, sampled_at) ? scan->jump_end : 0;
    if (scan->follows_end && !scan->is_label && scan->indirect_end && !minimal) {
        block->follows_indirect_jump = true;
        append_jump(reader, scan->indirect_start, scan->indirect_end);
        return;
    }
    if (scan->join_end && !scan->jump_count && scan->last_label < sampled_at && !scan->follows_end) {
        if (scan->branch_end > scan->last_label) {
            block->is_join = true;
            block->jump_conditions = (uint16_t)(1 << scan->branch_condition);
            guard_end = scan->branch_end;
        } else if (append_selector(reader, scan)) {
            return;
        }
    }
    size_t start =
        block_start(scan, reader->floor, sampled_at, (scan->is_label || minimal) && !guard_end ? 1 : BLOCK_RADIUS);
    append_range(reader, start, sampled_at);
    for (unsigned i = 0; guard_end && i < block->count; i++)
        if (sampled_at + (size_t)(ptrdiff_t)block->instructions[i].offset + block->instructions[i].decoded.length ==
            guard_end)
            block->guard = i;
}

static bool begin_reading(struct block_reader *reader, bool minimal, struct boundary_scan *scan) {
    const struct sampled_code *input = reader->input;
    ZydisDecoderInit(&reader->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    while (!scan_code(&reader->decoder, input, reader->first, minimal, scan))
        if (input->starts_whole ||
            (reader->first += START_STEP) >= MIN(input->sampled_at, (size_t)START_STEP * STARTS_TRIED))
            return false;
    reader->floor = input->starts_whole ? 0 : reader->first + RESYNC_BYTES;
    return true;
}

bool basic_block_decode(const struct sampled_code *input, bool minimal, struct basic_block *block) {
    struct block_reader reader = {.input = input, .block = block};
    struct boundary_scan scan;
    if (!begin_reading(&reader, minimal, &scan))
        return false;
    block->count = block->sampled = block->guard = 0;
    block->jump_conditions = scan.jump_conditions;
    block->is_join = block->follows_indirect_jump = false;
    block->is_in_loop = scan.is_in_loop;
    append_past(&reader, &scan, minimal);
    size_t start = input->sampled_at + (size_t)(ptrdiff_t)(block->sampled ? block->instructions[0].offset : 0);
    block->is_at_start = !minimal && input->starts_whole && !scan.is_label && !scan.is_in_loop &&
                         (scan.follows_end || start <= scan.unreachable_end);
    for (size_t at = input->sampled_at; !minimal && block->count < block->sampled + BLOCK_RADIUS;) {
        const struct block_instruction *next = append(&reader, at, false);
        if (!next || ends_block(&next->decoded) || next->decoded.meta.category == ZYDIS_CATEGORY_COND_BR)
            break;
        at += next->decoded.length;
    }
    return true;
}

bool basic_block_decode_call(const struct sampled_code *input, struct basic_block *block) {
    struct boundary_scan scan;
    if (!begin_reading(&(struct block_reader){.input = input}, false, &scan) || !scan.count)
        return false;
    struct sampled_code call = *input;
    call.sampled_at = scan.starts[(scan.count - 1) % BLOCK_RADIUS];
    return basic_block_decode(&call, false, block) && block->count == block->sampled + 1 &&
           block->instructions[block->sampled].decoded.meta.category == ZYDIS_CATEGORY_CALL;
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
