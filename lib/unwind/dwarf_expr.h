/* The DWARF expressions that call frame information uses: in PLT stubs, signal frames and realigned stacks. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/registers.h"

/* False if it needs an unknown register, memory outside the stack's copy, or an operation that is not supported. */
bool dwarf_expr_evaluate(const Dwarf_Op *operations, size_t length, const struct thread_state *state,
                         uint64_t frame_address, uint64_t *ret_value);
