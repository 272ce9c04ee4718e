/* The samples of the scheduler's tracepoints, as `perf sched record` takes them. */
#pragma once

#include "import/perf_data_header.h"
#include "track/perf_switch_tracker.h"

enum sched_tracepoint_kind {
    SCHED_TRACEPOINT_NONE,
    SCHED_TRACEPOINT_SWITCH,
    SCHED_TRACEPOINT_WAKING,
    SCHED_TRACEPOINT_WAKEUP, /* fires after sched_waking, and is used only without it */
    SCHED_TRACEPOINT_WAKEUP_NEW
};

/* Where the fields are in a sample's raw data. */
struct sched_tracepoint {
    enum sched_tracepoint_kind kind;
    uint32_t tid_offset, state_offset; /* of the next or the woken thread, and of the previous one */
};

struct sched_tracepoint sched_tracepoint_of(const struct perf_data_event *event);

void sched_tracepoint_apply(const struct sched_tracepoint *tracepoint, struct perf_switch_tracker *switches,
                            struct task_table *tasks, struct cpu_state *cpu, const struct perf_record *sample);
