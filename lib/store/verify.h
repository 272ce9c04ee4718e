/* Verifies every byte of a store's file and reports the faults. Ordinary readers check only what they use. */
#pragma once

#include "store/segment.h"

struct fault {
    bool is_cut; /* the file ends inside a block, as it also does while one is being written */
    uint64_t offset, size;
    uint32_t block_type;      /* 0 if not even the header can be read */
    int64_t start_ns, end_ns; /* Unix time; 0 if unknown */
};

/* Unix time in which a ring was recording. */
struct coverage {
    int64_t start_ns, end_ns;
};

struct verification {
    GArray *faults, *coverage;
    GHashTable *objects; /* the paths of the binaries that its dictionary names, by key */
    GHashTable *runs;    /* the set of the ids of the runs that its tasks are in */
    uint64_t size, blocks;
    bool is_closed; /* the file ends with the block that marks it as complete */
};

#define auto_verification __attribute__((cleanup(verification_clear)))

struct verification verify_file(int fd);

void verification_clear(struct verification *verification);
