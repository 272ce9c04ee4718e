#include "track/task.h"

#include "base/clock.h"
#include "base/offload.h"
#include "format/dictionary_entry.h"
#include "track/jit_watcher.h"
#include "track/procfs.h"
#include <errno.h>
#include <sched.h>

/* How long an exited task is kept: normally, and while it is still tearing down its memory. */
#define LINGER_NS NS_PER_S
#define LINGER_RUNNING_NS (60 * NS_PER_S)

#define LOOKUP_WAIT_NS (100 * NS_PER_MS)

struct run_membership_rule {
    uint32_t run, owner_pid;
    int64_t since_ns;
    int64_t forked_ns; /* when the owner last started a process */
    int64_t died_ns;   /* the last death of a thread of one of the owner's direct children */
};

struct task_table {
    struct binary_table *binaries;
    GHashTable *tasks, *processes; /* by id; tasks own their process */
    GArray *exited;                /* tids */
    GArray *rules;
    task_observer *observer;
    void *observer_context;
    bool foreign;
    struct task *recent[RECENT_TASKS]; /* by the low bits of the id; spares most events a search of `tasks` */
};

struct task *task_table_find(const struct task_table *table, uint32_t tid) {
    struct task *task = table->recent[tid % RECENT_TASKS];
    return G_LIKELY(task && task->info.tid == tid) ? task : g_hash_table_lookup(table->tasks, GUINT_TO_POINTER(tid));
}

struct task *const *task_table_recent(const struct task_table *table) {
    return table->recent;
}

struct task_snapshot *task_snapshot_acquire(struct task *task) {
    if (!task->snapshot) {
        struct task_info *info = &(task->snapshot = g_rc_box_new0(struct task_snapshot))->info;
        *info = task->info;
        info->comm = g_strdup(info->comm);
        info->process_comm = g_strdup(info->process_comm);
        info->cgroups = g_strdup(info->cgroups);
    }
    return g_rc_box_acquire(task->snapshot);
}

static void snapshot_clear(void *snapshot) {
    entry_clear(ENTRY_TASK, &((struct task_snapshot *)snapshot)->info.entry);
}

void task_snapshot_release(struct task_snapshot *snapshot) {
    if (snapshot)
        g_rc_box_release_full(snapshot, snapshot_clear);
}

static struct process *find_process(const struct task_table *table, uint32_t pid) {
    return g_hash_table_lookup(table->processes, GUINT_TO_POINTER(pid));
}

static struct process *add_process(struct task_table *table, uint32_t pid, int64_t start_ns,
                                   struct address_space *space) {
    struct process *process = g_new(struct process, 1);
    *process = (struct process){.pid = pid, .start_ns = start_ns, .image_ns = start_ns, .space = space};
    if (pid)
        g_hash_table_insert(table->processes, GUINT_TO_POINTER(pid), process);
    return process;
}

static void free_task(struct task_table *table, struct task *task) {
    struct process *process = task->process;
    process->dead_tasks -= task->is_counted_dead;
    if (--process->tasks == 0) {
        if (find_process(table, process->pid) == process)
            g_hash_table_remove(table->processes, GUINT_TO_POINTER(process->pid));
        address_space_free(process->space);
        g_free(process);
    }
    if (table->recent[task->info.tid % RECENT_TASKS] == task)
        table->recent[task->info.tid % RECENT_TASKS] = NULL;
    task_dequeue(task);
    task_snapshot_release(task->snapshot);
    entry_clear(ENTRY_TASK, &task->info.entry);
    g_aligned_free(task);
}

static void publish_change(struct task_table *table, struct task *task, enum task_change change, int64_t time_ns) {
    g_clear_pointer(&task->snapshot, task_snapshot_release);
    task->changed_ns = time_ns;
    task->info.process_start_ns = task->process->start_ns;
    task->info.image_ns = task->process->image_ns;
    const struct task *leader = task_table_find(table, task->info.pid);
    if (leader && leader->process == task->process) {
        g_free(task->info.process_comm);
        task->info.process_comm = g_strcmp0(leader->info.comm, task->info.comm) ? g_strdup(leader->info.comm) : NULL;
    }
    entry_hash(ENTRY_TASK, &task->info.entry);
    if (table->observer)
        table->observer(table->observer_context, task, change, time_ns);
}

