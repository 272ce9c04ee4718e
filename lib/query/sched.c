/* Switches, migrations, and time spent running, waiting and blocked. */
#include "query/analyses.h"
#include "query/grouping.h"
#include "query/timeline.h"

struct sched_row {
    struct group group;
    struct task_time sum;
};

struct sched_table {
    unsigned by;
    struct keymap numbers;
    GArray *rows;
};

static void add_task(struct sched_table *table, const struct task_time *task, uint32_t cpu) {
    struct group group = group_of(table->by, task->actor, cpu, false);
    uint32_t *number = keymap_at(&table->numbers, group_key(group), 0);
    if (!*number)
        *number = g_array_append_vals(table->rows, &(struct sched_row){.group = group}, 1)->len;
    struct task_time *sum = &g_array_index(table->rows, struct sched_row, *number - 1).sum;
    sum->voluntary += task->voluntary;
    sum->involuntary += task->involuntary;
    sum->migrations += task->migrations;
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        sum->ns[activity] += task->ns[activity];
}

static void read_shard(struct scope *scope, struct shard *shard, void *context) {
    g_autoptr(GPtrArray) tasks = timeline_walk(scope, shard, NULL);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&scope->mutex);
    for (unsigned i = 0; i < tasks->len; i++) {
        const struct task_time *task = tasks->pdata[i];
        bool active = task->voluntary || task->involuntary || task->migrations || task->ns[ACTIVITY_RUNNING] ||
                      task->ns[ACTIVITY_WAITING] || task->ns[ACTIVITY_BLOCKED];
        if (task->actor->selected && active)
            add_task(context, task, shard->cpu);
    }
}

static void describe(const struct sched_row *totals, unsigned by, json_object *row) {
    group_describe(totals->group, by, row);
    doc_set_int(row, "switches", totals->sum.voluntary + totals->sum.involuntary);
    doc_set_int(row, "voluntary", totals->sum.voluntary);
    doc_set_int(row, "involuntary", totals->sum.involuntary);
    doc_set_int(row, "migrations", totals->sum.migrations);
    doc_set_int(row, "running_ns", totals->sum.ns[ACTIVITY_RUNNING]);
    doc_set_int(row, "waiting_ns", totals->sum.ns[ACTIVITY_WAITING]);
    doc_set_int(row, "blocked_ns", totals->sum.ns[ACTIVITY_BLOCKED]);
}

int query_sched(json_object *request, struct answer *answer, GError **error) {
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct sched_row));
    struct sched_table table = {.rows = rows};
    g_autoptr(scope) scope = NULL;
    int r = grouping_parse(request, BY_TASK | BY_CPU, BY_THREAD, &table.by, error)
                ?: scope_open(request, RING_BIT(RING_SCHED), answer, &scope, error);
    if (r != 0)
        return r;
    scope_each_shard(scope, read_shard, &table);
    scope_finish(scope);
    keymap_clear(&table.numbers);

    grouping_add_columns(table.by, answer);
    ANSWER_COLUMNS(answer, {"switches", "SWITCHES", COLUMN_COUNT}, {"voluntary", "VOLUNTARY", COLUMN_COUNT},
                   {"involuntary", "INVOLUNTARY", COLUMN_COUNT}, {"migrations", "MIGRATIONS", COLUMN_COUNT},
                   {"running_ns", "RUNNING", COLUMN_DURATION}, {"waiting_ns", "WAITING", COLUMN_DURATION},
                   {"blocked_ns", "BLOCKED", COLUMN_DURATION});
    for (unsigned i = 0; i < rows->len; i++)
        describe(&g_array_index(rows, struct sched_row, i), table.by, doc_append_map(answer->rows));
    ROWS_SORT(answer->rows, "cpu", "-running_ns", "pid", "tid");
    return 0;
}
