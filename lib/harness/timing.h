/* What a result file says about how long each benchmark was timed, and the windows of time that follow from it. */
#pragma once

#include "base/autoptr.h"
#include "base/doc.h"

/* A row of a result file may be seen so long after it was written. */
#define ROW_LATE_NS (20 * NS_PER_MS)

/* A row of Go's output, a repetition of Google Benchmark, or a row of JMH's JSON. */
struct timing {
    const char *name; /* of its score */
    json_object *row; /* NULL for Go */
    size_t position;  /* Go's line or the JSON's row, from 0 */
    double ops, ns;   /* what was timed; 0 if the row does not say */
    uint64_t offset;  /* of a byte that was written with the row's figures */
};

/* A stretch of time in which one benchmark was measured, on the recording clock. */
struct benchmark_window {
    const char *name;
    int64_t from_ns, to_ns;
    double ops;    /* 0 if unknown */
    unsigned fork; /* of JMH, from 1; else 0 */

    /* Of Go and Google Benchmark. */
    int64_t earliest_ns; /* when the row before was seen */
    int64_t timed_ns;    /* since then, in all repetitions */
    bool may_be_late;    /* nothing was written before the window */
};

struct timings {
    const char *harness; /* as in a score */
    GArray *rows;        /* struct timing */
    uint64_t offset;     /* of the first byte that the command wrote */
    GArray *windows;     /* struct benchmark_window, once they are placed */
    GPtrArray *remarks;  /* why benchmarks have no window, or no operations */
    GStringChunk *names;
};

struct timings *timings_new(void);
void timings_free(struct timings *timings);
DEFINE_AUTOPTR(timings, timings_free);

/* Copies the name, and takes a reference to the row. `timings` may be NULL. */
void timings_add(struct timings *timings, struct timing timing);

/* Notes what a benchmark lacks and why. `remark` must be a constant, such as "no phase, since it ...". */
void timings_remark(struct timings *timings, const char *name, const char *remark);

/* The remarks as one line, with the benchmarks of each together; or NULL. */
char *timings_describe_remarks(const struct timings *timings);

/* The windows as an iteration's marks (see docs/internals/format.md), which sorts them. NULL if there are none. */
json_object *timings_to_marks(struct timings *timings, int64_t start_ns);
