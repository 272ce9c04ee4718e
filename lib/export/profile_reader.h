/* What the formats that count samples share: reading the selection's, and saying what a count cannot show. */
#pragma once

#include "query/profile/stack_aggregate.h"

struct profile_reader {
    struct query_plan *plan;
    struct symbolizer *symbolizer;
    int64_t samples, weight_ns;
    int64_t shortest_ns, longest_ns; /* the time that one sample stands for */
    stack_visitor *visit;
    void *context;
};

/* Finds the request's selection. `reader` starts as all zeros, and must be cleared either way. */
int profile_reader_open(struct profile_reader *reader, const struct request *request,
                        enum symbolize_level symbolize_level, struct answer *answer, GError **error);

/* Visits its stacks, and completes the answer's window and quality. Sites and actors live until it is cleared. */
void profile_reader_read(struct profile_reader *reader, stack_visitor *visit, void *context);

void profile_reader_clear(struct profile_reader *reader);

/* For output that counts samples: adds a note, which ends in `remedy`, if they were taken at different rates. */
void profile_reader_note_rates(const struct profile_reader *reader, const char *remedy);
