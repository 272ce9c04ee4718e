#include "query/sched/sched.h"

#include "base/order.h"
#include "base/u128_map.h"
#include "query/plan/plan_open.h"
#include "query/profile/rollup_reader.h"

struct sched_table {
    struct sched_result *result;
    bool wants_usage;
    struct u128_map numbers, usage_numbers;
};

static struct sched_row *row_of(struct sched_table *table, const struct task_ref *ref, uint32_t cpu) {
    struct group group = group_of(table->result->by, ref, cpu, false);
    uint32_t *number = u128_map_at(&table->numbers, group_key(group), 0);
    if (!*number)
        *number = g_array_append_vals(table->result->rows, &(struct sched_row){.group = group}, 1)->len;
    return &g_array_index(table->result->rows, struct sched_row, *number - 1);
}

static void read_shard(struct query_plan *plan, struct shard *shard, void *context) {
    struct sched_table *table = context;
    struct cpu_usage *usage = table->wants_usage ? cpu_usage_new(plan, shard->cpu) : NULL;
    struct sched_observer observer = {.wants_histograms = true};
    if (usage)
        observer = (struct sched_observer){cpu_usage_on_running, cpu_usage_on_event, cpu_usage_on_queued,
                                           .wants_histograms = true, .context = usage};
    g_autoptr(GPtrArray) tasks = sched_replay(plan, shard, &observer);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
    if (usage) {
        g_ptr_array_add(table->result->usages, usage);
        *u128_map_at(&table->usage_numbers, shard->cpu, 0) = table->result->usages->len;
    }
    if (table->result->by == BY_CPU && !plan->filters_tasks && shard->segment_ranges[RING_SCHED]->len)
        row_of(table, NULL, shard->cpu);
    for (unsigned i = 0; i < tasks->len; i++) {
        const struct task_sched_stats *task = tasks->pdata[i];
        bool active = task->voluntary || task->involuntary || task->migrations || task->ns[ACTIVITY_RUNNING] ||
                      task->ns[ACTIVITY_WAITING] || task->ns[ACTIVITY_BLOCKED];
        if (task->ref->selected && active)
            task_sched_stats_add(&row_of(table, task->ref, shard->cpu)->sum, task);
    }
}

/* The sums that a rollup's row of a task, or of a CPU, counts towards; NULL if it is not selected. */
static struct task_sched_stats *sums_for(struct sched_table *table, struct rollup_reader *reader, int64_t task,
                                         int64_t cpu) {
    if (table->result->by == BY_CPU)
        return !task && rollup_reader_has_cpu(reader, cpu) ? &row_of(table, NULL, (uint32_t)cpu)->sum : NULL;
    const struct task_ref *ref = rollup_reader_selected_task(reader, task);
    return ref ? &row_of(table, ref, 0)->sum : NULL;
}

static struct cpu_usage *usage_for(struct sched_table *table, const struct rollup_reader *reader, int64_t cpu) {
    GPtrArray *usages = table->result->usages;
    if (table->result->by != BY_CPU || !rollup_reader_has_cpu(reader, cpu))
        return NULL;
    uint32_t *number = u128_map_at(&table->usage_numbers, (uint32_t)cpu, 0);
    if (!*number) {
        g_ptr_array_add(usages, cpu_usage_new(reader->plan, (uint32_t)cpu));
        *number = usages->len;
    }
    return usages->pdata[*number - 1];
}

static void add_rollup_row(struct task_sched_stats *sum, const struct rollup_sched *row) {
    sum->voluntary += row->voluntary;
    sum->involuntary += row->involuntary;
    sum->migrations += row->migrations;
    sum->ns[ACTIVITY_RUNNING] = sum_saturated(sum->ns[ACTIVITY_RUNNING], row->running_ns);
    sum->ns[ACTIVITY_WAITING] = sum_saturated(sum->ns[ACTIVITY_WAITING], row->waiting_ns);
    sum->ns[ACTIVITY_BLOCKED] = sum_saturated(sum->ns[ACTIVITY_BLOCKED], row->blocked_ns);
    sum->histograms.delay.max = MAX(sum->histograms.delay.max, row->delay_max_ns);
    sum->histograms.slice.max = MAX(sum->histograms.slice.max, row->slice_max_ns);
}

