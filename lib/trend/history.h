/* The runs of one name, oldest first, each reduced to one value for each metric. */
#pragma once

#include "trend/series.h"

struct history_run {
    uint32_t id;
    int64_t start_ns, end_ns; /* Unix time */
    json_object *tags;
    json_object *conditions; /* a flat map, with keys such as "host.kernel" and "command" */
    const char *left_out;    /* why it has no values; or NULL */
    bool has_functions;
    json_object
        *benchmarks;    /* the names of those whose functions it has, as keys; NULL if it has functions per iteration */
    bool lacks_results; /* some of its marks or scores were lost */
    double iterations;  /* how many its values are from */
};

struct history {
    struct history_run *runs;
    unsigned count;
    GPtrArray *metrics;   /* the struct series of wall time, time per operation and the scores */
    GPtrArray *functions; /* those of the functions that took a noticeable share of some run */
    uint32_t damaged_id;  /* of the newest run whose file cannot be read, whatever its name; or 0 */
};

struct history_scope {
    const char *name;
    uint32_t last_id;    /* later runs are skipped */
    uint32_t skipped_id; /* or 0 */
    unsigned count_max;  /* only so many of the newest are read; 0 for all */
    bool with_functions;
};

/* Reads the runs of the request's store that have its times and tags. `answer` gets notes on what cannot be read. */
int history_read(const struct request *request, struct history_scope scope, struct answer *answer,
                 struct history **ret_history, GError **error);

void history_free(struct history *history);
DEFINE_AUTOPTR(history, history_free);

/* The series with the kind, unit and name of a metric, or NULL. */
struct series *history_find(const struct history *history, const struct metric *metric);

/* Whether wall time measures speed: no harness counts operations, or it counted as many in every run. */
bool history_has_fixed_work(const struct history *history);
