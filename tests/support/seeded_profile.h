/* Made-up profiles of a large program, as rows of a rollup. */
#pragma once

#include <math.h>

#include "rollup/rollup.h"

enum {
    SEEDED_FUNCTIONS = 3000,
    SEEDED_PROCESSES = 12,
    SEEDED_SAMPLE_NS = 10101010
};

/* From 0 to before `count`, with the chance of each about in inverse proportion to its rank. */
static inline unsigned seeded_rank(GRand *random, unsigned count) {
    return MIN((unsigned)exp(g_rand_double(random) * log(count + 1.0)) - 1, count - 1);
}

static inline int64_t seeded_location(struct rollup_set *set, unsigned function, unsigned line) {
    g_autofree char *name = g_strdup_printf("service::part%x::Class%x::method%x", function / 200,
                                            function / 8 * 2654435761U, function * 2246822519U);
    g_autofree char *file = g_strdup_printf("/src/part%x/class%x.cpp", function / 200, function / 8 * 2654435761U);
    return ROLLUP_NAME(set, &(struct rollup_location){0, rollup_intern(set, name), 0, rollup_intern(set, "service"),
                                                      rollup_intern(set, file), function % 8 * 40 + line,
                                                      ROLLUP_LOCATION_NAMED});
}

/* Stack number `id` of `program` is the same in every rollup. It has 8 to 24 frames, and branches more further in. */
static inline int64_t seeded_stack(struct rollup_set *set, uint32_t program, unsigned id) {
    uint64_t state = (uint64_t)program << 32 | id;
    int64_t node = 0;
    for (unsigned depth = 0, function = 0, depths = 8 + id % 17; depth < depths; depth++) {
        state = (state ^ state >> 31) * UINT64_C(0x9e3779b97f4a7c15) + 1;
        unsigned callee = state >> 60 < 4 + depth / 2 ? (unsigned)(state >> 40) % 5 : 0;
        double place =
            (double)(((function + depth * 7919 + program) * 2654435761U + callee * 968665207U) >> 8) / (1 << 24);
        node = ROLLUP_NAME(set, &(struct rollup_node){node, seeded_location(set, function, callee)});
        function = (unsigned)exp(place * log(SEEDED_FUNCTIONS)) % SEEDED_FUNCTIONS;
    }
    return node;
}

/* Adds so many samples, of up to `stacks` stacks. */
static inline void seeded_profile_add(GRand *random, uint32_t program, unsigned stacks, unsigned samples,
                                      struct rollup *rollup) {
    g_autofree int64_t *counts = g_new0(int64_t, stacks);
    for (unsigned i = 0; i < samples; i++)
        counts[i % 2 ? seeded_rank(random, stacks) : (unsigned)g_rand_int_range(random, 0, (int)stacks)]++;
    for (unsigned id = 0; id < stacks; id++) {
        if (!counts[id])
            continue;
        struct rollup_task task = {.pid = 100 + g_bit_nth_lsf(id | 1U << (SEEDED_PROCESSES - 1), -1),
                                   .comm = rollup_intern(rollup->set, "service")};
        ROLLUP_ADD(rollup,
                   &(struct rollup_stack){ROLLUP_NAME(rollup->set, &task), seeded_stack(rollup->set, program, id),
                                          counts[id], counts[id] * SEEDED_SAMPLE_NS});
    }
}
