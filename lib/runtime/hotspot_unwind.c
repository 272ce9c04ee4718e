#include "runtime/hotspot_unwind.h"

#include "runtime/hotspot_code.h"
#include "runtime/hotspot_method.h"

/* The interpreter keeps in %r13 the bytecode pointer or, in a call, the caller's stack
 * pointer. */
enum {
    RAX = 0,
    RBX = 3,
    R13 = 13,
    WORD = sizeof(uint64_t)
};

/* Bytes below an interpreted frame's %rbp. */
enum {
    SENDER_SP_SLOT = 1 * WORD,
    METHOD_SLOT = 3 * WORD,
    BYTECODE_SLOT = 8 * WORD
};

enum {
    FRAME_BYTES_MAX = 1 << 13,
    SCAN_BYTES_MAX = 1 << 10,
    CALL_STUB_REACH = 256
};

struct java_frame {
    uint64_t pc, sp, fp;
    bool is_call; /* else it was interrupted, and the sample's registers are its own */
};

struct walk {
    struct hotspot *vm;
    const struct runtime_query *query;
    struct runtime_result *result;
};

static uint64_t stack_end(const struct walk *walk) {
    return walk->query->state.stack_address + span_left(&walk->query->state.stack);
}

/* 0 outside the copy. */
static uint64_t word_at(const struct walk *walk, uint64_t address) {
    uint64_t word = 0;
    thread_state_read(&walk->query->state, address, WORD, &word);
    return word;
}

static bool is_near_above(uint64_t address, uint64_t sp) {
    return address - sp < FRAME_BYTES_MAX && address % WORD == 0;
}

static bool is_interpreted(const struct walk *walk, uint64_t pc) {
    return pc - walk->vm->interpreter < walk->vm->interpreter_size;
}

/* The caller whose return address is in a slot. */
static struct java_frame returning_from(const struct walk *walk, uint64_t slot, uint64_t fp) {
    return (struct java_frame){word_at(walk, slot), slot + WORD, fp, true};
}

/* The same, with the caller's %rbp just below the return address. */
static struct java_frame from_frame_record(const struct walk *walk, uint64_t record) {
    return returning_from(walk, record + WORD, word_at(walk, record));
}

static struct java_frame caller_by_shape(const struct walk *walk, struct java_frame frame, const struct code_blob *blob,
                                         enum frame_shape shape) {
    if (shape == SHAPE_RETURN_ADDRESS)
        return returning_from(walk, frame.sp, frame.fp);
    return from_frame_record(walk, shape == SHAPE_COMPLETE
                                       ? frame.sp + MAX(blob->frame_size, UINT64_C(2) * WORD) - UINT64_C(2) * WORD
                                       : frame.sp);
}

/* Whether the code or the methods of a sample may be beyond reading by now. */
static bool may_be_lost(const struct walk *walk) {
    return walk->vm->target->memory.is_gone || walk->query->time_ns < jvm_certain_since_ns(walk->vm);
}

/* The place of an interpreted frame that has been set up. It has no name if its method is lost. */
static bool find_interpreted(const struct walk *walk, struct java_frame frame, struct jit_place *ret_place) {
    if (!is_near_above(frame.fp - METHOD_SLOT, frame.sp))
        return false;
    const struct java_method *method = hotspot_method_at(walk->vm, word_at(walk, frame.fp - METHOD_SLOT));
    *ret_place = (struct jit_place){0};
    if (!method || walk->query->time_ns < method->since_ns)
        return may_be_lost(walk) && is_near_above(word_at(walk, frame.fp - SENDER_SP_SLOT), frame.fp);
    uint64_t index = walk->query->state.registers[R13] - method->bytecodes;
    if (frame.is_call || index >= method->size)
        index = word_at(walk, frame.fp - BYTECODE_SLOT) - method->bytecodes;
    *ret_place = java_method_place(method, index);
    return index < method->size || !method->size || !frame.is_call;
}

