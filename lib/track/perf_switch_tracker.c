#include "track/perf_switch_tracker.h"

struct perf_switch_tracker {
    struct task_table *tasks;
    struct sched_tracker *sched;
    struct cpu_state *cpus;
    unsigned cpu_count;
    bool *used;    /* for each CPU: a task has been seen running there */
    bool cpu_wide; /* the records are CPU-wide, so they include a task's last switch */
    int64_t summarized_ns;
};

struct perf_switch_tracker *perf_switch_tracker_new(struct task_table *tasks, struct cpu_state *cpus,
                                                    unsigned cpu_count, int64_t start_ns) {
    struct perf_switch_tracker tracker = {tasks,
                                          sched_tracker_new(tasks, cpus, cpu_count, start_ns),
                                          cpus,
                                          cpu_count,
                                          g_new0(bool, cpu_count),
                                          .summarized_ns = start_ns};
    return g_memdup2(&tracker, sizeof tracker);
}

void perf_switch_tracker_free(struct perf_switch_tracker *tracker) {
    if (!tracker)
        return;
    sched_tracker_free(tracker->sched);
    g_free(tracker->used);
    g_free(tracker);
}

void perf_switch_tracker_summarize(struct perf_switch_tracker *tracker, int64_t time_ns) {
    sched_tracker_summarize(tracker->sched, tracker->summarized_ns, time_ns);
    tracker->summarized_ns = time_ns;
}

void perf_switch_tracker_wake(struct perf_switch_tracker *tracker, int64_t time_ns, uint32_t tid, struct waker waker,
                              uint32_t waker_tid, bool is_new) {
    sched_tracker_wake(tracker->sched, time_ns, tid,
                       (struct wake_event){waker.kind, waker.number, waker.cpu, waker_tid}, is_new);
}

void perf_switch_tracker_lose(struct perf_switch_tracker *tracker, const struct cpu_state *cpu, uint64_t count,
                              int64_t start_ns, int64_t end_ns) {
    sched_tracker_lose(tracker->sched, cpu->cpu, count, start_ns, end_ns);
}

/* NULL for the idle task, and for one that has been reaped and so has no id. */
static struct task *get_task(struct perf_switch_tracker *tracker, uint32_t pid, uint32_t tid, int64_t time_ns) {
    return tid && tid < TASK_HIDDEN ? task_table_get_with_pid(tracker->tasks, pid, tid, time_ns) : NULL;
}

static struct cpu_state *choose_cpu(struct perf_switch_tracker *tracker, const struct task *task) {
    struct cpu_state *chosen = NULL;
    for (struct cpu_state *cpu = tracker->cpus; cpu < tracker->cpus + tracker->cpu_count; cpu++) {
        if (task && cpu->running_tid == task->info.tid)
            return cpu;
        if (!cpu->running_tid && (!chosen || (task && cpu->cpu == task->sched.cpu)))
            chosen = cpu;
    }
    return chosen ?: tracker->cpus;
}

/* A new task that is seen on a CPU with no switch yet has been running there since the start. */
static void assume_running(struct perf_switch_tracker *tracker, struct cpu_state *cpu, const struct task *task,
                           int64_t time_ns) {
    bool *used = &tracker->used[cpu - tracker->cpus];
    if (*used || !task || task->sched.phase != PHASE_UNSEEN)
        return;
    *used = true;
    sched_tracker_resume(tracker->sched, cpu->cpu, time_ns, task->info.tid);
}

static void apply_switch(struct perf_switch_tracker *tracker, struct cpu_state *cpu, bool has_real_cpu, int64_t time_ns,
                         struct switch_event event) {
    struct task *next = task_table_find(tracker->tasks, event.next_tid);
    /* A thread that is older than the recording was not waiting for a CPU all this time. */
    if (next && next->sched.phase == PHASE_UNSEEN && next->info.inexact_start)
        next->sched = (struct task_sched_state){.phase = PHASE_BLOCKED, .cpu = cpu->cpu};
    else if (next && has_real_cpu && next->sched.phase != PHASE_UNSEEN && next->sched.cpu != cpu->cpu)
        sched_tracker_migrate(tracker->sched, time_ns, event.next_tid, cpu->cpu);
    sched_tracker_switch(tracker->sched, cpu->cpu, time_ns, event);
    tracker->used[cpu - tracker->cpus] = true;
}

static struct switch_event switch_out_event(struct perf_switch_tracker *tracker, const struct cpu_state *cpu,
                                            const struct task *task, const struct perf_record *record) {
    const struct task *next = record->type == PERF_RECORD_SWITCH_CPU_WIDE
                                  ? get_task(tracker, record->other.pid, record->other.tid, record->time_ns)
                                  : NULL;
    bool reaped = record->tid >= TASK_HIDDEN, is_exit = record->type == PERF_RECORD_EXIT;
    bool preempted = !is_exit && record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    bool dead = is_exit || reaped || (task && task->exited_ns);
    return (struct switch_event){.previous_tid = reaped ? cpu->running_tid : record->tid,
                                 .next_tid = next ? next->info.tid : 0,
                                 .state = preempted ? STATE_RUNNABLE
                                          : dead    ? STATE_DEAD
                                                    : STATE_SLEEPING,
                                 .voluntary = !preempted};
}

void perf_switch_tracker_apply(struct perf_switch_tracker *tracker, struct cpu_state *cpu,
                               const struct perf_record *record) {
    int64_t time_ns = record->time_ns;
    struct task *task = get_task(tracker, record->pid, record->tid, time_ns);
    bool has_real_cpu = cpu,
         is_switch = record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    cpu = cpu ?: choose_cpu(tracker, task);
    tracker->cpu_wide |= record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    if (is_switch && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        uint32_t tid = task ? task->info.tid : 0;
        if (cpu->running_tid != tid)
            apply_switch(tracker, cpu, has_real_cpu, time_ns,
                         (struct switch_event){cpu->running_tid, tid, STATE_UNSEEN});
        return;
    }
    if (is_switch || !tracker->cpu_wide || has_real_cpu)
        assume_running(tracker, cpu, task, time_ns);
    bool is_last = record->type == PERF_RECORD_EXIT && !tracker->cpu_wide && task && cpu->running_tid == record->tid;
    if (is_switch || is_last)
        apply_switch(tracker, cpu, has_real_cpu, time_ns, switch_out_event(tracker, cpu, task, record));
}
