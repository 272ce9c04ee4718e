#include "unwind/dwarf_expr.h"

#include <dwarf.h>

enum {
    DEPTH_MAX = 16
};

/* The value of an operation that takes nothing off the stack. */
static bool operand(const Dwarf_Op *operation, const struct thread_state *state, uint64_t cfa, uint64_t *ret_value) {
    switch (operation->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        *ret_value = (uint64_t)operation->atom - DW_OP_lit0;
        return true;
    case DW_OP_const1u ... DW_OP_consts:
        *ret_value = operation->number;
        return true;
    case DW_OP_call_frame_cfa:
        *ret_value = cfa;
        return true;
    case DW_OP_bregx:
        if (operation->number >= REGISTER_COUNT || !(state->known >> operation->number & 1))
            return false;
        *ret_value = state->registers[operation->number] + operation->number2;
        return true;
    default:
        return false;
    }
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right) {
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left <<= right & 63;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    case DW_OP_drop:
        return true;
    default:
        return false;
    }
}

bool dwarf_expr_evaluate(const Dwarf_Op *operations, size_t length, const struct thread_state *state, uint64_t cfa,
                         uint64_t *ret_value) {
    uint64_t stack[DEPTH_MAX] = {0};
    size_t depth = 0;
    for (const Dwarf_Op *operation = operations; operation < operations + length; operation++) {
        if (depth < DEPTH_MAX && operand(operation, state, cfa, &stack[depth])) {
            depth++;
        } else if (depth >= 1 && operation->atom == DW_OP_plus_uconst) {
            stack[depth - 1] += operation->number;
        } else if (depth >= 1 && operation->atom == DW_OP_deref) {
            if (!thread_state_read(state, stack[depth - 1], state->word_size, &stack[depth - 1]))
                return false;
        } else if (depth >= 2 && combine(operation->atom, &stack[depth - 2], stack[depth - 1])) {
            depth--;
        } else {
            return false;
        }
    }
    if (depth == 0)
        return false;
    *ret_value = stack[depth - 1];
    return true;
}
