#include "query/sched/sched.h"

#include "base/histogram.h"
#include "query/plan/grouping.h"
#include "query/plan/plan_open.h"
#include "query/sched/cpu_usage.h"
#include "query/sched/sched_replay_parallel.h"

struct sched_row {
    struct group group;
    struct task_sched_stats sum;
};

struct sched_table {
    unsigned by;
    bool draws_usages;
    uint64_t chunk_size;
    struct u128_map numbers;
    GArray *rows;
    GPtrArray *usages;
};

static struct sched_row *row_of(struct sched_table *table, const struct task_ref *ref, uint32_t cpu) {
    struct group group = group_of(table->by, ref, cpu, false);
    uint32_t *number = u128_map_at(&table->numbers, group_key(group), 0);
    if (!*number)
        *number = g_array_append_vals(table->rows, &(struct sched_row){.group = group}, 1)->len;
    return &g_array_index(table->rows, struct sched_row, *number - 1);
}

static void read_shard(struct query_plan *plan, struct shard *shard, void *context) {
    struct sched_table *table = context;
    struct cpu_usage *usage = table->by == BY_CPU || table->draws_usages ? cpu_usage_new(plan, shard->cpu) : NULL;
    struct sched_observer observer = {cpu_usage_on_running, cpu_usage_on_event, cpu_usage_on_queued,
                                      .wants_histograms = true, .context = usage};
    g_autoptr(GPtrArray) tasks =
        usage ? sched_replay(plan, shard, &observer) : sched_replay_parallel(plan, shard, table->chunk_size);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
    if (usage)
        g_ptr_array_add(table->usages, usage);
    if (table->by == BY_CPU && !plan->filters_tasks && shard->segment_ranges[RING_SCHED]->len)
        row_of(table, NULL, shard->cpu);
    for (unsigned i = 0; i < tasks->len; i++) {
        const struct task_sched_stats *task = tasks->pdata[i];
        bool active = task->voluntary || task->involuntary || task->migrations || task->ns[ACTIVITY_RUNNING] ||
                      task->ns[ACTIVITY_WAITING] || task->ns[ACTIVITY_BLOCKED];
        if (task->ref->selected && active)
            task_sched_stats_add(&row_of(table, task->ref, shard->cpu)->sum, task);
    }
}

static void set_percentiles(json_object *row, const char *name, const struct sparse_histogram *sparse) {
    struct histogram *histogram = &(struct histogram){0};
    sparse_histogram_merge_into(sparse, histogram);
    static const int percents[] = {50, 90, 99, 100};
    for (size_t i = 0; i < G_N_ELEMENTS(percents); i++) {
        bool is_max = percents[i] == 100;
        g_autofree char *key =
            is_max ? g_strdup_printf("%s_max_ns", name) : g_strdup_printf("%s_p%d_ns", name, percents[i]);
        int64_t ns = is_max ? histogram->max : histogram_percentile(histogram, percents[i] / 100.0);
        doc_set(row, key, histogram->count ? json_object_new_int64(ns) : NULL);
    }
}

/* By powers of two, from the first that has any to the last. */
static void describe_histogram(const struct histogram *histogram, json_object *rows) {
    uint64_t left = histogram->count;
    for (unsigned start = 0, step = 1 << HISTOGRAM_STEP_BITS; left && start < HISTOGRAM_BUCKETS; start += step) {
        uint64_t count = 0;
        for (unsigned i = start; i < start + step; i++)
            count += histogram->buckets[i];
        if (!count && left == histogram->count)
            continue;
        json_object *row = doc_append_map(rows);
        doc_set_int(row, "from_ns", histogram_bucket_start(start));
        doc_set_int(row, "to_ns", histogram_bucket_start(start + step));
        doc_set_int(row, "count", (int64_t)count);
        left -= MIN(count, left);
    }
}

static void describe(const struct sched_table *table, const struct sched_row *totals, json_object *row) {
    group_describe(totals->group, table->by, row);
    doc_set_int(row, "switches", totals->sum.voluntary + totals->sum.involuntary);
    doc_set_int(row, "voluntary", totals->sum.voluntary);
    doc_set_int(row, "involuntary", totals->sum.involuntary);
    doc_set_int(row, "migrations", totals->sum.migrations);
    doc_set_int(row, "running_ns", totals->sum.ns[ACTIVITY_RUNNING]);
    doc_set_int(row, "waiting_ns", totals->sum.ns[ACTIVITY_WAITING]);
    doc_set_int(row, "blocked_ns", totals->sum.ns[ACTIVITY_BLOCKED]);
    set_percentiles(row, "delay", &totals->sum.histograms.delay);
    set_percentiles(row, "slice", &totals->sum.histograms.slice);
    for (unsigned i = 0; table->by == BY_CPU && i < table->usages->len; i++)
        if (cpu_usage_cpu(table->usages->pdata[i]) == totals->group.cpu)
            cpu_usage_describe(table->usages->pdata[i], row);
}

