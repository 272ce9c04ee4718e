/* A selection applied to a store: the run, the shards, and the parts of segments that a query has to read.
 *
 * Queries see one time axis. It is Unix time, except that it never runs backwards: after the wall clock was set
 * back, it carries on from where it was. */
#pragma once

#include "query/answer/gaps.h"
#include "query/plan/task_registry.h"
#include "query/request/request.h"
#include "store/clock_eras.h"
#include "store/run.h"

/* Beyond any real time, and far enough from the limits of int64_t that sums of two do not overflow. */
#define FAR_NS (INT64_C(1) << 62)

/* Selected time, on the clock of the run's boot. */
struct range {
    int64_t from_ns, to_ns;
};

/* The part of a segment that one of the plan's ranges selects. */
struct segment_range {
    struct segment *segment;
    uint32_t boot;          /* tells boots apart */
    int64_t shift_ns;       /* from the segment's clock to the time axis */
    int64_t from_ns, to_ns; /* the selected time, on the time axis; may extend far beyond the data */
    unsigned range;         /* its index in the plan's `ranges` */
};

struct shard {
    uint32_t cpu;
    bool selected;
    GPtrArray *segments[RING_COUNT];
    GArray *segment_ranges[RING_COUNT]; /* oldest first */
    GArray *full_ranges[RING_COUNT];    /* one for each segment that overlaps the plan's `whole` */
};

/* The rollups of a file that start in a range of Unix time. */
struct rollup_range {
    struct rollup_file file;
    int64_t from_ns, to_ns;
    int64_t shift_ns; /* from there to the time axis */
};

/* What a plan that reads rollups takes of one era of the wall clock. */
struct era_range {
    struct clock_era era;
    bool is_selected;
    struct range rolled_up; /* the Unix time of its rollups, without its end; no raw data is read for it */
    int64_t shift_ns;
};

struct query_plan {
    struct selection selection;
    struct selection saved;   /* a saved file's own, from which `selection` may borrow */
    json_object *saved_flags; /* `saved` borrows from this */
    bool by_iteration;
    bool omits_warmup;     /* it would, if the run had a harness's phases */
    bool is_measured_only; /* the ranges are those of all of a harness's benchmarks */
    struct time_buckets buckets;
    struct store *store;
    struct run *run;         /* or NULL */
    json_object *iterations; /* the run's selected iterations */
    GArray *ranges;          /* the run's selected time, sorted and disjoint; without a run, one range of all time */
    struct range whole;      /* of a run: from the start of the first selected iteration to the end of the last */
    struct task_registry *registry;
    struct answer *answer;
    struct shard *shards; /* all of the store's */
    unsigned shard_count;
    int64_t start_ns, end_ns; /* the window, on the axis */
    unsigned rings;           /* RING_BIT of each ring that is read */
    int64_t unwritten_events; /* selected events that the daemon has lost, without yet being able to record that */
    GStrv events;             /* of an import: the events whose samples are used; else NULL */
    const struct clock_era *only_era; /* or NULL */
    bool filters_tasks;
    bool is_for_rollup;
    bool counts_losses_at_start; /* a loss that began before the window is not counted */
    bool lacks_cpus;             /* a CPU that was recorded, or that the run could use, has no shard */
    int64_t live_ns;  /* the Unix time at which the segments were listed, if a daemon may have been writing; else 0 */
    bool has_summary; /* the run is read from its summary, and no shard is selected */
    GArray *rollup_ranges;    /* without a run: the rollups that are read, oldest first */
    struct range rolled_up;   /* from the first one's start to the last one's end, on the axis */
    GArray *era_ranges;       /* for each era, if rollups are read */
    bool is_widened;          /* to whole rollups */
    int64_t history_start_ns; /* of the oldest rollup, if any is read */

    _Atomic unsigned cursors[RING_COUNT]; /* how many cursors were made, if the answer has a `progress` */

    GMutex mutex; /* guards `gaps`, the answer, and whatever an analysis shares between shards */
    GArray *gaps;
};

#define RING_BIT(ring) (1U << (ring))

void query_plan_free(struct query_plan *plan);
DEFINE_AUTOPTR(query_plan, query_plan_free);

typedef void shard_callback(struct query_plan *plan, struct shard *shard, void *context);

/* Calls `callback` for each selected shard, on as many threads as there are CPUs, and waits. */
void plan_each_shard(struct query_plan *plan, shard_callback *callback, void *context);

static inline bool plan_reads_rollups(const struct query_plan *plan) {
    return plan->has_summary || plan->rollup_ranges->len;
}

/* The CPUs that have a shard, selected or not. */
struct idset *plan_shard_cpus(const struct query_plan *plan);

/* From the start of the first range to the end of the last. */
struct range plan_all_ranges(const struct query_plan *plan);

/* The offset from the run's clock to the time axis. */
int64_t plan_run_shift(const struct query_plan *plan);

/* How much of the time between two points on the axis is selected. */
int64_t plan_selected_ns(const struct query_plan *plan, int64_t start_ns, int64_t end_ns);

/* Adds the gaps and losses that the cursors found to the answer's quality. */
void plan_finish(struct query_plan *plan);

/* All of the selected time that has data; 0 if there is none. */
int64_t plan_window_ns(const struct query_plan *plan);

/* Once the plan is finished: how many selected events were not recorded. */
int64_t plan_lost_events(const struct query_plan *plan);

/* The era of a generation of raw data, in a plan that reads rollups. */
const struct era_range *plan_era_of(const struct query_plan *plan, uint64_t generation);
