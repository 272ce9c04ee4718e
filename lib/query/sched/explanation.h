/* The result of `explain`: where the wall time of each iteration went, and whether something outside took it. */
#pragma once

#include "query/sched/time_accounting.h"

enum verdict {
    VERDICT_UNKNOWN,
    VERDICT_QUIET,
    VERDICT_DISTURBED
};

/* How an iteration differs from the median one. */
struct excess {
    bool is_compared, is_outlier;
    int64_t median_ns;
    int64_t blocked_ns, unexplained_ns; /* of an outlier's extra time, after noise */
    bool has_profiles;                  /* its profile and those of the usual ones were read */
    bool has_samples;                   /* and neither is empty */
    bool has_changed;                   /* its time on the CPU grew, in the kernel or not */
    const char *grown_function;         /* interned; NULL unless one took much of the extra time */
    int64_t grown_ns;
};

struct explained_iteration {
    unsigned number; /* from 1; 0 for a window without iterations */
    int64_t wall_ns;
    const struct iteration_span *span; /* its threads and causes are sorted, longest first */
    struct thread_times total;
    unsigned thread_count;       /* a summary keeps only the first of them in the span */
    int64_t noise_ns, inside_ns; /* wall time lost to causes outside the selected tasks, and among them */
    double noise_share;
    int64_t sibling_busy_ns, page_faults, major_faults; /* -1 where not known */
    int64_t instructions;                               /* not positive if not known */
    bool is_cut;                                        /* by --since or --until */
    bool is_complete;                                   /* all of its threads' time was recorded */
    bool has_leftovers;                                 /* a process of an earlier iteration ran in it */
    const char *reason;                                 /* why it cannot be judged; or NULL */
    const struct task_ref *neighbour;                   /* the outsider that was busiest on other CPUs; or NULL */
    double neighbour_share;                             /* of a CPU */
    bool is_neighbour_confirmed;                        /* several iterations were slow with it, and none without */
    enum verdict verdict;
    struct excess excess;
};

struct explanation {
    GArray *iterations;
    enum verdict verdict;                           /* the worst */
    const struct explained_iteration *shared_noise; /* if all were disturbed, a typical one of the quietest; or NULL */
    struct idset *subject;                          /* the busiest process, if nothing selected tasks; or NULL */
    char *subject_comm;
    const char *partner; /* the name of outsiders with which the selected threads take turns; or NULL */

    /* The iterations point into these. */
    struct query_plan *plan;
    struct time_accounting *accounting;
};

#define FOR_EACH_ITERATION(each, array)                               \
    for (struct explained_iteration * (each) = (void *)(array)->data; \
         (each) < (struct explained_iteration *)(void *)(array)->data + (array)->len; (each)++)
