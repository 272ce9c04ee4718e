#include "import/sched_tracepoints.h"

#include <stdlib.h>

/* The `common_flags` byte of all tracepoints, and the bits of `prev_state`. Higher bits mean preempted. */
enum {
    FLAGS_OFFSET = 2,
    FLAG_IRQ = 0x08,
    FLAG_SOFTIRQ = 0x10,
    STATE_BITS = 0xff,
    STATE_EXITED = 0x10 | 0x20
};

/* 0 if there is no such field. */
static uint32_t offset_of(const char *format, const char *field) {
    g_autofree char *label = g_strconcat(" ", field, ";\toffset:", NULL);
    const char *found = strstr(format, label);
    return found ? (uint16_t)strtoul(found + strlen(label), NULL, 10) : 0;
}

struct sched_tracepoint sched_tracepoint_of(const struct perf_data_event *event) {
    static const char *const names[] = {"", "sched:sched_switch", "sched:sched_waking", "sched:sched_wakeup",
                                        "sched:sched_wakeup_new"};
    const uint64_t needed = PERF_SAMPLE_RAW | PERF_SAMPLE_CPU | PERF_SAMPLE_TIME | PERF_SAMPLE_TID;
    /* Only a period of 1 gives every event. */
    if (!event->format || (event->attr.sample_type & needed) != needed || event->attr.freq ||
        event->attr.sample_period != 1)
        return (struct sched_tracepoint){0};
    enum sched_tracepoint_kind kind = SCHED_TRACEPOINT_WAKEUP_NEW;
    while (kind && !g_str_equal(event->name, names[kind]))
        kind--;
    uint32_t tid_offset = offset_of(event->format, kind == SCHED_TRACEPOINT_SWITCH ? "next_pid" : "pid");
    uint32_t state_offset = offset_of(event->format, "prev_state");
    bool is_usable = tid_offset && (state_offset || kind != SCHED_TRACEPOINT_SWITCH);
    return (struct sched_tracepoint){is_usable ? kind : SCHED_TRACEPOINT_NONE, tid_offset, state_offset};
}

static uint32_t field_at(struct span raw, uint32_t offset) {
    span_take(&raw, offset);
    return span_u32(&raw);
}

static void apply_switch(const struct sched_tracepoint *tracepoint, struct perf_switch_tracker *switches,
                         struct task_table *tasks, struct cpu_state *cpu, const struct perf_record *sample) {
    uint32_t next = field_at(sample->sample.raw, tracepoint->tid_offset);
    uint32_t state = field_at(sample->sample.raw, tracepoint->state_offset) & STATE_BITS;
    const struct task *known = next < TASK_HIDDEN ? task_table_find(tasks, next) : NULL;
    struct perf_record record = {PERF_RECORD_SWITCH_CPU_WIDE,
                                 state ? PERF_RECORD_MISC_SWITCH_OUT
                                       : PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
                                 sample->time_ns,
                                 sample->pid,
                                 state & STATE_EXITED ? TASK_HIDDEN : sample->tid,
                                 sample->cpu,
                                 .other = {known ? known->info.pid : next, next}};
    perf_switch_tracker_apply(switches, cpu, &record);
}

void sched_tracepoint_apply(const struct sched_tracepoint *tracepoint, struct perf_switch_tracker *switches,
                            struct task_table *tasks, struct cpu_state *cpu, const struct perf_record *sample) {
    if (tracepoint->kind == SCHED_TRACEPOINT_SWITCH) {
        apply_switch(tracepoint, switches, tasks, cpu, sample);
        return;
    }
    uint32_t flags = field_at(sample->sample.raw, FLAGS_OFFSET),
             tid = field_at(sample->sample.raw, tracepoint->tid_offset);
    bool is_by_task = !(flags & (FLAG_IRQ | FLAG_SOFTIRQ)) && sample->tid && sample->tid < TASK_HIDDEN;
    if (tid && tid < TASK_HIDDEN && task_table_find(tasks, tid))
        perf_switch_tracker_wake(switches, sample->time_ns, tid,
                                 (struct waker){is_by_task ? WAKER_TASK : WAKER_INTERRUPT, .cpu = cpu->cpu},
                                 is_by_task ? sample->tid : 0, tracepoint->kind == SCHED_TRACEPOINT_WAKEUP_NEW);
}
