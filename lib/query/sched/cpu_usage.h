/* One CPU's usage by all tasks, selected or not: busy time, interrupts, and which process ran when. */
#pragma once

#include "query/sched/sched_replay.h"
#include "rollup/schema.h"

struct interrupt_time {
    const char *kind, *name;
    int64_t ns;
    bool is_estimated;
};

struct cpu_totals {
    uint32_t cpu;
    bool sees_interrupts; /* needs BPF */
    int64_t busy_ns, idle_ns, throttled_ns;
    int64_t frequency_hz; /* -1 if it was not measured */
    GArray *interrupts;   /* the most time first */
};

/* The time in interrupts of a kind, which is an interrupt_kind_name; -1 if it was not measured. */
int64_t cpu_totals_interrupt_ns(const struct cpu_totals *totals, const char *kind);

struct cpu_usage;

struct cpu_usage *cpu_usage_new(const struct query_plan *plan, uint32_t cpu);
void cpu_usage_free(struct cpu_usage *usage);

/* Callbacks for a sched_observer whose context is a struct cpu_usage. */
void cpu_usage_on_running(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns,
                          bool is_known);
void cpu_usage_on_event(void *context, struct task_sched_stats *task, const struct record *record);
void cpu_usage_on_queued(void *usage, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool throttled);

/* For rollups. The name must be interned. */
void cpu_usage_add_rollup(struct cpu_usage *usage, const struct rollup_cpu *cpu);
void cpu_usage_add_interrupts(struct cpu_usage *usage, struct interrupt_time added);

/* Call it after the replay. The totals live as long as `usage`. */
const struct cpu_totals *cpu_usage_finish(struct cpu_usage *usage);

/* Sets `cell_ns`, `lanes` (each with `cpu` and `cells`, a character for each) and the `legend` of their letters. */
void cpu_usage_draw(GPtrArray *usages, json_object *timeline);