/* Takes over the strings of `info`, and replaces any earlier task with that id. */
static struct task *add_task(struct task_table *table, struct task_info info, struct process *process) {
    struct task *task = g_aligned_alloc(1, sizeof *task, 64), *earlier = task_table_find(table, info.tid);
    *task = (struct task){.info = info, .process = process};
    process->tasks++;
    g_hash_table_insert(table->tasks, GUINT_TO_POINTER(info.tid), task);
    table->recent[info.tid % RECENT_TASKS] = task;
    if (earlier)
        free_task(table, earlier);
    return task;
}

static void inherit_runs(const struct task_table *table, struct task_info *child, const struct task *parent) {
    unsigned count = 0;
    for (unsigned i = table->rules->len; i-- > 0 && count < TASK_RUNS_MAX;) {
        const struct run_membership_rule *rule = &g_array_index(table->rules, struct run_membership_rule, i);
        bool is_owners_child = child->ppid == rule->owner_pid &&
                               child->start_ns + (child->inexact_start ? START_TOLERANCE_NS : 0) >= rule->since_ns;
        if (is_owners_child || (parent && task_in_run(&parent->info, rule->run)))
            child->runs[count++] = rule->run;
    }
}

static struct task *add_scanned(struct task_table *table, struct scanned_task *scanned, int64_t time_ns) {
    struct task_info info = scanned->info;
    scanned->info = (struct task_info){0};
    struct process *process = info.tid == info.pid ? NULL : find_process(table, info.pid);
    inherit_runs(table, &info, task_table_find(table, info.tid == info.pid ? info.ppid : info.pid));
    struct task *task = add_task(table, info,
                                 process
                                     ?: add_process(table, info.pid, info.start_ns,
                                                    g_steal_pointer(&scanned->space) ?: address_space_new(NULL)));
    publish_change(table, task, TASK_ALTERED, time_ns);
    return task;
}

/* NULL if it is gone, if its id has since gone to another task, or if /proc does not answer. */
static struct task *add_from_procfs(struct task_table *table, uint32_t tid, int64_t time_ns, bool with_space) {
    if (sched_getscheduler((pid_t)tid) < 0 && errno == ESRCH)
        return NULL;
    struct task_scan *scan = task_scan_new(tid);
    scan->omits_spaces = !with_space;
    struct offload *call = offload_start(task_scan_read, task_scan_free, scan);
    struct scanned_task *found =
        offload_wait(call, LOOKUP_WAIT_NS) && scan->tasks->len ? (void *)scan->tasks->data : NULL;
    struct task *task = NULL;
    if (found && found->info.start_ns <= time_ns) {
        bool needs_space = !with_space && (found->info.pid == tid || !find_process(table, found->info.pid));
        task = (needs_space ? add_from_procfs(table, tid, time_ns, true) : NULL) ?: add_scanned(table, found, time_ns);
    }
    offload_release(call);
    return task;
}

void task_table_make_foreign(struct task_table *table) {
    table->foreign = true;
}

struct task *task_table_get_with_pid(struct task_table *table, uint32_t pid, uint32_t tid, int64_t time_ns) {
    struct task *task = task_table_find(table, tid);
    if (G_LIKELY(task))
        return task;
    struct task_info info = {
        .tid = tid, .pid = pid, .start_ns = time_ns, .inexact_start = true, .hidden = tid & TASK_HIDDEN};
    task = add_task(table, info, find_process(table, pid) ?: add_process(table, pid, time_ns, address_space_new(NULL)));
    publish_change(table, task, TASK_ALTERED, time_ns);
    return task;
}

