/* Switches, migrations, time spent running, waiting and blocked, and the lengths of time slices and waits. */
#pragma once

#include "query/plan/grouping.h"
#include "query/sched/cpu_usage.h"

struct sched_row {
    struct group group;
    struct task_sched_stats sum;
    const struct cpu_totals *cpu; /* NULL unless the rows are by CPU alone */
};

struct sched_result {
    unsigned by;
    GArray *rows;      /* by CPU, and then the most running time first */
    GPtrArray *usages; /* a struct cpu_usage for each CPU, if the rows or a timeline need them */
    struct query_plan *plan;
};

/* The answer gets the window and the quality. */
int sched_analyze(const struct request *request, struct answer *answer, struct sched_result **ret_result,
                  GError **error);

void sched_result_free(struct sched_result *result);
DEFINE_AUTOPTR(sched_result, sched_result_free);
