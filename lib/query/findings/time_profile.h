/* All the time of a selection, on and off the CPU, by what it was spent on. */
#pragma once

#include "query/sched/explanation.h"

/* Continues enum cause_kind. */
enum finding_kind {
    FINDING_CODE = CAUSE_KIND_COUNT,
    FINDING_LOCK, /* from here to the memory limit, in the order of enum stack_kind */
    FINDING_FAULTS,
    FINDING_DISK,
    FINDING_SWAP,
    FINDING_COMPACTION,
    FINDING_RECLAIM,
    FINDING_MEMORY_LIMIT,
    FINDING_CONTENTION,
    FINDING_WAIT, /* for something that is not selected */
    FINDING_SLEEP,
    FINDING_KIND_COUNT
};

/* The time of one kind and subject, summed over threads. The strings are interned. */
struct time_item {
    unsigned kind;       /* an enum cause_kind or finding_kind */
    const char *subject; /* a function; or a cause's process or name; or NULL */
    double ns, blocked_ns, kernel_ns;
    double background_ns; /* the blocked time of threads that hardly ran */
    unsigned threads;     /* that blocked */
    int64_t max_ns;       /* its longest wait or pause */
    bool lacks_time;      /* a summary does not say when that was */

    /* Of its largest part. */
    double part_ns;
    int64_t time_ns; /* on the axis */
    const char *file, *detail, *chain;
    uint32_t line;
    unsigned chain_kind; /* FINDING_LOCK or FINDING_DISK if the chain passes one; else 0 */
};

struct time_profile {
    GArray *items;
    struct u128_map numbers;
    double wall_ns, running_ns;
    int64_t start_ns;
    double period_ns; /* of its samples; 0 without any */
};

/* The mean of some iterations, which are all that the request selects. What cannot be read is left out. */
struct time_profile *time_profile_read(const struct request *request, const struct explanation *explanation,
                                       const struct explained_iteration *iterations, unsigned count);

/* Only the causes of an iteration, for which no more is read. */
struct time_profile *time_profile_of_causes(const struct explanation *explanation,
                                            const struct explained_iteration *iteration);

/* Each item's median, of a list that is not empty. */
struct time_profile *time_profile_median(const GPtrArray *profiles);

void time_profile_scale(struct time_profile *profile, double factor);

/* NULL if it has no such time. */
struct time_item *time_profile_find(const struct time_profile *profile, unsigned kind, const char *subject);

void time_profile_free(struct time_profile *profile);
DEFINE_AUTOPTR(time_profile, time_profile_free);

#define FOR_EACH_ITEM(each, profile)                                 \
    for (struct time_item * (each) = (void *)(profile)->items->data; \
         (each) < (struct time_item *)(void *)(profile)->items->data + (profile)->items->len; (each)++)