struct task *task_table_get(struct task_table *table, uint32_t tid, int64_t time_ns) {
    struct task *task = tid ? task_table_find(table, tid) : NULL;
    if (G_LIKELY(task))
        return table->recent[tid % RECENT_TASKS] = task;
    if (!tid)
        return NULL;
    if (table->foreign)
        return task_table_get_with_pid(table, tid, tid, time_ns);
    task = tid & TASK_HIDDEN ? NULL : add_from_procfs(table, tid, time_ns, false);
    if (task)
        return task;
    struct task_info info = {.tid = tid, .start_ns = time_ns, .inexact_start = true, .hidden = tid & TASK_HIDDEN};
    task = add_task(table, info, add_process(table, 0, 0, address_space_new(NULL)));
    publish_change(table, task, TASK_ALTERED, time_ns);
    if (!info.hidden)
        task_table_exit(table, task, time_ns);
    return task;
}

void task_table_exit(struct task_table *table, struct task *task, int64_t time_ns) {
    for (unsigned i = 0; task->sched.phase == PHASE_DEAD && i < table->rules->len; i++) {
        struct run_membership_rule *rule = &g_array_index(table->rules, struct run_membership_rule, i);
        rule->died_ns = task->info.ppid == rule->owner_pid ? time_ns : rule->died_ns;
    }
    if (task->exited_ns)
        return;
    task->exited_ns = time_ns;
    g_array_append_val(table->exited, task->info.tid);
}

static void apply_fork(struct task_table *table, const struct perf_record *record) {
    const struct task *parent = task_table_get(table, record->task.parent_tid, record->time_ns);
    bool is_thread = parent && record->pid == record->task.parent_pid;
    struct task_info info = {
        .tid = record->tid,
        .pid = record->pid,
        .ppid = is_thread ? parent->info.ppid : record->task.parent_pid,
        .start_ns = record->time_ns,
        .comm = parent ? g_strdup(parent->info.comm) : NULL,
        .cgroups = parent ? g_strdup(parent->info.cgroups) : NULL,
    };
    if (is_thread)
        memcpy(info.runs, parent->info.runs, sizeof info.runs);
    else
        inherit_runs(table, &info, parent);
    for (unsigned i = 0; !is_thread && i < table->rules->len; i++) {
        struct run_membership_rule *rule = &g_array_index(table->rules, struct run_membership_rule, i);
        rule->forked_ns = info.ppid == rule->owner_pid ? record->time_ns : rule->forked_ns;
    }
    struct process *process = is_thread ? parent->process
                                        : add_process(table, record->pid, record->time_ns,
                                                      address_space_new(parent ? parent->process->space : NULL));
    struct task *task = add_task(table, info, process);
    task->creator_tid = record->task.parent_tid;
    publish_change(table, task, TASK_FORKED, record->time_ns);
}

/* The tasks of a process, in a list that stays valid while they change. */
static GPtrArray *tasks_of(const struct task_table *table, const struct process *process) {
    GPtrArray *found = g_ptr_array_new();
    GHashTableIter tasks;
    g_hash_table_iter_init(&tasks, table->tasks);
    for (void *task = NULL; g_hash_table_iter_next(&tasks, NULL, &task);)
        if (!process || ((struct task *)task)->process == process)
            g_ptr_array_add(found, task);
    return found;
}

static void apply_exec(struct task_table *table, struct task *task, int64_t time_ns) {
    address_space_free(task->process->space);
    task->process->space = address_space_new(NULL);
    task->process->image_ns = time_ns;
    /* A thread that calls exec takes over the id of its leader, which has ended; its own id ends without a record. */
    task->exited_ns = 0;
    task->process->dead_tasks -= task->is_counted_dead;
    task->is_counted_dead = false;
    task->thread_pointer = 0;
    g_autoptr(GPtrArray) siblings = task->process->tasks > 1 ? tasks_of(table, task->process) : NULL;
    for (unsigned i = 0; siblings && i < siblings->len; i++)
        if (siblings->pdata[i] != task)
            task_table_exit(table, siblings->pdata[i], time_ns);
}

