/* The memory that x86-64 code was accessing when a timer interrupted it. The interrupt lands just after the
 * instruction that stalled, so that instruction is decoded, and its operand computed from the sampled registers. */
#pragma once

#include "symbols/registers.h"

/* Whether this architecture is one that the method knows. */
#define ACCESS_SUPPORTED (REGISTERS_MACHINE == EM_X86_64)

struct memory_access {
    uint64_t address;
    uint32_t size;
    bool read, write, atomic;
    bool stalled;        /* made by the instruction that ends at the sampled address */
    int32_t instruction; /* where its instruction starts, relative to the sampled address */
};

enum {
    ACCESSES_MAX = 8
};

struct access_list {
    struct memory_access accesses[ACCESSES_MAX];
    unsigned count;
    bool hidden; /* the stalled instruction accessed memory, but its address cannot be recovered */
};

/* What decoding found at one sampled address. Free it with g_free. */
struct access_plan;

/* Decodes `code`, which begins with a whole instruction and has the sampled address `sampled_at` bytes in. */
struct access_plan *access_plan_new(struct span code, size_t sampled_at);

void access_plan_apply(const struct access_plan *plan, const struct thread_state *state, struct access_list *ret_list);
