/* Reads a plan's rollups, and turns their names into its task refs and a symbolizer's locations. */
#pragma once

#include "query/plan/query_plan.h"
#include "query/symbolize/symbolizer.h"
#include "rollup/rollup.h"

struct rollup_reader {
    struct query_plan *plan;
    const struct rollup *rollup;
    int64_t step_ns; /* of its tier; 0 in a run's summary */
    int64_t from_ns; /* the start of the window, for early waits */

    /* Private. */
    struct symbolizer *symbolizer;
    const struct task_ref **refs;
    const struct source_location **locations;
};

typedef void rollup_visitor(void *context, struct rollup_reader *reader);

/* What an analysis takes from the rollups. */
struct rollup_reading {
    unsigned rings;                /* whose gaps and notes it reports */
    struct symbolizer *symbolizer; /* NULL if it reads no locations */
    bool is_by_iteration;          /* of a summary, the profiles of the selected iterations in place of the whole */
    rollup_visitor *visit;
    void *context;
    bool is_of_stacks; /* it reads no table after theirs */
};

/* Visits each rollup, oldest first, on this thread. Reports their gaps to the plan, and their notes and resolution to
 * its answer. */
void plan_each_rollup(struct query_plan *plan, struct rollup_reading reading);

/* NULL for id 0. */
const struct task_ref *rollup_reader_task(struct rollup_reader *reader, int64_t id);

/* NULL too if the task is not selected. */
const struct task_ref *rollup_reader_selected_task(struct rollup_reader *reader, int64_t id);

/* NULL for id 0. */
const struct source_location *rollup_reader_location(struct rollup_reader *reader, int64_t id);

/* Sets `locations` to those of a stack, innermost first, with inlined levels. */
void rollup_reader_stack(struct rollup_reader *reader, int64_t node, GPtrArray *locations);

/* A string that lives as long as the symbolizer; NULL for id 0. */
const char *rollup_reader_name(const struct rollup_reader *reader, int64_t id);

/* Whether the row of a CPU is selected. */
bool rollup_reader_has_cpu(const struct rollup_reader *reader, int64_t cpu);
