/* One core's time as a whole, whichever tasks are selected: how busy it was, what interrupted it, and who had it when.
 */
#pragma once

#include "query/sched/sched_replay.h"

struct cpu_usage;

struct cpu_usage *cpu_usage_new(const struct query_plan *plan, uint32_t cpu);
void cpu_usage_free(struct cpu_usage *usage);

/* A timeline's observer, with the lane as its context. */
void cpu_usage_on_running(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns,
                          bool is_known);
void cpu_usage_on_event(void *context, struct task_sched_stats *task, const struct record *record);
void cpu_usage_on_queued(void *usage, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool throttled);

uint32_t cpu_usage_cpu(const struct cpu_usage *usage);

/* Sets the core's shares and interrupts in a row. */
void cpu_usage_describe(const struct cpu_usage *usage, json_object *row);

/* Sets `cell_ns`, `usages` (each with `cpu` and `cells`, a character for each) and the `legend` of their letters. */
void cpu_usage_draw(GPtrArray *usages, json_object *timeline);
