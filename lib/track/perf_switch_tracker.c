#include "track/perf_switch_tracker.h"

struct perf_switch_tracker {
    struct task_table *tasks;
    struct sched_tracker *schedule;
    struct cpu_state *cores;
    unsigned core_count;
    bool *used;    /* for each core: something is known of what ran there */
    bool cpu_wide; /* the records are of whole CPUs, so a task's last switch is among them */
    int64_t summarized_ns;
};

struct perf_switch_tracker *perf_switch_tracker_new(struct task_table *tasks, struct cpu_state *cores,
                                                    unsigned core_count, int64_t start_ns) {
    struct perf_switch_tracker switches = {tasks,
                                           sched_tracker_new(tasks, cores, core_count, start_ns),
                                           cores,
                                           core_count,
                                           g_new0(bool, core_count),
                                           .summarized_ns = start_ns};
    return g_memdup2(&switches, sizeof switches);
}

void perf_switch_tracker_free(struct perf_switch_tracker *switches) {
    if (!switches)
        return;
    sched_tracker_free(switches->schedule);
    g_free(switches->used);
    g_free(switches);
}

void perf_switch_tracker_summarize(struct perf_switch_tracker *switches, int64_t time_ns) {
    sched_tracker_summarize(switches->schedule, switches->summarized_ns, time_ns);
    switches->summarized_ns = time_ns;
}

void perf_switch_tracker_wake(struct perf_switch_tracker *switches, int64_t time_ns, uint32_t tid, struct waker waker,
                              uint32_t waker_tid, bool is_new) {
    sched_tracker_wake(switches->schedule, time_ns, tid, waker, waker_tid, is_new);
}

void perf_switch_tracker_lose(struct perf_switch_tracker *switches, const struct cpu_state *core, uint64_t count,
                              int64_t start_ns, int64_t end_ns) {
    sched_tracker_lose(switches->schedule, core->cpu, count, start_ns, end_ns);
}

/* NULL for the idle task, and for one that has been reaped and so has no id. */
static struct task *meet(struct perf_switch_tracker *switches, uint32_t pid, uint32_t tid, int64_t time_ns) {
    return tid && tid < TASK_HIDDEN ? task_table_meet(switches->tasks, pid, tid, time_ns) : NULL;
}

static struct cpu_state *choose_core(struct perf_switch_tracker *switches, const struct task *task) {
    struct cpu_state *chosen = NULL;
    for (struct cpu_state *core = switches->cores; core < switches->cores + switches->core_count; core++) {
        if (task && core->running_tid == task->info.tid)
            return core;
        if (!core->running_tid && (!chosen || (task && core->cpu == task->schedule.cpu)))
            chosen = core;
    }
    return chosen ?: switches->cores;
}

/* A task that is found on a core where nothing has happened yet has been there from the start. */
static void find_running(struct perf_switch_tracker *switches, struct cpu_state *core, const struct task *task,
                         int64_t time_ns) {
    bool *used = &switches->used[core - switches->cores];
    if (*used || !task || task->schedule.phase != PHASE_UNSEEN)
        return;
    *used = true;
    sched_tracker_resume(switches->schedule, core->cpu, time_ns, task->info.tid);
}

static void hand_over(struct perf_switch_tracker *switches, struct cpu_state *core, bool is_real, int64_t time_ns,
                      struct switch_event event) {
    struct task *next = task_table_find(switches->tasks, event.next_tid);
    /* A thread that is older than the recording was not waiting for a core all this time. */
    if (next && next->schedule.phase == PHASE_UNSEEN && next->info.inexact_start)
        next->schedule = (struct task_sched_state){.phase = PHASE_BLOCKED, .cpu = core->cpu};
    else if (next && is_real && next->schedule.phase != PHASE_UNSEEN && next->schedule.cpu != core->cpu)
        sched_tracker_migrate(switches->schedule, time_ns, event.next_tid, core->cpu);
    sched_tracker_switch(switches->schedule, core->cpu, time_ns, event);
    switches->used[core - switches->cores] = true;
}

static struct switch_event leaving(struct perf_switch_tracker *switches, const struct cpu_state *core,
                                   const struct task *task, const struct perf_record *record) {
    const struct task *next = record->type == PERF_RECORD_SWITCH_CPU_WIDE
                                  ? meet(switches, record->other.pid, record->other.tid, record->time_ns)
                                  : NULL;
    bool reaped = record->tid >= TASK_HIDDEN, is_exit = record->type == PERF_RECORD_EXIT;
    bool preempted = !is_exit && record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    bool dead = is_exit || reaped || (task && task->exited_ns);
    return (struct switch_event){.previous_tid = reaped ? core->running_tid : record->tid,
                                 .next_tid = next ? next->info.tid : 0,
                                 .state = preempted ? STATE_RUNNABLE
                                          : dead    ? STATE_DEAD
                                                    : STATE_SLEEPING,
                                 .voluntary = !preempted};
}

void perf_switch_tracker_apply(struct perf_switch_tracker *switches, struct cpu_state *core,
                               const struct perf_record *record) {
    int64_t time_ns = record->time_ns;
    struct task *task = meet(switches, record->pid, record->tid, time_ns);
    bool is_real = core, is_switch = record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    core = core ?: choose_core(switches, task);
    switches->cpu_wide |= record->type == PERF_RECORD_SWITCH_CPU_WIDE;
    if (is_switch && !(record->misc & PERF_RECORD_MISC_SWITCH_OUT)) {
        uint32_t tid = task ? task->info.tid : 0;
        if (core->running_tid != tid)
            hand_over(switches, core, is_real, time_ns, (struct switch_event){core->running_tid, tid, STATE_UNSEEN});
        return;
    }
    if (is_switch || !switches->cpu_wide || is_real)
        find_running(switches, core, task, time_ns);
    bool is_last = record->type == PERF_RECORD_EXIT && !switches->cpu_wide && task && core->running_tid == record->tid;
    if (is_switch || is_last)
        hand_over(switches, core, is_real, time_ns, leaving(switches, core, task, record));
}
