#include "unwind/unwind.h"

struct walk {
    const struct thread_state *sampled;
    struct thread_state state;
    frame_visitor *visit;
    void *context;
    unsigned depth;
    struct code_place location;
    bool is_call; /* `location` is the last byte of a call */
    bool is_past_copy;
    bool may_have_skipped; /* a frame was unwound by a frame pointer that it may not keep */
};

static bool has_frame_pointer(const struct thread_state *state) {
    uint64_t pointer = state->registers[REGISTER_FP];
    return state->known >> REGISTER_FP & 1 && pointer >= state->registers[REGISTER_SP] &&
           pointer % state->word_size == 0;
}

/* A frame record is the caller's frame pointer, then the return address. */
static enum cfi_step step_by_frame_pointer(struct thread_state *state) {
    uint64_t pointer = state->registers[REGISTER_FP], outer = 0, return_address = 0;
    if (!has_frame_pointer(state) || !thread_state_read(state, pointer, state->word_size, &outer) ||
        !thread_state_read(state, pointer + state->word_size, state->word_size, &return_address))
        return CFI_UNREADABLE;
    state->registers[REGISTER_FP] = outer;
    state->registers[REGISTER_SP] = pointer + 2 * state->word_size;
    state->registers[REGISTER_PC] = return_address & REGISTERS_CODE_ADDRESS_MASK;
    /* A stack pointer that is not known is still a lower bound. */
    state->known =
        UINT64_C(1) << REGISTER_FP | (uint64_t)!REGISTERS_HAVE_LINK << REGISTER_SP | UINT64_C(1) << REGISTER_PC;
    return CFI_CALLER;
}

/* Interrupted code without CFI may have made no frame record, and then only the link register has its caller. The
 * register is stale if the code has made a call since, but then it points into the same code. */
static bool step_by_link_register(struct walk *walk) {
    struct thread_state *state = &walk->state;
    struct code_place location = walk->location;
    if (!REGISTERS_HAVE_LINK || !location.cfi || !(state->known >> REGISTER_RETURN & 1))
        return false;
    uint64_t link = state->registers[REGISTER_RETURN] & REGISTERS_CODE_ADDRESS_MASK;
    struct thread_state outer = *state;
    if (step_by_frame_pointer(&outer) == CFI_CALLER && outer.registers[REGISTER_PC] == link)
        return false;
    if (cfi_lacks_row(location.cfi, location.address + (link - 1 - state->registers[REGISTER_PC]))) {
        walk->may_have_skipped = true;
        return false;
    }
    state->registers[REGISTER_PC] = link;
    state->known &= UINT64_C(1) << REGISTER_FP | UINT64_C(1) << REGISTER_PC;
    return true;
}

/* A 32-bit x86 program enters the kernel through a vDSO of its own, which the daemon does not have. The function there
 * has pushed %ecx, %edx and %ebp. */
static bool step_from_system_call(struct thread_state *state) {
    enum {
        EDX = 1,
        ECX = 2,
        SIZE = sizeof(uint32_t)
    };
    uint64_t pushed[4], *registers = state->registers;
    for (size_t i = 0; i < G_N_ELEMENTS(pushed); i++)
        if (state->word_size != SIZE || !thread_state_read(state, registers[REGISTER_SP] + i * SIZE, SIZE, &pushed[i]))
            return false;
    if (pushed[1] != (uint32_t)registers[EDX] || pushed[2] != (uint32_t)registers[ECX])
        return false;
    registers[REGISTER_FP] = pushed[0];
    registers[REGISTER_PC] = pushed[3];
    registers[REGISTER_SP] += G_N_ELEMENTS(pushed) * SIZE;
    return true;
}

/* Repeats the kernel's frame pointer walk in the stack copy, to advance `chain` to the frame record `target`. False if
 * the walk does not reach that record. */
static bool seek_in_chain(const struct thread_state *sampled, uint64_t target, struct span *chain) {
    uint64_t pointer = sampled->registers[REGISTER_FP];
    while (pointer != target && thread_state_read(sampled, pointer, sampled->word_size, &pointer) && span_left(chain))
        span_u64(chain);
    return pointer == target;
}

/* A return address may be the first byte of the next function, so a caller is looked up one byte earlier. */
static bool visit_frame(struct walk *walk, uint64_t pc, bool is_call) {
    walk->is_call = is_call;
    walk->location.step = NULL;
    return walk->visit(walk->context, walk->depth, pc - is_call, &walk->location);
}

static struct code_address address_of(const struct walk *walk) {
    return (struct code_address){walk->location.address, walk->is_call};
}

/* Notes that a step by frame pointer may skip a frame. JIT code does not: it keeps frame pointers or cannot be unwound
 * at all. Nor does arm64, where a function that calls another must make a frame record. */
static void note_guessed_frame(struct walk *walk) {
    walk->may_have_skipped |= walk->location.cfi && !REGISTERS_HAVE_LINK;
}

/* Continues with the kernel's call chain where the stack copy ends, for as long as each frame keeps a frame pointer.
 * Returns whether it reached the outermost frame. */
