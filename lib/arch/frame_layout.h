/* Where a caller's registers are, for code that has no DWARF call frame information. */
#pragma once

#include "arch/registers.h"

enum {
    FRAME_VALUE_LOADS_MAX = 2,
    FRAME_VALUES_MAX = 7
};

/* The value is register `source` plus offsets[0]. Each load then dereferences it and adds the next offset. */
struct frame_value {
    uint8_t target; /* the caller's register that has this value */
    uint8_t source, loads;
    bool is_known;
    int32_t offsets[FRAME_VALUE_LOADS_MAX + 1];
};

enum frame_kind {
    FRAME_UNKNOWN,
    FRAME_CALLED,       /* the values are the caller's registers */
    FRAME_INJECTED,     /* they are the registers of interrupted code */
    FRAME_OUTERMOST,    /* a thread or a goroutine starts here */
    FRAME_STACK_SWITCH, /* only the frame pointer leads to its caller, which may be on another stack */
};

/* The first value is the stack pointer. Registers without a value are unchanged, and the return address is where a call
 * instruction puts it. */
struct frame_layout {
    enum frame_kind kind;
    unsigned count;
    struct frame_value values[FRAME_VALUES_MAX];
};