/* A frame that has been deoptimized returns to a handler, and has its own address in a slot. */
static uint64_t original_pc(const struct walk *walk, struct java_frame frame, const struct code_blob *blob) {
    bool is_deoptimized = frame.is_call && (frame.pc == blob->deopt_handlers[0] || frame.pc == blob->deopt_handlers[1]);
    return is_deoptimized ? word_at(walk, frame.sp + blob->original_pc_offset) : frame.pc;
}

/* Whether a frame can be a caller, and so many frames above it as well. */
static bool is_caller(const struct walk *walk, struct java_frame frame, unsigned levels) {
    struct hotspot *vm = walk->vm;
    if (frame.pc == vm->call_stub_return)
        return is_near_above(frame.fp, frame.sp);
    if (is_interpreted(walk, frame.pc))
        return frame.fp >= stack_end(walk) ? is_near_above(frame.fp, frame.sp)
                                           : find_interpreted(walk, frame, &(struct jit_place){0});
    struct code_blob *blob = hotspot_code_find(vm, frame.pc, walk->query->time_ns);
    if (!blob)
        return !levels && may_be_lost(walk) && hotspot_code_contains(vm, frame.pc);
    const struct code_site *site = hotspot_code_site(vm, blob, original_pc(walk, frame, blob));
    if (blob->is_nmethod && !(site && site->is_return))
        return false;
    if (!levels)
        return true;
    if (!site && !blob->frame_size)
        return is_near_above(frame.fp, frame.sp) && is_caller(walk, from_frame_record(walk, frame.fp), levels - 1);
    struct java_frame caller = caller_by_shape(walk, frame, blob, site ? site->shape : SHAPE_COMPLETE);
    return caller.sp > stack_end(walk) || is_caller(walk, caller, levels - 1);
}

static bool accept_guess(const struct walk *walk, struct java_frame guess, struct java_frame *ret_caller) {
    *ret_caller = guess;
    return is_caller(walk, guess, 1);
}

/* Between two frames, the interpreter and the adapters have the return address in %rax or on top of the stack. */
static bool guess_during_call(const struct walk *walk, struct java_frame frame, struct java_frame *ret_caller) {
    const uint64_t *registers = walk->query->state.registers;
    uint64_t sp = is_near_above(registers[R13], frame.sp) ? registers[R13] : frame.sp;
    bool has_record = frame.fp - frame.sp <= UINT64_C(2) * WORD && word_at(walk, frame.fp + WORD) == registers[RAX];
    return accept_guess(walk,
                        (struct java_frame){registers[RAX], sp, has_record ? word_at(walk, frame.fp) : frame.fp, true},
                        ret_caller) ||
           accept_guess(walk, (struct java_frame){word_at(walk, frame.sp), sp, frame.fp, true}, ret_caller);
}

/* Takes the first word on the stack that leads to two callers. A stub's frame holds no other frame's return address, so
 * the stack stays whole unless an address in Java code was passed over. */
static bool scan_for_caller(const struct walk *walk, struct java_frame frame, bool is_stub,
                            struct java_frame *ret_caller) {
    struct hotspot *vm = walk->vm;
    walk->result->is_partial |= !is_stub;
    for (uint64_t slot = frame.sp; slot - frame.sp < SCAN_BYTES_MAX && !jvm_has_missed(vm); slot += WORD) {
        uint64_t word = word_at(walk, slot);
        if (!hotspot_code_contains(vm, word))
            continue;
        if (accept_guess(walk, returning_from(walk, slot, frame.fp), ret_caller) ||
            accept_guess(walk, from_frame_record(walk, slot - WORD), ret_caller))
            return true;
        const struct code_blob *blob = hotspot_code_find(vm, word, walk->query->time_ns);
        walk->result->is_partial |= !blob || blob->is_nmethod || is_interpreted(walk, word);
    }
    return false;
}