static bool follow_chain(struct walk *walk, struct span chain) {
    /* Only code in a binary is trusted to switch to another stack, which may be at a lower address. */
    bool has_pointer = walk->location.cfi ? walk->state.known >> REGISTER_FP & 1 : has_frame_pointer(&walk->state);
    if (!has_pointer || !seek_in_chain(walk->sampled, walk->state.registers[REGISTER_FP], &chain))
        return false;
    for (;;) {
        enum frame_pointer_use use = walk->location.cfi
                                         ? cfi_frame_pointer_use(walk->location.cfi, address_of(walk), &walk->state)
                                         : FRAME_POINTER_UNKNOWN;
        if (use == FRAME_POINTER_OUTERMOST || use == FRAME_POINTER_OMITTED || !span_left(&chain))
            return use == FRAME_POINTER_OUTERMOST;
        if (use == FRAME_POINTER_UNKNOWN)
            note_guessed_frame(walk);
        walk->depth++;
        walk->location.stack_pointer = 0;
        if (!visit_frame(walk, span_u64(&chain), true))
            return false;
        if (walk->location.step) /* a runtime's frames need the copy */
            return visit_frame(walk, 0, false);
    }
}

static enum cfi_step step_by_row(struct walk *walk) {
    return walk->location.cfi ? cfi_step(walk->location.cfi, address_of(walk), &walk->state) : CFI_NO_ROW;
}

/* A signal handler returns to a trampoline, and so does the first function of a fiber. `previous` is the step that led
 * to this address. If that step was a guess, only a signal trampoline confirms it. */
static enum cfi_step step_from_entry(struct walk *walk, enum cfi_step previous) {
    if (!visit_frame(walk, walk->state.registers[REGISTER_PC], false) || !walk->location.cfi)
        return CFI_NO_CALL;
    if (previous == CFI_CALLER && cfi_may_start_stack(walk->location.cfi, walk->location.address))
        return CFI_OUTERMOST;
    enum cfi_step step = step_by_row(walk);
    if (previous == CFI_CALLER || step == CFI_INTERRUPTED)
        return step;
    visit_frame(walk, 0, false);
    return CFI_NO_CALL;
}

static bool walk_frames(struct walk *walk, struct span chain) {
    struct thread_state *state = &walk->state;
    for (enum cfi_step previous = CFI_INTERRUPTED;; walk->depth++) {
        uint64_t stack_pointer = state->registers[REGISTER_SP], pc = state->registers[REGISTER_PC];
        walk->location.stack_pointer = stack_pointer;
        /* Coroutine libraries end a stack with a return address of 0. */
        if (!visit_frame(walk, pc, previous != CFI_INTERRUPTED))
            return pc == 0 && previous == CFI_CALLER;
        enum cfi_step step =
            walk->location.step ? walk->location.step(walk->context, state, walk->is_call, &walk->depth) : CFI_NO_ROW;
        walk->is_past_copy = step == CFI_UNREADABLE;
        if (step == CFI_CALLER) {
            previous = step;
            continue;
        }
        if (step != CFI_NO_ROW)
            return false;
        step = step_by_row(walk);
        step = step == CFI_NO_CALL ? step_from_entry(walk, previous) : step;
        walk->is_past_copy = step == CFI_UNREADABLE;
        if (step == CFI_NO_CALL || step == CFI_OUTERMOST)
            return step == CFI_OUTERMOST;
        if (walk->depth == 0 && !walk->location.cfi && step_from_system_call(state))
            step = CFI_INFERRED_CALLER;
        if (step == CFI_NO_ROW && previous == CFI_FRAME_POINTER && state->registers[REGISTER_FP] == 0)
            return true;
        if (step == CFI_NO_ROW)
            note_guessed_frame(walk);
        if (step == CFI_NO_ROW || step == CFI_FRAME_POINTER) {
            bool has_moved = (step == CFI_NO_ROW && !walk->is_call && step_by_link_register(walk)) ||
                             step_by_frame_pointer(state) == CFI_CALLER;
            step = has_moved ? CFI_FRAME_POINTER : CFI_UNREADABLE;
        }
        /* Assembly that pushes without CFI directives has the row of a function that pushes nothing. */
        if (step == CFI_CALLER && !walk->is_call && state->registers[REGISTER_SP] == stack_pointer + state->word_size)
            step = CFI_INFERRED_CALLER;
        if (step == CFI_UNREADABLE)
            return follow_chain(walk, chain);
        if (state->registers[REGISTER_SP] == stack_pointer && state->registers[REGISTER_PC] == pc)
            return false;
        previous = step;
    }
}

enum unwinding unwind_stack(const struct thread_state *sampled, struct span chain, frame_visitor *visit,
                            void *context) {
    struct walk walk = {sampled, *sampled, visit, context};
    if (walk_frames(&walk, chain) && !walk.may_have_skipped)
        return UNWIND_WHOLE;
    return walk.is_past_copy ? UNWIND_PAST_COPY : UNWIND_TRUNCATED;
}
