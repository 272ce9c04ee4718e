#include "symbols/code_window.h"

/* Decoding from a wrong byte falls into step within a few instructions. */
enum {
    STARTS_TRIED = 16,
    START_STEP = 5,
    UNSETTLED_BYTES = 32
};

struct survey {
    size_t starts[WINDOW_SIDE]; /* of the last instructions before the sampled address, as a ring */
    unsigned count;
    size_t last_label; /* the highest target of a jump below the sampled address */
    uint16_t jumps_here;
    bool is_label;       /* the sampled address is one */
    unsigned jump_count; /* of conditional jumps to it */
    size_t jump_end;     /* of the last of them */
    size_t loop_start;   /* the highest target of a jump back over the sampled address */
};

static bool ends_straight_run(const ZydisDecodedInstruction *instruction) {
    ZydisInstructionCategory category = instruction->meta.category;
    return category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_RET ||
           category == ZYDIS_CATEGORY_SYSCALL || category == ZYDIS_CATEGORY_INTERRUPT ||
           instruction->mnemonic == ZYDIS_MNEMONIC_UD2;
}

static void note_jump(struct survey *survey, const ZydisDecodedInstruction *instruction, size_t end,
                      size_t sampled_at) {
    bool conditional = instruction->meta.category == ZYDIS_CATEGORY_COND_BR;
    if (!instruction->raw.imm[0].is_relative ||
        (!conditional && instruction->meta.category != ZYDIS_CATEGORY_UNCOND_BR))
        return;
    size_t target = end + (size_t)instruction->raw.imm[0].value.s;
    if (target < sampled_at)
        survey->last_label = MAX(survey->last_label, target);
    if (target < sampled_at && end > sampled_at)
        survey->loop_start = MAX(survey->loop_start, target);
    survey->is_label |= target == sampled_at;
    survey->jump_count += target == sampled_at && conditional;
    survey->jump_end = target == sampled_at && conditional ? end : survey->jump_end;
    if (target == sampled_at && conditional)
        survey->jumps_here |= (uint16_t)(1 << (instruction->opcode & 0xf));
}

static bool survey_code(const ZydisDecoder *decoder, struct span code, size_t start, size_t sampled_at,
                        struct survey *survey) {
    *survey = (struct survey){0};
    ZydisDecodedInstruction instruction;
    bool lands = start == sampled_at;
    for (size_t at = start; at < span_left(&code) && (lands || at < sampled_at); at += instruction.length) {
        if (ZYAN_FAILED(
                ZydisDecoderDecodeInstruction(decoder, NULL, code.at + at, span_left(&code) - at, &instruction)))
            break;
        note_jump(survey, &instruction, at + instruction.length, sampled_at);
        if (at >= sampled_at)
            continue;
        survey->starts[survey->count++ % WINDOW_SIDE] = at;
        survey->last_label =
            ends_straight_run(&instruction) ? MAX(survey->last_label, at + instruction.length) : survey->last_label;
        lands = at + instruction.length == sampled_at;
    }
    /* Jumps into the middle of a loop are taken once for all of its rounds. */
    if (survey->jump_end <= survey->loop_start) {
        survey->jumps_here = 0;
        survey->jump_count = 0;
    }
    return lands;
}

/* Whether one conditional jump passes over the instructions before the sampled address. Plain jumps to it come
 * from a loop's entry or from code that the compiler took to be rare, and are left aside. */
static bool has_guard(const struct survey *survey, size_t sampled_at) {
    return survey->jump_count == 1 && survey->jump_end > survey->last_label && survey->jump_end < sampled_at;
}

/* The first instruction that has run, unless a jump came straight to the sampled address. */
static size_t window_start(const struct survey *survey, size_t floor, size_t sampled_at) {
    unsigned most = survey->is_label && !has_guard(survey, sampled_at) ? 1 : WINDOW_SIDE;
    size_t start = sampled_at;
    for (unsigned back = 1; back <= MIN(survey->count, most); back++) {
        size_t earlier = survey->starts[(survey->count - back) % WINDOW_SIDE];
        if (earlier < MAX(survey->last_label, floor))
            break;
        start = earlier;
    }
    return start;
}

bool code_window_decode(struct span code, size_t sampled_at, bool starts_whole, struct code_window *window) {
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    struct survey survey;
    size_t first = 0;
    while (!survey_code(&decoder, code, first, sampled_at, &survey))
        if (starts_whole || (first += START_STEP) >= MIN(sampled_at, (size_t)START_STEP * STARTS_TRIED))
            return false;
    window->count = window->sampled = 0;
    window->jumps_here = survey.jumps_here;
    window->guard = 0;
    for (size_t at = window_start(&survey, starts_whole ? 0 : first + UNSETTLED_BYTES, sampled_at);
         window->count < window->sampled + WINDOW_SIDE;) {
        struct window_instruction *next = &window->instructions[window->count];
        if (at >= span_left(&code) || ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code.at + at, span_left(&code) - at,
                                                                         &next->decoded, next->operands)))
            break;
        next->offset = (int32_t)at - (int32_t)sampled_at;
        if (has_guard(&survey, sampled_at) && at + next->decoded.length == survey.jump_end)
            window->guard = window->count;
        window->count++;
        window->sampled += at < sampled_at;
        if (at >= sampled_at &&
            (ends_straight_run(&next->decoded) || next->decoded.meta.category == ZYDIS_CATEGORY_COND_BR))
            break;
        at += next->decoded.length;
    }
    return true;
}

bool code_jump_is_taken(uint16_t jumps, uint64_t flags) {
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

uint64_t code_flags_of_comparison(uint64_t left, uint64_t right, unsigned bits, bool is_test) {
    unsigned unused = 64 - bits;
    left <<= unused;
    right <<= unused;
    uint64_t result = is_test ? left & right : left - right;
    uint64_t carry = !is_test && left < right, overflow = is_test ? 0 : ((left ^ right) & (left ^ result)) >> 63;
    uint64_t parity = !__builtin_parity((uint8_t)(result >> unused));
    return carry | parity << 2 | (uint64_t)(result == 0) << 6 | result >> 63 << 7 | overflow << 11;
}
