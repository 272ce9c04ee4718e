/* What the formats that count samples share: reading the selection's, and saying what a count cannot show. */
#pragma once

#include "query/profile/stack_aggregate.h"

struct sampling {
    struct scope *scope;
    struct namer *namer;
    int64_t samples, weight_ns;
    int64_t shortest_ns, longest_ns; /* the time that one sample stands for */
    tally_visitor *visit;
    void *context;
};

/* Finds the request's selection. `sampling` starts as all zeros, and must be cleared either way. */
int sampling_open(struct sampling *sampling, json_object *request, enum naming naming, struct answer *answer,
                  GError **error);

/* Visits its stacks, and completes the answer's window and quality. Sites and actors live until it is cleared. */
void sampling_read(struct sampling *sampling, tally_visitor *visit, void *context);

void sampling_clear(struct sampling *sampling);

/* For output that counts samples: adds a note, which ends in `remedy`, if they were taken at different rates. */
void sampling_note_rates(const struct sampling *sampling, const char *remedy);
