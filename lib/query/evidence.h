/* The cache lines at which samples stalled, each with every sampled access to it. */
#pragma once

#include "query/cursor.h"
#include "query/namer.h"

enum {
    LINE_SIZE = 64
};

/* What one sample did to one line. The masks have a bit for each byte. */
struct visit {
    int64_t time_ns, period_ns;
    uint32_t thread, cpu;
    uint64_t read, written;
};

/* One instruction's accesses to one place in a line. */
struct access {
    uint32_t offset, size;
    bool write, atomic;
    const struct site *site;
    const char *variable; /* or NULL */
    uint64_t variable_offset;
    struct idset *tids, *cpus;
    int64_t samples, stall_ns;
};

struct line {
    uint64_t address; /* in the first process that was seen to use it */
    char *mapping;
    uint64_t mapping_offset;
    struct idset *pids;
    int64_t stall_samples, stall_ns;
    GArray *visits; /* in time order */
    GPtrArray *accesses;
};

struct evidence {
    GPtrArray *lines;                /* the candidates */
    int64_t samples, sampled_ns;     /* of the selection, that the method looked at */
    int64_t unrecovered, unexamined; /* samples whose address is not known; samples that it did not look at */
};

/* Reads the scope's samples twice: to find the candidates, and then for their accesses. */
struct evidence *evidence_gather(struct scope *scope, struct namer *namer);

void evidence_free(struct evidence *evidence);
DEFINE_AUTOPTR(evidence, evidence_free);
