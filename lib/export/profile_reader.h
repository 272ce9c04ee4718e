/* Reads the selection's samples by stack, for the profile formats. */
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

/* Opens the request's selection, for a format that divides it by the keys `by`. `reader` must be zeroed before, and
 * cleared afterwards even on failure. */
int profile_reader_open(struct profile_reader *reader, const struct request *request, unsigned by,
                        enum symbolize_level level, struct answer *answer, GError **error);

/* Visits each stack, and completes the answer's window and quality. Locations and task refs are valid until the reader
 * is cleared. */
void profile_reader_read(struct profile_reader *reader, stack_visitor *visit, void *context);

void profile_reader_clear(struct profile_reader *reader);

/* For output that counts samples: adds a note, which ends in `remedy`, if they were taken at different rates. */
void profile_reader_note_rates(const struct profile_reader *reader, const char *remedy);
