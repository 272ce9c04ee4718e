/* What decoding found at one address, as access_plan.c makes it and memory_access.c applies it to a sample. */
#pragma once

#include "x86/sampled_code.h"
#include "x86/term.h"

enum {
    PLAN_TERMS_MAX = 64,
    ACCESSES_MAX = 8
};

/* How an access bears on the time of a sample. */
enum access_role {
    ROLE_NEIGHBOUR, /* not at all */
    ROLE_STALLED,
    ROLE_PENDING, /* a store that a locked instruction waits for */
    ROLE_TARGET,  /* a load that an indirect call or jump waits for; the nearest one comes first */
};

struct planned_access {
    uint8_t term; /* 0 if its address is not known */
    uint8_t role;
    bool read, write, atomic;
    bool is_string_end; /* of an unfinished string instruction, whose current element is the access before this */
    uint16_t size;
    int16_t instruction;
};

/* How to tell whether a jump skipped the instructions before the sampled address. */
struct guard {
    uint16_t jumps;
    bool flags_are_stale; /* those instructions set the flags, so the jump's comparison is redone */
    bool is_test, is_join;
    uint8_t left, right, bits;
};

struct access_plan {
    struct guard guard;
    uint8_t count, term_count;
    uint8_t target;                /* the term of an indirect jump's target, which must be the sampled address; or 0 */
    bool waits_for_callers_stores; /* its function is short, and is at a locked instruction or a call */
    bool is_at_start;              /* of its function, which has not accessed memory yet */
    uint16_t changed_registers;    /* since then */
    uint8_t call_length;
    struct planned_access accesses[ACCESSES_MAX];
    struct term terms[];
};

/* NULL if no instruction ends at the sampled address. With `stalled_only` it has just the last instruction's access,
 * which is several times as quick. Free it with g_free. */
struct access_plan *access_plan_new(const struct sampled_code *input, bool stalled_only);

/* For a return address: the stores before the call, and the loads of its target. Instructions are relative to the
 * call's last byte. It applies to the registers at the call, with the call's start as the PC. */
struct access_plan *access_plan_of_call(const struct sampled_code *input);