/* For a stub, whose frame is seldom described. Stale return addresses abound, so each guess must lead to another
 * caller, and the search of the stack comes last. */
static bool guess_caller(const struct walk *walk, struct java_frame frame, const struct code_blob *blob,
                         struct java_frame *ret_caller) {
    if (!frame.is_call && (accept_guess(walk, returning_from(walk, frame.sp, frame.fp), ret_caller) ||
                           accept_guess(walk, from_frame_record(walk, frame.sp), ret_caller)))
        return true;
    if (blob->frame_size && accept_guess(walk, caller_by_shape(walk, frame, blob, SHAPE_COMPLETE), ret_caller))
        return true;
    /* The barrier at a method's entry pushes a word of ones before it makes its frame record. */
    if (is_near_above(frame.fp, frame.sp) && word_at(walk, frame.fp + WORD) == UINT64_MAX &&
        accept_guess(walk, returning_from(walk, frame.fp + UINT64_C(2) * WORD, word_at(walk, frame.fp)), ret_caller))
        return true;
    /* Compiled code may leave an interpreted caller's %rbp alone, which would skip the frames between. */
    if (frame.fp - frame.sp < SCAN_BYTES_MAX &&
        !(is_interpreted(walk, word_at(walk, frame.fp + WORD)) &&
          find_interpreted(walk, frame, &(struct jit_place){0})) &&
        accept_guess(walk, from_frame_record(walk, frame.fp), ret_caller))
        return true;
    if (!frame.is_call && guess_during_call(walk, frame, ret_caller))
        return true;
    return scan_for_caller(walk, frame, true, ret_caller);
}

/* While the interpreter builds or removes a frame, the sample goes to the caller. */
static bool guess_between_frames(const struct walk *walk, struct java_frame frame, struct java_frame *ret_caller) {
    const uint64_t *registers = walk->query->state.registers;
    if (is_near_above(registers[R13], frame.sp) && guess_during_call(walk, frame, ret_caller))
        return true;
    if (frame.fp - frame.sp < BYTECODE_SLOT) {
        struct java_frame caller = from_frame_record(walk, frame.fp);
        caller.sp = frame.fp == frame.sp ? registers[R13] : word_at(walk, frame.fp - SENDER_SP_SLOT);
        if (is_near_above(caller.sp, frame.sp) && accept_guess(walk, caller, ret_caller))
            return true;
    }
    /* On its way back, it has the caller's stack pointer in %rbx, and pops the return address into %r13. */
    uint64_t pc = hotspot_code_contains(walk->vm, registers[R13]) ? registers[R13] : word_at(walk, frame.sp);
    return is_near_above(registers[RBX], frame.sp) &&
           accept_guess(walk, (struct java_frame){pc, registers[RBX], frame.fp, true}, ret_caller);
}

static bool add_place(const struct walk *walk, struct jit_place place) {
    return runtime_result_add(walk->result, place_writer_add(walk->vm->target->places, place));
}

/* Each step adds a frame's places, and returns whether it has found the caller. */

static bool step_interpreted(const struct walk *walk, struct java_frame frame, struct java_frame *ret_caller) {
    if (!frame.is_call && guess_between_frames(walk, frame, ret_caller))
        return true;
    struct jit_place place;
    walk->result->is_past_copy = is_near_above(frame.fp, frame.sp) && frame.fp + UINT64_C(2) * WORD > stack_end(walk);
    if (!find_interpreted(walk, frame, &place))
        return !frame.is_call && scan_for_caller(walk, frame, false, ret_caller);
    struct java_method *method = hotspot_method_at(walk->vm, word_at(walk, frame.fp - METHOD_SLOT));
    if (method && walk->query->time_ns >= walk->vm->unloaded_ns)
        method->is_live = true;
    *ret_caller = from_frame_record(walk, frame.fp);
    ret_caller->sp = word_at(walk, frame.fp - SENDER_SP_SLOT);
    return add_place(walk, place) && is_caller(walk, *ret_caller, 0);
}

