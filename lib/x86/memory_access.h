/* The memory that x86-64 code was accessing when a timer interrupted it. The interrupt lands just after the
 * instruction that stalled, so that instruction and its neighbours are decoded once, into a plan that computes their
 * operands from any sample's registers. */
#pragma once

#include "arch/registers.h"
#include "x86/sampled_code.h"

/* Whether the host's architecture is supported. */
#define ACCESS_SUPPORTED (REGISTERS_MACHINE == EM_X86_64)

struct memory_access {
    uint64_t address;
    uint32_t size;
    bool read, write, atomic;
    bool stalled;        /* made by the instruction that ends at the sampled address, or waited for by it */
    bool inferred;       /* its address depends on a value that was read after the sample */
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

/* Callbacks for values that are not in a sample. Each returns false if the value is unknown. */
struct access_sources {
    bool (*thread_pointer)(void *context, uint64_t *ret_value);
    bool (*read_later)(void *context, uint64_t address, uint64_t *ret_word);
    void *context;
};

/* What decoding found at one sampled address. Free it with g_free. */
struct access_plan;

/* NULL if no instruction ends at the sampled address. With `stalled_only` it leaves out the neighbours' accesses,
 * which is several times as quick. */
struct access_plan *access_plan_new(const struct sampled_code *input, bool stalled_only);

void access_plan_apply(const struct access_plan *plan, const struct thread_state *state,
                       const struct access_sources *sources, struct access_list *ret_list);
