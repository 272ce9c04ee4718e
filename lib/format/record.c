#include "format/record.h"

#include <glib.h>

#define NAME_OF(value, ...)                                                 \
    ({                                                                      \
        static const char *const names_[] = {__VA_ARGS__};                  \
        (size_t)(value) < G_N_ELEMENTS(names_) ? names_[value] : "unknown"; \
    })

const char *ring_kind_name(enum ring_kind ring) {
    return NAME_OF(ring, "samples", "sched", "summary");
}

const char *record_type_name(enum record_type type) {
    return NAME_OF(type, "lost", "sample", "switch", "wakeup", "running", "off-cpu", "left", "migrate", "access",
                   "life", "activity", "counter", "cost", "interrupt", "frequency", "totals", "runtime", "disk");
}

const char *task_state_name(uint32_t state) {
    return NAME_OF(state, "runnable", "sleeping", "uninterruptible", "stopped", "dead", "parked", "unseen",
                   "throttled");
}

const char *waker_kind_name(uint32_t kind) {
    return NAME_OF(kind, "none", "task", "timer", "irq", "softirq", "interrupt");
}

const char *lost_kind_name(uint32_t kind) {
    return NAME_OF(kind, "kernel ring full", "write failed", "task events lost", "throttled", "core dozing",
                   "cpu restarted", "over budget");
}

const char *interrupt_kind_name(uint32_t kind) {
    return NAME_OF(kind, "irq", "softirq", "softirq", "irq", "steal", "tracing");
}

const char *interrupt_name(const struct record *record) {
    return record->interrupt.source && record->interrupt.source->name ? record->interrupt.source->name : "unknown";
}

bool task_in_run(const struct task_info *task, uint32_t run) {
    for (int i = 0; i < TASK_RUNS_MAX; i++)
        if (task->runs[i] == run)
            return true;
    return false;
}
