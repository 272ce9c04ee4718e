/* The selected samples, added up by task and stack, and symbolized. */
#pragma once

#include "query/plan/cursor.h"
#include "query/symbolize/symbolizer.h"

/* The `cpu` of stacks from rollups. */
#define STACK_ANY_CPU UINT32_MAX

struct stack_totals {
    const struct task_ref *ref;
    uint32_t cpu;
    int64_t samples, weight_ns;
    const struct source_location *const *locations; /* innermost first, with inlined levels; at least one */
    unsigned depth;
    int64_t time_ns;           /* of its first sample, on the recording clock; all are in one of the plan's ranges */
    uint32_t bucket;           /* if the request has time buckets, all samples are in this bucket instead */
    int64_t cycles;            /* 0 unless the samples are of the cycles event */
    int64_t truncated;         /* of the samples */
    int64_t kept_by_chance_ns; /* its weight, if it stands for rare stacks that a rollup left out; else 0 */
};

/* Called under the plan's mutex, possibly several times for one stack. */
typedef void stack_visitor(void *context, const struct stack_totals *totals);

/* Calls `callback` for every stack, and sets the sample figures of the answer's quality. */
void stack_aggregate(struct query_plan *plan, struct symbolizer *symbolizer, stack_visitor *callback, void *context);

/* Sets `locations` to those of a sample in the cursor's segment. Returns how many have no name. */
unsigned stack_symbolize(const struct cursor *cursor, struct symbolizer *symbolizer, const struct record *sample,
                         GPtrArray *locations);

/* Adds an event to those that the answer's samples were taken on. */
void answer_add_sample_event(struct answer *answer, const struct event_info *event);

/* Drops the library frames that the user's innermost frame called, if there is such a frame. */
struct stack_totals stack_totals_own_part(struct stack_totals totals);