static void apply_comm(struct task_table *table, struct task *task, const struct perf_record *record) {
    bool executed = record->misc & PERF_RECORD_MISC_COMM_EXEC;
    if (executed)
        apply_exec(table, task, record->time_ns);
    g_free(task->info.comm);
    task->info.comm = g_strdup(record->comm);
    publish_change(table, task, executed ? TASK_EXECUTED : TASK_ALTERED, record->time_ns);
}

void task_table_rename(struct task_table *table, struct task *task, const char *comm, int64_t time_ns) {
    apply_comm(table, task, &(struct perf_record){.time_ns = time_ns, .comm = comm});
}

void task_table_apply(struct task_table *table, const struct perf_record *record) {
    if (record->tid == 0 || record->tid >= TASK_HIDDEN)
        return;
    if (record->type == PERF_RECORD_FORK) {
        apply_fork(table, record);
        return;
    }
    struct task *task = task_table_get(table, record->tid, record->time_ns);
    task->info.pid = task->info.pid ?: record->pid;
    if (record->type == PERF_RECORD_COMM) {
        apply_comm(table, task, record);
    } else if (record->type == PERF_RECORD_EXIT) {
        task_table_exit(table, task, record->time_ns);
        publish_change(table, task, TASK_EXITED, record->time_ns);
    } else if (record->type == PERF_RECORD_MMAP2) {
        struct mapping *mapping =
            address_space_map(address_space_unshare(&task->process->space), &record->mapping, record->time_ns);
        if (mapping && mapping->executable)
            mapping_binary(mapping, table->binaries, &task->info);
        if (mapping && mapping->executable && *task->process->space->jit)
            jit_watcher_note_mapping(*task->process->space->jit, mapping->file.path, mapping->file.inode);
    }
}

static void refresh_task(struct task_table *table, struct task *task, struct scanned_task *scanned, int64_t since_ns,
                         int64_t now_ns) {
    struct process *process = task->process;
    bool has_executed = process->image_ns >= since_ns && process->image_ns != process->start_ns;
    if (scanned->space && !has_executed)
        address_space_refresh(&process->space, g_steal_pointer(&scanned->space), since_ns);
    if (task->changed_ns >= since_ns)
        return;
    entry_clear(ENTRY_TASK, &task->info.entry);
    task->info.comm = g_steal_pointer(&scanned->info.comm);
    task->info.process_comm = NULL;
    task->info.cgroups = g_steal_pointer(&scanned->info.cgroups);
    publish_change(table, task, TASK_ALTERED, now_ns);
}

void task_table_apply_scan(struct task_table *table, struct task_scan *scan, int64_t now_ns) {
    g_autoptr(GHashTable) alive = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < scan->tasks->len; i++) {
        struct scanned_task *scanned = &g_array_index(scan->tasks, struct scanned_task, i);
        struct task *task = task_table_find(table, scanned->info.tid);
        if (task && task->info.pid == scanned->info.pid &&
            procfs_start_agrees(scanned->info.start_ns, task->info.start_ns))
            refresh_task(table, task, scanned, scan->start_ns, now_ns);
        else if (!task || task->exited_ns < scan->start_ns)
            task = add_scanned(table, scanned, now_ns);
        g_hash_table_add(alive, task);
    }
    g_autoptr(GPtrArray) all = tasks_of(table, NULL);
    for (unsigned i = 0; i < all->len; i++) {
        struct task *task = all->pdata[i];
        if (!g_hash_table_contains(alive, task) && !task->info.hidden && task->changed_ns < scan->start_ns)
            task_table_exit(table, task, now_ns);
    }
}

void task_table_refresh_cgroups(struct task_table *table, struct task *task, bool whole_process, int64_t time_ns) {
    g_autoptr(GPtrArray) siblings = whole_process && task->process->tasks > 1 ? tasks_of(table, task->process) : NULL;
    for (unsigned i = 0; i < (siblings ? siblings->len : 1); i++) {
        struct task *moved = siblings ? siblings->pdata[i] : task;
        g_free(moved->info.cgroups);
        moved->info.cgroups = procfs_read_cgroups(moved->info.tid);
        publish_change(table, moved, TASK_ALTERED, time_ns);
    }
}

