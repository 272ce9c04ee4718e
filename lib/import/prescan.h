/* The first pass over a perf recording, which collects what the conversion needs to know in advance. */
#pragma once

#include "base/idset.h"
#include "base/progress.h"
#include "format/record.h"
#include "import/deferred_chains.h"
#include "import/perf_data_order.h"
#include "import/sched_tracepoints.h"

/* How perf names the kernel, in front of the symbol whose address it records. */
#define PERF_KERNEL_NAME "[kernel.kallsyms]"

struct prescanned_event {
    struct event_info info;
    uint64_t samples;
    double period_sum;
    struct sched_tracepoint tracepoint;
    bool samples_memory;
    bool is_clock;
    bool estimated;      /* nothing says how much time a sample stands for */
    int64_t interval_ns; /* that time, unless the event is a clock */

    /* The previous sample, in the current pass. */
    uint32_t last_tid;
    int64_t last_ns;
    GArray *intervals;
};

struct prescan {
    const struct perf_data *data;
    struct prescanned_event *events; /* by index */
    struct perf_omissions omissions;
    uint64_t samples, switches;
    bool is_system_wide;                  /* it has samples of the idle task, or lists init */
    bool has_switch_samples, has_wakeups; /* from the sched_switch and wake-up tracepoints */
    struct deferred_chains deferred_chains;
    struct progress *progress; /* counts the samples that the second pass converts; or NULL */
    bool is_for_shared_store;
    int64_t start_ns, end_ns; /* 0 if no record has a time */
    struct idset *cpus;
    bool lacks_cpus;                   /* some samples or switches name no CPU */
    struct idset *threads_without_cpu; /* the first few threads with such switches */

    char *kernel_build_id, *kernel_symbol; /* or NULL */
    uint64_t kernel_address;               /* of that symbol */
};

/* `data` must outlive the result. */
int prescan_new(const struct perf_data *data, struct prescan **ret_prescan, GError **error);
void prescan_free(struct prescan *prescan);
DEFINE_AUTOPTR(prescan, prescan_free);

/* Whether the records of an event, other than samples if `!of_sample`, say which CPU they are from. */
bool prescan_has_cpu(const struct perf_data_event *event, bool of_sample);

/* Whether the recording has this host's name. */
bool prescan_is_local(const struct prescan *prescan);

/* The CPU time that a sample stands for. Samples must come in time order. */
int64_t prescan_sample_weight(struct prescan *prescan, const struct perf_data_event *event,
                              const struct perf_record *record);
