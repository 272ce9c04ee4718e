/* All that was measured of one run, iteration by iteration: one side of a comparison. */
#pragma once

#include "query/request/request.h"

enum metric_kind {
    METRIC_WALL,
    METRIC_PER_OP,
    METRIC_SCORE,
    METRIC_GATED_COUNT, /* those above decide the verdict */
    METRIC_TIME = METRIC_GATED_COUNT,
    METRIC_COUNTER,
    METRIC_LINE,
    METRIC_FUNCTION,
    METRIC_KIND_COUNT
};

/* How a metric varied among the earlier runs of a name. */
struct run_spread {
    unsigned runs;     /* 0 if that is not known */
    double variance;   /* of the logarithm of a run's typical value */
    double iterations; /* of such a run, on average */
};

/* One of a harness's benchmarks, whose functions are given per operation. */
struct measured_benchmark {
    char *name;
    double *ops;         /* for each iteration; 0 where none were counted */
    GArray *repeat_ops;  /* for each repeat: an execution, or a slice of one if there are too few */
    unsigned executions; /* its forks, or else its iterations */
};

struct metric {
    enum metric_kind kind;
    char *name, *unit;
    char *module;      /* of a function; for a score, its harness */
    int worse;         /* 1 if more is worse, -1 if less is, 0 if that is not known */
    double resolution; /* the smallest step of its values */
    double *values;    /* one for each iteration; NaN where it was not measured */
    GArray
        *repeats; /* of a score: all the values that the harness gave; of a benchmark's function, one for each repeat */
    double work;  /* of a score or a time per operation: the operations of all iterations; 0 if unknown */
    char *full_name; /* with a score's Go package, or a function's parameters and file; or NULL */

    struct measured_benchmark *benchmark; /* of a function whose values are per operation; else NULL */
    struct run_spread history;            /* measurements_read does not set it */
};

struct iteration_facts {
    int64_t wall_ns;
    double noise_share;
    double throttled_share; /* the part of noise_share due to its CPU quota */
    int exit_code;
    bool disturbed, unjudged;
    bool lacks_samples;
    bool left_out;         /* of a comparison, for its noise */
    char *cause;           /* the largest outside cause of noise; or NULL */
    const char *neighbour; /* the outsider that was busiest on other CPUs, interned; or NULL */
    double neighbour_share;
};

struct measurements {
    json_object *run;       /* its row of `runs` */
    json_object *pairing;   /* equal in two interleaved runs; or NULL */
    struct answer *profile; /* its window and quality */
    json_object *selection; /* its filters, by flag; for --pid and --tid, only whether they are set */
    bool is_file;           /* it is a harness's result file, and has nothing but scores */
    bool has_results_note;  /* something was wrong with its harness's results */
    bool has_stale_results; /* in some iteration, the command did not write them */
    bool lacks_marks;       /* marks that give its phase's time or its operations were lost */
    bool has_benchmarks;    /* its phases are a harness's, so its functions are per operation or unknown */
    unsigned looks;         /* how many interim checks a gate could make of it; else 0 */
    unsigned count;
    struct iteration_facts *iterations;
    GPtrArray *metrics;
    GPtrArray *benchmarks;
    GHashTable *by_key;
    bool is_complete[METRIC_KIND_COUNT]; /* if set, a missing metric of that kind counts as 0 */
};

/* Empty measurements for `count` iterations. */
struct measurements *measurements_new(unsigned count);

/* Reads the run that a request selects. With `brief`, leaves out functions and contended lines. */
int measurements_read(const struct request *request, bool brief, struct measurements **ret_measurements,
                      GError **error);

/* One iteration with the scores of a result file. `remark` says what was left out of them, or is NULL. */
struct measurements *measurements_of_file(const char *path, json_object *scores, const char *remark);

void measurements_free(struct measurements *measurements);
DEFINE_AUTOPTR(measurements, measurements_free);

/* The metric with the same kind, unit, name and benchmark's name as `other`, or NULL. */
struct metric *measurements_find(const struct measurements *measurements, const struct metric *other);

/* The same, but adds a missing metric. Its values start as 0 for functions and lines, and as NaN otherwise. */
struct metric *measurements_add(struct measurements *measurements, const struct metric *other);

/* Always adds a metric. If the name is taken, measurements_find still returns the first. */
struct metric *measurements_add_new(struct measurements *measurements, const struct metric *other);

/* Gives a metric the values that it starts with. */
void measurements_clear_metric(const struct measurements *measurements, struct metric *metric);

/* The benchmark of that name. The first returns NULL if there is none, and the second adds it. */
struct measured_benchmark *measurements_find_benchmark(const struct measurements *measurements, const char *name);
struct measured_benchmark *measurements_add_benchmark(struct measurements *measurements, const char *name);

/* A benchmark's operations in an iteration, on average over those that have any; else 0. */
double measurements_mean_ops(const struct measurements *measurements, const struct measured_benchmark *benchmark);

/* How many iterations have a value for the metric. */
unsigned measurements_count_known(const struct measurements *measurements, const struct metric *metric);

const char *metric_kind_name(enum metric_kind kind);