static bool step_in_blob(const struct walk *walk, struct java_frame frame, struct java_frame *ret_caller) {
    struct hotspot *vm = walk->vm;
    struct code_blob *blob = hotspot_code_find(vm, frame.pc, walk->query->time_ns);
    uint64_t pc = blob ? original_pc(walk, frame, blob) : 0;
    bool is_named = blob && walk->query->time_ns >= blob->since_ns;
    if (!(is_named ? hotspot_code_add_frames(vm, blob, pc, frame.is_call, walk->query->keeps_sites, walk->result)
                   : runtime_result_add(walk->result, 0)) ||
        !blob)
        return false;
    const struct code_site *site = hotspot_code_site(vm, blob, pc);
    walk->result->is_partial |= !is_named || (blob->hides_callers && frame.is_call);
    if (site) {
        *ret_caller = caller_by_shape(walk, frame, blob, site->shape);
        /* In a prologue, %rbp may not have been saved yet. */
        if (!frame.is_call && is_interpreted(walk, ret_caller->pc) && !is_caller(walk, *ret_caller, 0))
            ret_caller->fp = frame.fp;
        walk->result->is_past_copy = ret_caller->sp > stack_end(walk);
        return !walk->result->is_past_copy && is_caller(walk, *ret_caller, 0);
    }
    return !blob->is_nmethod && guess_caller(walk, frame, blob, ret_caller);
}

static void leave_java(const struct walk *walk, struct java_frame frame, struct java_frame caller) {
    struct runtime_result *result = walk->result;
    result->is_past_copy = is_near_above(caller.sp, frame.sp) && caller.sp > stack_end(walk);
    result->has_caller = is_near_above(caller.sp, frame.sp) && caller.pc;
    result->caller.registers[REGISTER_PC] = caller.pc;
    result->caller.registers[REGISTER_SP] = caller.sp;
    result->caller.registers[REGISTER_FP] = caller.fp;
}

/* Returns whether native code has called the frame. It enters Java through the call stub, which keeps a frame pointer,
 * and is shown only if nothing else is. */
static bool step_to_native(const struct walk *walk, struct java_frame frame) {
    struct hotspot *vm = walk->vm;
    bool is_in_call_stub = !frame.is_call &&
                           frame.pc - vm->call_stub_return + CALL_STUB_REACH < UINT64_C(2) * CALL_STUB_REACH &&
                           !hotspot_code_contains(vm, word_at(walk, frame.fp + WORD));
    if (frame.pc == vm->call_stub_return || is_in_call_stub) {
        if (!walk->result->count)
            runtime_result_add(walk->result, vm->call_stub_place);
        leave_java(walk, frame, from_frame_record(walk, frame.fp));
        return true;
    }
    const struct code_blob *blob = frame.is_call ? NULL : hotspot_code_find(vm, frame.pc, walk->query->time_ns);
    if (!blob || !blob->is_native_leaf)
        return false;
    runtime_result_add(walk->result, blob->stub_place);
    leave_java(walk, frame, returning_from(walk, frame.sp, frame.fp));
    return true;
}

void hotspot_unwind(struct hotspot *vm, const struct runtime_query *query, struct runtime_result *result) {
    const uint64_t *registers = query->state.registers;
    struct walk walk = {vm, query, result};
    struct java_frame frame = {registers[REGISTER_PC], registers[REGISTER_SP], registers[REGISTER_FP], query->is_call},
                      caller;
    result->is_handled = hotspot_code_contains(vm, frame.pc);
    for (unsigned steps = 0; result->is_handled && steps < RUNTIME_FRAMES_MAX && !jvm_has_missed(vm);
         steps++, frame = caller) {
        if (step_to_native(&walk, frame) ||
            !(is_interpreted(&walk, frame.pc) ? step_interpreted : step_in_blob)(&walk, frame, &caller) ||
            caller.sp < frame.sp + frame.is_call)
            return;
    }
}
