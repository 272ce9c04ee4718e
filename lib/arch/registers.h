/* A thread's user registers and the top of its stack at a sample. All that differs by architecture is here. */
#pragma once

#include <elf.h>

#include "base/bytes.h"

/* Registers have their DWARF numbers. REGISTERS_PERF_ORDER is their order in a sample with REGISTERS_PERF_MASK. */
#if defined(__x86_64__)
enum {
    REGISTER_SECOND_ARGUMENT = 4,
    REGISTER_FIRST_ARGUMENT = 5,
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_PC = 16,
    REGISTER_RETURN = 16,
    REGISTERS_CALL_PUSHES = 8,
    REGISTER_COUNT = 17
};
#define REGISTERS_MACHINE EM_X86_64
#define REGISTERS_PERF_MASK UINT64_C(0xff03ff)
#define REGISTERS_PERF_ORDER 0, 3, 2, 1, 4, 5, 6, 7, 16, REGISTER_FLAGS, 8, 9, 10, 11, 12, 13, 14, 15
#define REGISTERS_CODE_ADDRESS_MASK UINT64_MAX
#elif defined(__aarch64__)
enum {
    REGISTER_FIRST_ARGUMENT = 0,
    REGISTER_SECOND_ARGUMENT = 1,
    REGISTER_FP = 29,
    REGISTER_RETURN = 30,
    REGISTERS_CALL_PUSHES = 0,
    REGISTER_SP = 31,
    REGISTER_PC = 32,
    REGISTER_COUNT = 33
};
#define REGISTERS_MACHINE EM_AARCH64
#define REGISTERS_PERF_MASK UINT64_C(0x1fff80003)
#define REGISTERS_PERF_ORDER 0, 1, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32
#define REGISTERS_CODE_ADDRESS_MASK UINT64_C(0xffffffffffff) /* strips pointer authentication bits */
#else
#error "ringside supports x86-64 and arm64"
#endif

/* Whether calls use a link register. The callee may then save it and the frame pointer anywhere in its frame, so the
 * frame pointer does not give the caller's stack pointer. */
#define REGISTERS_HAVE_LINK (REGISTERS_CALL_PUSHES == 0)

/* The flags, on x86-64, come after the registers that unwinding knows. */
enum {
    REGISTER_FLAGS = REGISTER_COUNT
};

struct thread_state {
    uint64_t registers[REGISTER_FLAGS + 1];
    uint64_t known;         /* a bit for each register that has a value */
    uint64_t stack_address; /* the address from which `stack` was copied */
    struct span stack;
    size_t word_size; /* 4 in a 32-bit program */
};

/* Fills the state from a sample's registers and stack. */
static inline void thread_state_load(struct thread_state *state, struct span registers, struct span stack) {
    static const uint8_t order[] = {REGISTERS_PERF_ORDER};
    *state = (struct thread_state){.stack = stack, .word_size = sizeof(uint64_t)};
    for (size_t i = 0; i < sizeof order; i++) {
        span_read(&registers, &state->registers[order[i]], sizeof(uint64_t));
        state->known |= UINT64_C(1) << order[i];
    }
    state->stack_address = state->registers[REGISTER_SP];
}

/* Reads `size` bytes, at most 8, from the copy of the stack. False if they are not in it. */
static inline bool thread_state_read(const struct thread_state *state, uint64_t address, size_t size,
                                     uint64_t *ret_value) {
    uint64_t at = address - state->stack_address;
    if (at >= span_left(&state->stack) || span_left(&state->stack) - at < size)
        return false;
    *ret_value = 0;
    memcpy(ret_value, state->stack.at + at, size);
    return true;
}