static void read_rollup(void *context, struct rollup_reader *reader) {
    struct sched_table *table = context;
    const struct rollup *rollup = reader->rollup;
    struct task_sched_stats *sum = NULL;
    struct cpu_usage *usage = NULL;
    FOR_EACH_ROLLUP_ROW (rollup_sched, row, rollup)
        if ((sum = sums_for(table, reader, row->task, row->cpu)))
            add_rollup_row(sum, row);
    FOR_EACH_ROLLUP_ROW (rollup_latency, row, rollup)
        if ((sum = sums_for(table, reader, row->task, row->cpu)))
            sparse_histogram_add_span(row->is_slice ? &sum->histograms.slice : &sum->histograms.delay,
                                      (uint64_t)row->span, (uint64_t)row->count);
    FOR_EACH_ROLLUP_ROW (rollup_early_wait, row, rollup)
        if ((sum = sums_for(table, reader, row->task, row->cpu)))
            sum->ns[ACTIVITY_BLOCKED] =
                sum_saturated(sum->ns[ACTIVITY_BLOCKED], rollup_early_wait_ns(row, rollup, reader->from_ns));
    FOR_EACH_ROLLUP_ROW (rollup_cpu, row, rollup)
        if ((usage = usage_for(table, reader, row->cpu)))
            cpu_usage_add_rollup(usage, row);
    FOR_EACH_ROLLUP_ROW (rollup_interrupt, row, rollup)
        if ((usage = usage_for(table, reader, row->cpu)))
            cpu_usage_add_interrupts(
                usage, (struct interrupt_time){g_intern_string(rollup_string(rollup->set, row->kind) ?: ""),
                                               g_intern_string(rollup_string(rollup->set, row->name)), row->ns,
                                               row->is_estimated});
    struct rollup_totals totals = rollup_totals(rollup);
    if (totals.unseen_switches && !selection_names_tasks(&reader->plan->selection)) {
        row_add(reader->plan->answer->quality, "unseen_switches", totals.unseen_switches);
        row_add(reader->plan->answer->quality, "unseen_ns", totals.unseen_ns);
    }
}

/* Rollups have sums for each task and for each CPU, but not for a task on a CPU. */
static struct rollup_needs needs_of(const struct request *request, unsigned by) {
    bool mixes = by & BY_CPU && (by & BY_TASK || selection_names_tasks(&request->selection));
    return (struct rollup_needs){true, true,
                                 request->sched.timeline ? "--timeline"
                                 : mixes                 ? "--by cpu for some tasks"
                                                         : NULL,
                                 by & BY_THREAD, .is_by_cpu = by == BY_CPU};
}

static int compare_rows(const void *left, const void *right) {
    const struct sched_row *a = left, *b = right;
    int order =
        ORDER_OF(a->group.cpu, b->group.cpu) ?: ORDER_OF(b->sum.ns[ACTIVITY_RUNNING], a->sum.ns[ACTIVITY_RUNNING]);
    if (order)
        return order;
    const struct task_info *first = group_shown_task(a->group), *second = group_shown_task(b->group);
    return ORDER_OF(first->pid, second->pid) ?: ORDER_OF(first->tid, second->tid);
}

static void attach_totals(struct sched_table *table) {
    const struct sched_result *result = table->result;
    for (unsigned i = 0; result->by == BY_CPU && i < result->usages->len; i++) {
        const struct cpu_totals *totals = cpu_usage_finish(result->usages->pdata[i]);
        uint32_t number = u128_map_get(&table->numbers, group_key((struct group){.cpu = totals->cpu}), 0);
        if (number)
            g_array_index(result->rows, struct sched_row, number - 1).cpu = totals;
    }
}

int sched_analyze(const struct request *request, struct answer *answer, struct sched_result **ret_result,
                  GError **error) {
    g_autoptr(sched_result) result = g_new(struct sched_result, 1);
    *result =
        (struct sched_result){request_grouping(request, BY_THREAD), g_array_new(FALSE, FALSE, sizeof(struct sched_row)),
                              g_ptr_array_new_with_free_func((GDestroyNotify)cpu_usage_free)};
    int r = plan_open_with_rollups(request, RING_BIT(RING_SCHED), needs_of(request, result->by), answer, &result->plan,
                                   error);
    if (r != 0)
        return r;
    struct sched_table table = {result, result->by == BY_CPU || request->sched.timeline};
    plan_each_shard(result->plan, read_shard, &table);
    plan_each_rollup(result->plan,
                     (struct rollup_reading){RING_BIT(RING_SCHED), .visit = read_rollup, .context = &table});
    plan_finish(result->plan);
    attach_totals(&table);
    u128_map_clear(&table.numbers);
    u128_map_clear(&table.usage_numbers);
    g_array_sort(result->rows, compare_rows);
    *ret_result = g_steal_pointer(&result);
    return 0;
}

void sched_result_free(struct sched_result *result) {
    if (!result)
        return;
    for (unsigned i = 0; i < result->rows->len; i++)
        task_sched_stats_clear(&g_array_index(result->rows, struct sched_row, i).sum);
    g_array_unref(result->rows);
    g_ptr_array_unref(result->usages);
    query_plan_free(result->plan);
    g_free(result);
}
