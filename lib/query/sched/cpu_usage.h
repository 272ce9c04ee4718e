/* One core's time as a whole, whichever tasks are selected: how busy it was, what interrupted it, and who had it when.
 */
#pragma once

#include "query/sched/sched_replay.h"

struct lane;

struct lane *lane_new(const struct scope *scope, uint32_t cpu);
void lane_free(struct lane *lane);

/* A timeline's observer, with the lane as its context. */
void lane_on_running(void *context, struct task_time *task, int64_t start_ns, int64_t end_ns, bool is_known);
void lane_on_event(void *context, struct task_time *task, const struct record *record);
void lane_on_queued(void *lane, struct task_time *task, int64_t start_ns, int64_t end_ns, bool throttled);

uint32_t lane_cpu(const struct lane *lane);

/* Sets the core's shares and interrupts in a row. */
void lane_describe(const struct lane *lane, json_object *row);

/* Sets `cell_ns`, `lanes` (each with `cpu` and `cells`, a character for each) and the `legend` of their letters. */
void lanes_draw(GPtrArray *lanes, json_object *timeline);
