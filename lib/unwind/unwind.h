/* Walks a sampled user stack: by call frame information where there is some, else by frame pointer. */
#pragma once

#include "unwind/cfi.h"

/* The binary that contains an address. */
struct code_place {
    struct cfi *cfi;        /* NULL for code that has no binary */
    uint64_t address;       /* in the binary */
    uint64_t stack_pointer; /* for the visitor: that of the frame, or 0 if it is not known */

    /* May be set for code that a runtime generated. Replaces the frame at `*depth` by all up to the next native one,
     * and sets `*depth` to that of the last. Returns CFI_CALLER, CFI_UNREADABLE at the end of the copy, CFI_NO_CALL
     * where it finds no caller, or CFI_NO_ROW if it has done nothing. */
    enum cfi_step (*step)(void *context, struct thread_state *state, bool is_call, unsigned *depth);
};

/* Receives the frame at `depth`, from 0, which replaces any earlier frame at that depth. Returns false to end the walk
 * without this frame: if `address` is not code, or there are enough frames. */
typedef bool frame_visitor(void *context, unsigned depth, uint64_t address, struct code_place *ret_location);

enum unwinding {
    UNWIND_WHOLE, /* reached the outermost frame, and certainly skipped none */
    UNWIND_TRUNCATED,
    UNWIND_PAST_COPY, /* truncated where a row led out of the copy of the stack */
};

/* `chain` holds the 64-bit return addresses that the kernel found by frame pointer; it reaches past the copy of the
 * stack. */
enum unwinding unwind_stack(const struct thread_state *sampled, struct span chain, frame_visitor *visit, void *context);
