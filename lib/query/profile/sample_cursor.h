/* Steps through one shard's selected samples, and the memory accesses of each. */
#pragma once

#include "query/plan/cursor.h"

enum {
    LINE_SIZE = 64
};

/* A cache line of an address space, or of a shared file. */
struct line_key {
    uint64_t space, line;
};

struct sample_cursor {
    struct cursor *cursor;      /* its record is the sample or one of its accesses */
    const struct task_ref *ref; /* of the sample */
    struct record sample;
    bool wants_blocking; /* read only off-CPU samples, which are otherwise skipped */
};

/* Moves to the next sample or access. False at the end. */
bool sample_cursor_next(struct sample_cursor *at);

/* The cache line of the current access. */
struct line_key sample_cursor_line(const struct sample_cursor *at);

/* The frame of the current access's instruction, or NULL. */
const struct stack_node *sample_cursor_node(const struct sample_cursor *at);

static inline uint64_t sample_cursor_address(const struct sample_cursor *at) {
    return at->cursor->record.access.region->start + at->cursor->record.access.offset;
}

static inline uint32_t sample_cursor_space(const struct sample_cursor *at) {
    return at->ref->identities[IDENTITY_IMAGE]->number;
}
