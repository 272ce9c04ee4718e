/* Where a caller's registers are, for code that has no DWARF call frame information. */
#pragma once

#include "arch/registers.h"

enum {
    FRAME_VALUE_LOADS_MAX = 2,
    FRAME_VALUES_MAX = 7
};

/* A register plus offsets[0]. With each load, the word at that address plus the next offset. */
struct frame_value {
    uint8_t target; /* the caller's register that has this value */
    uint8_t source, loads;
    bool is_known;
    int32_t offsets[FRAME_VALUE_LOADS_MAX + 1];
};

enum frame_kind {
    FRAME_UNKNOWN,
    FRAME_CALLED,       /* the values lead to its caller */
    FRAME_INJECTED,     /* they lead to code that was interrupted */
    FRAME_OUTERMOST,    /* a thread or a goroutine starts here */
    FRAME_STACK_SWITCH, /* only the frame pointer leads to its caller, which may be on another stack */
};

/* The first value is the stack pointer's. Registers without one are unchanged; the return address is where a call
 * leaves it. */
struct frame_layout {
    enum frame_kind kind;
    unsigned count;
    struct frame_value values[FRAME_VALUES_MAX];
};
