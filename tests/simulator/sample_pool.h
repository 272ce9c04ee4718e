/* Real samples of a real program, with their registers and stacks, for a simulated host to take again and again. */
#pragma once

#include "perf/record.h"
#include "track/address_space.h"

struct sample_pool {
    struct perf_event_attr attr;
    GArray *records;  /* struct span */
    GArray *mappings; /* struct perf_mapping, of the program */
};

/* Starts a program that computes for long on its main thread, and ends it once it has so many samples. */
int sample_pool_capture(const char *const *command, unsigned count, struct sample_pool **ret_pool, GError **error);
void sample_pool_free(struct sample_pool *pool);
DEFINE_AUTOPTR(sample_pool, sample_pool_free);

/* The program's address space, with its binaries opened. */
struct address_space *sample_pool_space(const struct sample_pool *pool, struct binary_table *binaries);
