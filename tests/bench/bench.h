/* What a benchmark is, and what it is given. */
#pragma once

#include "base/error.h"
#include "programs.h"
#include "report.h"

/* What a query is to gain from a second core. */
#define BENCH_TWO_CORE_SPEEDUP 1.7

struct bench {
    bool is_quick;      /* only to see that everything works: the figures mean nothing */
    unsigned runs;      /* of each contention workload or planted cause */
    const char *folder; /* empty at the start of each benchmark, and removed after it */
    struct report *report;
};

struct benchmark {
    const char *name, *summary;
    const char *tools[4]; /* that must be in PATH */

    /* Adds rows to the report. -ENOTSUP means that this host cannot run it, and says why. */
    int (*measure)(const struct bench *bench, GError **error);

    bool is_long; /* in full, it runs only if it is named */
};

extern const struct benchmark operation_overhead, switch_overhead, switch_disk, redis_overhead, jvm_cost, sched_query,
    scale_query, thread_scale, explain_query, report_export, report_scale, marks_cost, remote_query, run_start,
    daemon_cost, idle_host, sample_disk, sample_cpu, contention_cpu, top_query, contention_table, contention_blind,
    planted_causes, compare_culprit, compare_quiet, compare_noisy, compare_executions, trend_steps, history_scale,
    ingest, host_limits, runtime_cost, runtime_absence, java_agreement, python_agreement, soak;

/* A path in the benchmark's folder. */
char *bench_path(const struct bench *bench, const char *name);

/* Measures one alternative, and puts the result in `round`. */
typedef int (*arm_fn)(void *context, unsigned arm, struct round *round, GError **error);

/* Measures each of `arm_count` alternatives once a round, in shuffled order, after a round of warm-up.
 * A quick run has two rounds and no warm-up. Returns an array of struct round. */
int bench_interleave(const struct bench *bench, unsigned round_count, unsigned arm_count, arm_fn measure, void *context,
                     GArray **ret_rounds, GError **error);

/* Times two commands in interleaved rounds, in milliseconds. With a NULL `peer`, times only ours. */
int bench_race(const struct bench *bench, const char *const *ours, const char *const *peer, GArray **ret_rounds,
               GError **error);

/* The same for more rounds, where the result lies near its target. */
int bench_race_for(const struct bench *bench, unsigned round_count, const char *const *ours, const char *const *peer,
                   GArray **ret_rounds, GError **error);

/* Reports such rounds against the target of being `factor` times as fast as the peer. */
void bench_report_speedup(const struct bench *bench, const char *work, const GArray *rounds, double factor);
