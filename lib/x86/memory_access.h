/* The memory that x86-64 code was accessing when a timer interrupted it. The interrupt lands just after the
 * instruction that stalled, so that instruction and its neighbours are decoded once, into a plan that computes their
 * operands from any sample's registers. */
#pragma once

#include "arch/registers.h"
#include "x86/access_plan.h"

/* Whether the host's architecture is supported. */
#define ACCESS_SUPPORTED (REGISTERS_MACHINE == EM_X86_64)

struct memory_access {
    uint64_t address;
    uint32_t size;
    bool read, write, atomic;
    enum access_role role;
    bool inferred;       /* its address depends on a value that was read after the sample */
    int32_t instruction; /* where its instruction starts, relative to the address of its frame */
    unsigned depth;      /* of that frame; 0 for the sampled one */
};

struct access_list {
    struct memory_access accesses[ACCESSES_MAX];
    unsigned count;
    bool hidden;      /* the stalled instruction accessed memory, but its address cannot be recovered */
    bool hides_store; /* the same for a pending store */
};

/* Callbacks for values that are not in a sample. Each may be NULL, and returns false if the value is unknown. */
struct access_sources {
    bool (*thread_pointer)(void *context, uint64_t *ret_value);
    bool (*read_later)(void *context, uint64_t address, uint64_t *ret_word);
    void *context;
};

void access_plan_apply(const struct access_plan *plan, const struct thread_state *state,
                       const struct access_sources *sources, struct access_list *ret_list);
