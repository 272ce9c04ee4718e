/* How the newest run's value of one metric compares with the runs before it. */
#pragma once

#include "compare/metric_delta.h"
#include "trend/series.h"

enum {
    HISTORY_RUNS_MIN = 5
};

struct newest_run {
    enum gate gate;
    unsigned earlier;         /* runs with a value; the rest is set only with HISTORY_RUNS_MIN */
    double expected;          /* in the metric's unit */
    struct interval slowdown; /* from that */
    bool is_common;           /* it is over the limit, but so are too many earlier runs to tell it from a spike */
};

/* The last run must have a value. `metric_count` is the number of metrics that could fail the gate. Replaces the
 * series' fit. */
struct newest_run newest_run_judge(struct series *series, double limit, unsigned metric_count);
