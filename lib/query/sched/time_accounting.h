/* Where the selected threads' time went in each iteration, and what caused them to lose time. */
#pragma once

#include "base/u128_map.h"
#include "query/sched/runtime_spans.h"
#include "query/sched/sched_replay.h"

enum cause_kind {
    CAUSE_PREEMPTED, /* by a task that is not selected, or is left over from an earlier iteration */
    CAUSE_INTERRUPT,
    CAUSE_STEAL,
    CAUSE_THROTTLED,
    CAUSE_RINGSIDE, /* by the daemon or a command */
    CAUSE_LATE_WAKEUP,
    CAUSE_OUTSIDE_COUNT, /* those above count towards the verdict */
    CAUSE_OWN_THREADS = CAUSE_OUTSIDE_COUNT,
    CAUSE_SAMPLER,
    CAUSE_WAKEUP, /* waiting for a CPU to leave idle */
    CAUSE_UNSEEN,
    CAUSE_GC, /* from here on they are of no CPU. Four are in the order of enum runtime_work */
    CAUSE_SAFEPOINT,
    CAUSE_COMPILER,
    CAUSE_CLASS_LOADER,
    CAUSE_SHARED_CACHE, /* suspected; it is from outside too */
    CAUSE_KIND_COUNT
};

static inline bool cause_is_outside(enum cause_kind kind) {
    return kind < CAUSE_OUTSIDE_COUNT || kind == CAUSE_SHARED_CACHE;
}

struct cause {
    enum cause_kind kind;
    uint32_t cpu;
    const struct task_ref *holder; /* the task that had the CPU, if that is an outside cause */
    const char *name;              /* of an interrupt, or why a JVM stopped */
    int64_t lost_ns;               /* of the CPU's time: threads that wait together lose it once */
};

struct pause {
    int64_t start_ns, duration_ns;
    const struct task_ref *ref;
    struct cause cause; /* the largest */
};

enum time_kind {
    TIME_RUNNING,
    TIME_WAITING,
    TIME_BLOCKED,
    TIME_INTERRUPTED,
    TIME_STOLEN,
    TIME_KIND_COUNT
};

struct thread_times {
    const struct task_ref *ref;
    int64_t ns[TIME_KIND_COUNT], migrations;
    int64_t exit_ns;        /* 0 if it was not seen to end */
    int64_t net_departures; /* migrations off a CPU, minus those onto one */
    bool came_from_unrecorded;
};

void thread_times_add(struct thread_times *sum, const struct thread_times *times);

enum {
    PAUSES_KEPT = 5
};

/* How long selected tasks ran on a CPU, and how long others did. */
struct cpu_times {
    int64_t own_ns, others_ns;
};

/* The processes of one name that are not selected. */
struct outsider {
    const char *name;           /* interned */
    const struct task_ref *ref; /* any of them */
    int64_t running_ns;
    int64_t wakes, woken; /* how often they woke a selected thread, and one woke them */
};

struct iteration_span {
    int64_t start_ns, end_ns;  /* on the axis */
    int64_t first_ns, last_ns; /* at which a selected thread was seen */
    GArray *causes, *threads, *outsiders;
    int64_t long_waits_ns;     /* of the waits of 20 ms or more that are far shorter than the span, and are no sleeps */
    int64_t external_waits_ns; /* of the waits that no selected thread ended */

    struct pause pauses[PAUSES_KEPT]; /* longest first; those without a `ref` are unused */
    GArray *cpu_times;                /* indexed through `cpu_numbers` */
    int64_t others_ns;                /* running time of unselected tasks; set only in a shard's copy */
    int64_t began_ns;                 /* the iteration's start before its delay, on the run's clock; or INT64_MIN */
    struct u128_map cause_numbers, thread_numbers, cpu_numbers, outsider_numbers;
};

struct time_accounting {
    GArray *spans;         /* in time order, and disjoint */
    GHashTable *processes; /* by pid: a task ref of each process in the records */
};

struct time_accounting *time_accounting_new(void);
void time_accounting_free(struct time_accounting *accounting);
DEFINE_AUTOPTR(time_accounting, time_accounting_free);

void time_accounting_add_span(struct time_accounting *accounting, int64_t start_ns, int64_t end_ns, int64_t began_ns);

/* Reads the plan's scheduler records. */
void time_accounting_fill(struct time_accounting *accounting, struct query_plan *plan);

/* Adds the work of runtimes, after that. */
void time_accounting_add_runtimes(struct time_accounting *accounting, const struct query_plan *plan,
                                  const GArray *runtime_spans);

/* Whether a selected task's process is from an earlier iteration, or the warm-up. */
bool iteration_span_is_leftover(const struct iteration_span *span, const struct task_info *task);

struct cpu_times iteration_span_cpu_times(const struct iteration_span *span, uint32_t cpu);

enum {
    KERNEL_THREADS_PARENT = 2
};

/* Whether a task is ringside's daemon or command. */
bool task_is_ringside(const struct task_info *task);

const char *cause_kind_name(enum cause_kind kind);

/* The name of the process that had the CPU; or NULL. */
const char *cause_holder_name(const struct cause *cause);

/* The first of a span's causes that is from outside; or NULL. */
const struct cause *iteration_span_outside_cause(const struct iteration_span *span);
