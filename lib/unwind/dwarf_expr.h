/* The DWARF expressions that call frame information uses: in PLT stubs, signal frames and realigned stacks. */
#pragma once

#include <elfutils/libdw.h>

#include "arch/registers.h"

/* False if the expression needs an unknown register, memory outside the stack's copy, or an unsupported operation. The
 * caller must have rewritten DW_OP_bregN as DW_OP_bregx. */
bool dwarf_expr_evaluate(const Dwarf_Op *operations, size_t length, const struct thread_state *state, uint64_t cfa,
                         uint64_t *ret_value);
