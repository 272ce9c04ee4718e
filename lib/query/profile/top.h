/* Where CPU time went: by any keys, or among the callers or callees of one function. */
#pragma once

#include "query/plan/grouping.h"
#include "query/plan/query_plan.h"
#include "query/symbolize/symbolizer.h"

struct top_row {
    struct group group;
    const struct source_location *location;
    int64_t samples, self_ns, total_ns, cycles;
    bool has_real_frame;                     /* it was not always inlined */
    uint32_t location_samples, line_samples; /* by line: its samples in the function of `location`, and in any */

    /* While stacks are added. */
    bool has_self;
    uint64_t last_stack; /* so that recursion counts once */
};

struct top_result {
    unsigned by;
    bool charges_inlined; /* an inlined function gets its own self time, in place of its caller */
    bool has_cycles;      /* every sample is of the cycles event */
    GArray *rows;         /* the most time first */
    int64_t samples, weight_ns, inlined_ns;

    const char *focus; /* the function whose callers or callees the rows are; or NULL */
    int direction;     /* the step from `focus` along a stack: 1 for callers, -1 for callees */
    int64_t focus_self_ns, focus_total_ns;

    /* The rows point into these. */
    struct query_plan *plan;
    struct symbolizer *symbolizer;
};

/* A symbolizer cached for a live view's repeated queries, until the archive changes or a minute has passed. */
struct top_cache;

struct top_cache *top_cache_new(void);
void top_cache_free(struct top_cache *cache);
DEFINE_AUTOPTR(top_cache, top_cache_free);

/* The answer gets the window and the quality. `cache` may be NULL; requests that share one may differ only in time. */
int top_analyze(const struct request *request, struct top_cache *cache, struct answer *answer,
                struct top_result **ret_result, GError **error);

void top_result_free(struct top_result *result);
DEFINE_AUTOPTR(top_result, top_result_free);