static void add_columns(unsigned by, struct answer *answer) {
    bool by_cpu = by == BY_CPU;
    grouping_add_columns(by, answer);
    ANSWER_COLUMNS(
        answer, {"switches", "SWITCHES", COLUMN_COUNT}, {"voluntary", by_cpu ? NULL : "VOLUNTARY", COLUMN_COUNT},
        {"involuntary", "INVOLUNTARY", COLUMN_COUNT}, {"migrations", "MIGRATIONS", COLUMN_COUNT},
        {"running_ns", "RUNNING", COLUMN_DURATION}, {"waiting_ns", "WAITING", COLUMN_DURATION},
        {"blocked_ns", by_cpu ? NULL : "BLOCKED", COLUMN_DURATION}, {"delay_p50_ns"}, {"delay_p90_ns"},
        {"delay_p99_ns", "DELAY P99", COLUMN_DURATION}, {"delay_max_ns"},
        {"slice_p50_ns", "SLICE P50", COLUMN_DURATION}, {"slice_p90_ns"}, {"slice_p99_ns"}, {"slice_max_ns"});
    if (by_cpu)
        ANSWER_COLUMNS(answer, {"busy_share", "BUSY", COLUMN_SHARE}, {"idle_share", "IDLE", COLUMN_SHARE},
                       {"irq_ns", "IRQ", COLUMN_DURATION}, {"softirq_ns", "SOFTIRQ", COLUMN_DURATION},
                       {"steal_ns", "STEAL", COLUMN_DURATION}, {"throttled_ns"}, {"frequency_hz"}, {"interrupts"});
}

static int compare_rows(const void *left, const void *right) {
    const struct sched_row *rows[] = {left, right};
    int64_t keys[2][4];
    for (size_t i = 0; i < 2; i++) {
        const struct task_identity *identity = rows[i]->group.identity;
        const struct task_info *task =
            identity && !identity->latest->info->hidden ? identity->latest->info : &(struct task_info){0};
        memcpy(keys[i], (int64_t[]){rows[i]->group.cpu, -rows[i]->sum.ns[ACTIVITY_RUNNING], task->pid, task->tid},
               sizeof keys[i]);
    }
    size_t at = 0;
    while (at + 1 < G_N_ELEMENTS(keys[0]) && keys[0][at] == keys[1][at])
        at++;
    return (keys[0][at] > keys[1][at]) - (keys[0][at] < keys[1][at]);
}

int query_sched(json_object *request, struct answer *answer, GError **error) {
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct sched_row));
    g_autoptr(GPtrArray) usages = g_ptr_array_new_with_free_func((GDestroyNotify)cpu_usage_free);
    struct sched_table table = {.draws_usages = doc_bool(request, "timeline"), .rows = rows, .usages = usages};
    g_autoptr(query_plan) plan = NULL;
    int r = grouping_parse(request, BY_TASK | BY_CPU, BY_THREAD, &table.by, error)
                ?: plan_open(request, RING_BIT(RING_SCHED), answer, &plan, error);
    if (r != 0)
        return r;
    table.chunk_size = sched_replay_chunk_size(plan);
    plan_each_shard(plan, read_shard, &table);
    plan_finish(plan);
    u128_map_clear(&table.numbers);

    add_columns(table.by, answer);
    struct histogram delays = {0}, slices = {0};
    g_array_sort(rows, compare_rows);
    for (unsigned i = 0; i < rows->len; i++) {
        struct sched_row *row = &g_array_index(rows, struct sched_row, i);
        if (answer->rows_wanted && i >= answer->rows_wanted)
            answer->rows_left_out++;
        else
            describe(&table, row, doc_append_map(answer->rows));
        sparse_histogram_merge_into(&row->sum.histograms.delay, &delays);
        sparse_histogram_merge_into(&row->sum.histograms.slice, &slices);
        task_sched_stats_clear(&row->sum);
    }
    if (doc_bool(request, "histogram")) {
        describe_histogram(&delays, doc_add_list(answer->doc, "delay_histogram"));
        describe_histogram(&slices, doc_add_list(answer->doc, "slice_histogram"));
    }
    if (table.draws_usages)
        cpu_usage_draw(usages, doc_add_map(answer->doc, "timeline"));
    return 0;
}
