/* A binary's call frame information (CFI): how to get from a frame to its caller. Each address is looked up once, in
 * .eh_frame, .debug_frame, Go's pclntab or else the code itself. The resulting row is cached in a compact form. */
#pragma once

#include "arch/registers.h"
#include "elf/elf_file.h"

struct cfi;

enum cfi_step {
    CFI_CALLER,          /* the state is now the caller's, and its PC a return address */
    CFI_INFERRED_CALLER, /* the same, but inferred from the code */
    CFI_NO_CALL,         /* no call ends at the return address, so it is an entry point */
    CFI_FRAME_POINTER,   /* the code switches stacks, and keeps a frame pointer */
    CFI_INTERRUPTED,     /* a signal frame: the PC is that of an instruction that has not run yet */
    CFI_OUTERMOST,       /* the thread starts here */
    CFI_NO_ROW,          /* the binary has no CFI for this address */
    CFI_UNREADABLE,      /* the row needs memory outside the copy of the stack, or a register that is not known */
};

/* An address in the binary: of an instruction that has not run yet, or of the last byte of a call. */
struct code_address {
    uint64_t address;
    bool is_call;
};

enum frame_pointer_use {
    FRAME_POINTER_OMITTED,
    FRAME_POINTER_UNKNOWN,
    FRAME_POINTER_KEPT, /* the frame pointer leads to the caller */
    FRAME_POINTER_OUTERMOST,
};

/* `file` must outlive the result. A binary without usable CFI gives a result without rows. */
struct cfi *cfi_new(const struct elf_file *file);
void cfi_free(struct cfi *cfi);

/* Roughly how much memory it holds. */
size_t cfi_memory(const struct cfi *cfi);

/* Unwinds one frame. Changes the state only if it finds a caller. */
enum cfi_step cfi_step(struct cfi *cfi, struct code_address at, struct thread_state *state);

enum frame_pointer_use cfi_frame_pointer_use(struct cfi *cfi, struct code_address at, const struct thread_state *state);

/* Whether code that is entered here may be the trampoline at the bottom of a fiber's stack. */
bool cfi_may_start_stack(struct cfi *cfi, uint64_t address);

/* Whether its functions preserve the registers that the C calling convention has them preserve. Go's do not. */
bool cfi_preserves_registers(const struct cfi *cfi);

/* Whether the binary has code at this address, but no CFI for it. */
bool cfi_lacks_row(struct cfi *cfi, uint64_t address);

/* The start of an instruction at or before `address`, in the same function. False if there is no row. */
bool cfi_boundary_before(struct cfi *cfi, uint64_t address, uint64_t *ret_start);

/* Gives each address a dense number, from 0. A table indexed by it avoids a second hash lookup for each sample. */
uint32_t cfi_address_number(struct cfi *cfi, uint64_t address);