/* The mappings keep binaries open, and those keep their file systems from being unmounted. */
static void count_dead(struct task *task) {
    struct process *process = task->process;
    task->is_counted_dead = true;
    if (++process->dead_tasks < process->tasks)
        return;
    address_space_free(process->space);
    process->space = address_space_new(NULL);
}

void task_table_reap(struct task_table *table, int64_t time_ns) {
    unsigned kept = 0;
    for (unsigned i = 0; i < table->exited->len; i++) {
        uint32_t tid = g_array_index(table->exited, uint32_t, i);
        struct task *task = task_table_find(table, tid);
        if (!task || !task->exited_ns)
            continue;
        if (task->sched.phase == PHASE_DEAD && !task->is_counted_dead && !table->foreign)
            count_dead(task);
        bool gone = task->sched.phase == PHASE_DEAD || task->sched.phase == PHASE_UNSEEN;
        if (time_ns - task->exited_ns < (gone ? LINGER_NS : LINGER_RUNNING_NS)) {
            g_array_index(table->exited, uint32_t, kept++) = tid;
            continue;
        }
        g_hash_table_remove(table->tasks, GUINT_TO_POINTER(tid));
        free_task(table, task);
    }
    g_array_set_size(table->exited, kept);
}

void task_table_begin_run(struct task_table *table, uint32_t run, uint32_t owner_pid, int64_t since_ns) {
    g_array_append_vals(table->rules, &(struct run_membership_rule){run, owner_pid, since_ns}, 1);
}

void task_table_end_run(struct task_table *table, uint32_t run) {
    for (unsigned i = table->rules->len; i-- > 0;)
        if (g_array_index(table->rules, struct run_membership_rule, i).run == run)
            g_array_remove_index(table->rules, i);
}

static const struct run_membership_rule *find_rule(const struct task_table *table, uint32_t run) {
    for (unsigned i = 0; i < table->rules->len; i++)
        if (g_array_index(table->rules, struct run_membership_rule, i).run == run)
            return &g_array_index(table->rules, struct run_membership_rule, i);
    return NULL;
}

int64_t task_table_command_start(const struct task_table *table, uint32_t run) {
    const struct run_membership_rule *rule = find_rule(table, run);
    return rule ? rule->forked_ns : 0;
}

int64_t task_table_command_end(const struct task_table *table, uint32_t run) {
    const struct run_membership_rule *rule = find_rule(table, run);
    if (!rule)
        return 0;
    g_autoptr(GPtrArray) all = tasks_of(table, NULL);
    for (unsigned i = 0; i < all->len; i++) {
        const struct task *task = all->pdata[i];
        if (task->info.ppid == rule->owner_pid && task_in_run(&task->info, run) && task->sched.phase != PHASE_DEAD)
            return 0;
    }
    return rule->died_ns;
}

void task_table_observe(struct task_table *table, task_observer *observer, void *context) {
    table->observer = observer;
    table->observer_context = context;
    g_autoptr(GPtrArray) all = tasks_of(table, NULL);
    for (unsigned i = 0; i < all->len; i++) {
        struct task *task = all->pdata[i];
        task_dequeue(task);
        task->sched = (struct task_sched_state){0};
    }
}

struct task_table *task_table_new(struct binary_table *binaries) {
    struct task_table *table = g_new0(struct task_table, 1);
    table->binaries = binaries;
    table->tasks = g_hash_table_new(NULL, NULL);
    table->processes = g_hash_table_new(NULL, NULL);
    table->exited = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    table->rules = g_array_new(FALSE, FALSE, sizeof(struct run_membership_rule));
    return table;
}

void task_table_free(struct task_table *table) {
    if (!table)
        return;
    g_autoptr(GPtrArray) all = tasks_of(table, NULL);
    for (unsigned i = 0; i < all->len; i++)
        free_task(table, all->pdata[i]);
    g_hash_table_unref(table->tasks);
    g_hash_table_unref(table->processes);
    g_array_unref(table->exited);
    g_array_unref(table->rules);
    g_free(table);
}
