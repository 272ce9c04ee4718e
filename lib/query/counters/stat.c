#include "query/counters/stat.h"

#include <math.h>

#include "base/error.h"
#include "base/order.h"
#include "base/units.h"
#include "query/counters/stat_run_counters.h"
#include "query/plan/marks.h"
#include "query/plan/plan_open.h"
#include "query/profile/rollup_reader.h"
#include "query/sched/runtime_spans.h"
#include "query/sched/sched_replay.h"

/* A figure counts as exact if at most this share of its time is apportioned. A reading that loses at most this share to
 * a split counts as whole. */
#define ESTIMATED_SHARE 0.01

/* A counter that ran for less than this share of its enabled time is not scaled up, but reported as not counted. */
#define RUNNING_SHARE_MIN 0.01
enum {
    INTERVALS_MAX = 100000
};

/* The count and the time of each enum runtime_work. */
static const char *const runtime_events[] = {"gc-pauses",      "gc-time",           "other-safepoints",
                                             "safepoint-time", "compilations",      "compiler-time",
                                             "classes-loaded", "class-loader-time", NULL};

/* The part of a reading that lies in the window and in one interval. */
struct reading_part {
    int64_t start_ns, end_ns, busy_ns;
    struct counter_delta delta;
};

/* The state of reading one shard. */
struct stat_shard {
    struct stat_table *table;
    uint32_t cpu;
    GArray *parts;  /* by start; those of one reading are together */
    unsigned first; /* the first part that the replay has not passed yet */
    GArray *counts;
    struct u128_map count_numbers;
    int64_t unread_ns; /* selected time that has summaries but no reading of the counters */
};

/* A task's running time within a reading_part, or its exact count of a scheduler event within an interval. */
struct task_count {
    const struct task_ref *ref;
    int64_t index;           /* of the interval if `exact_event` is set; else of the part */
    const char *exact_event; /* NULL for running time */
    int64_t value;
};

static int64_t interval_of(const struct stat_table *table, int64_t time_ns) {
    const struct query_plan *plan = table->plan;
    return table->interval_ns ? MAX(MIN(time_ns, plan->end_ns - 1) - plan->start_ns, 0) / table->interval_ns : 0;
}

static int64_t interval_end(const struct stat_table *table, int64_t time_ns) {
    int64_t end_ns = table->plan->start_ns + (interval_of(table, time_ns) + 1) * table->interval_ns;
    return table->interval_ns && end_ns < table->plan->end_ns ? end_ns : INT64_MAX;
}

static void add_reading(struct stat_shard *shard, const struct cursor *cursor, struct counter_delta whole) {
    struct stat_table *table = shard->table;
    const struct record *record = &cursor->record;
    if (table->per_task && is_scheduler_event(whole.event))
        return;
    int64_t last_ns = MIN(record->time_ns, cursor->segment_range->to_ns);
    for (int64_t start_ns = MAX(record->time_ns - record->duration_ns, cursor->segment_range->from_ns), end_ns;
         start_ns < last_ns; start_ns = end_ns) {
        end_ns = MIN(last_ns, interval_end(table, start_ns));
        double share = (double)(end_ns - start_ns) / whole.ns;
        struct reading_part part = {start_ns, end_ns, 0, counter_delta_part(whole, share, share < 1 - ESTIMATED_SHARE)};
        if (table->per_task && !(whole.unsupported && !(table->by & BY_TASK)))
            g_array_append_val(shard->parts, part);
        else
            stat_table_add(table, group_of(table->by, NULL, shard->cpu, false), interval_of(table, start_ns),
                           part.delta);
    }
}

static bool is_counted(const struct counter_delta *delta) {
    return !delta->unsupported && delta->running_ns > 0 && delta->running_ns >= RUNNING_SHARE_MIN * delta->enabled_ns;
}

/* Each reading is scaled separately, since a busy CPU may be multiplexed while the idle ones are not. */
static struct counter_delta scale_reading(struct counter_delta reading) {
    if (is_counted(&reading) && reading.running_ns < reading.enabled_ns) {
        reading.value *= reading.enabled_ns / reading.running_ns;
        reading.scaled_ns = reading.enabled_ns - reading.running_ns;
    }
    return reading;
}

/* A runtime's work is of a process, and of no CPU. A single pause is counted where it ends. */
static void add_runtime_work(struct stat_table *table, struct cursor *cursor) {
    const struct task_ref *ref = cursor_ref(cursor, cursor->record.task);
    struct runtime_span span = runtime_span_of(&cursor->record);
    if (!ref || !ref->selected || span.work >= RUNTIME_WORK_COUNT || table->by & BY_CPU || table->plan->selection.cpus)
        return;
    struct group group = group_of(table->by, ref, 0, false);
    int64_t last_ns = MIN(span.end_ns, cursor->segment_range->to_ns);
    for (int64_t start_ns = MAX(span.start_ns, cursor->segment_range->from_ns), end_ns; start_ns < last_ns;
         start_ns = end_ns) {
        end_ns = MIN(last_ns, interval_end(table, start_ns));
        const double values[] = {span.count > 1 ? (double)span.count * (double)(end_ns - start_ns) /
                                                      (double)(span.end_ns - span.start_ns)
                                 : end_ns == span.end_ns ? (double)span.count
                                                         : 0,
                                 (double)runtime_span_ns_in(&span, start_ns, end_ns)};
        for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
            stat_table_add(table, group, interval_of(table, start_ns),
                           (struct counter_delta){runtime_events[2 * (size_t)span.work + i], NULL, values[i], 1, 1});
    }
}

static void add_summary(struct stat_shard *shard, struct cursor *cursor) {
    const struct record *record = &cursor->record;
    const struct event_info *event = record->type == RECORD_COUNTER ? record->counter.event : NULL;
    GStringChunk *names = shard->table->names;
    double ns = (double)record->duration_ns;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&shard->table->plan->mutex);
    int64_t selected_ns = MAX(MIN(record->time_ns, cursor->segment_range->to_ns) -
                                  MAX(record->time_ns - record->duration_ns, cursor->segment_range->from_ns),
                              0);
    if (event && g_strcmp0(event->name, "page-faults") == 0) { /* which every reading has */
        shard->unread_ns -= selected_ns;
        shard->table->has_readings = true;
    }
    if (record->type == RECORD_ACTIVITY) {
        shard->unread_ns += selected_ns;
        const double values[] = {(double)record->activity.busy_ns, (double)record->activity.switches,
                                 (double)record->activity.migrations};
        for (size_t i = 0; i < G_N_ELEMENTS(values); i++) /* in the order of scheduler_events */
            add_reading(shard, cursor, (struct counter_delta){scheduler_events[i], NULL, values[i], ns, ns, ns});
    } else if (record->type == RECORD_RUNTIME) {
        add_runtime_work(shard->table, cursor);
    } else if (event && event->name) {
        add_reading(shard, cursor,
                    scale_reading((struct counter_delta){
                        g_string_chunk_insert_const(names, event->name),
                        event->unsupported ? g_string_chunk_insert_const(names, event->unsupported) : NULL,
                        (double)record->counter.value, (double)record->counter.enabled_ns,
                        (double)record->counter.running_ns, ns}));
    }
}

static void add_count(struct stat_shard *shard, struct task_count count) {
    if (!count.ref->selected)
        return;
    uint32_t *number = u128_map_at(&shard->count_numbers, (uint64_t)count.index << 32 | count.ref->number,
                                   (uintptr_t)count.exact_event);
    if (*number)
        g_array_index(shard->counts, struct task_count, *number - 1).value += count.value;
    else
        *number = g_array_append_val(shard->counts, count)->len;
}

static unsigned next_reading(const GArray *parts, unsigned at) {
    const struct reading_part *all = (const void *)parts->data;
    int64_t start_ns = all[at].start_ns;
    while (at < parts->len && all[at].start_ns == start_ns)
        at++;
    return at;
}

static void on_running(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool is_known) {
    if (!task || !is_known)
        return;
    struct stat_shard *shard = context;
    struct reading_part *parts = (void *)shard->parts->data;
    while (shard->first < shard->parts->len && parts[shard->first].end_ns <= start_ns)
        shard->first = next_reading(shard->parts, shard->first);
    for (unsigned i = shard->first; i < shard->parts->len && parts[i].start_ns < end_ns;
         i = next_reading(shard->parts, i)) {
        int64_t ns = MIN(end_ns, parts[i].end_ns) - MAX(start_ns, parts[i].start_ns);
        parts[i].busy_ns += ns;
        add_count(shard, (struct task_count){task->ref, i, NULL, ns});
    }
    for (int64_t until_ns; start_ns < end_ns; start_ns = until_ns) {
        until_ns = MIN(end_ns, interval_end(shard->table, start_ns));
        add_count(shard,
                  (struct task_count){task->ref, interval_of(shard->table, start_ns), TASK_CLOCK, until_ns - start_ns});
    }
}

/* The task's running time claims its part of the reading in which the record lies. */
static void add_totals(struct stat_shard *shard, const struct task_ref *ref, const struct record *record) {
    const int64_t values[] = {record->totals.running_ns,
                              (int64_t)(record->totals.voluntary + record->totals.involuntary),
                              (int64_t)record->totals.migrations};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) /* in the order of scheduler_events */
        add_count(shard,
                  (struct task_count){ref, interval_of(shard->table, record->time_ns), scheduler_events[i], values[i]});
    struct reading_part *parts = (void *)shard->parts->data;
    unsigned at = shard->first;
    while (at < shard->parts->len && parts[at].end_ns < record->time_ns)
        at = next_reading(shard->parts, at);
    if (at == shard->parts->len || record->totals.running_ns <= 0)
        return;
    parts[at].busy_ns = sum_saturated(parts[at].busy_ns, record->totals.running_ns);
    add_count(shard, (struct task_count){ref, at, NULL, record->totals.running_ns});
}

static void on_event(void *context, struct task_sched_stats *task, const struct record *record) {
    struct stat_shard *shard = context;
    if (record->type == RECORD_TOTALS)
        add_totals(shard, task->ref, record);
    if (record->type != RECORD_SWITCH && record->type != RECORD_MIGRATE)
        return;
    add_count(shard, (struct task_count){task->ref, interval_of(shard->table, record->time_ns),
                                         record->type == RECORD_SWITCH ? SWITCHES : MIGRATIONS, 1});
}

static void apply_count(const struct stat_shard *shard, const struct task_count *count) {
    struct stat_table *table = shard->table;
    struct group group = group_of(table->by, count->ref, shard->cpu, false);
    if (count->exact_event) {
        for (const char *const *event = scheduler_events; *event; event++)
            stat_table_add(table, group, count->index,
                           (struct counter_delta){
                               *event, NULL, g_str_equal(*event, count->exact_event) ? (double)count->value : 0, 1, 1});
        return;
    }
    const struct reading_part *parts = (const void *)shard->parts->data, *first = &parts[count->index];
    bool is_cut = first->delta.apportioned_ns > 0;
    if (table->uncut && !is_cut)
        stat_table_add(table->uncut, group, 0, (struct counter_delta){TASK_CLOCK, NULL, (double)count->value, 1, 1});
    for (const struct reading_part *part = first; part < parts + next_reading(shard->parts, (unsigned)count->index);
         part++) {
        struct counter_delta delta =
            counter_delta_part(part->delta, (double)count->value / (double)first->busy_ns, true);
        stat_table_add(table, group, interval_of(table, part->start_ns), delta);
        if (table->uncut && !is_cut)
            stat_table_add(table->uncut, group, 0, delta);
    }
}

/* A reading that crosses the end of a benchmark has counts of the next one. A benchmark's loop is steady, so its other
 * readings stand for all of it if they cover half. */
static void use_uncut_readings(struct stat_table *table) {
    for (unsigned i = 0; i < table->uncut->rows->len; i++) {
        const struct stat_row *row = &g_array_index(table->uncut->rows, struct stat_row, i);
        const struct counter_delta *part = stat_table_find(table->uncut, row->group, 0, TASK_CLOCK),
                                   *whole = stat_table_find(table, row->group, 0, TASK_CLOCK);
        if (!is_scheduler_event(row->sum.event) && whole && part->value > 0 && 2 * part->value >= whole->value)
            stat_table_set(table, row->group, 0, counter_delta_part(row->sum, whole->value / part->value, true));
    }
}

static int compare_parts(const void *left, const void *right) {
    const struct reading_part *a = left, *b = right;
    return ORDER_OF(a->start_ns, b->start_ns);
}

static void read_shard(struct query_plan *plan, struct shard *source, void *context) {
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(struct reading_part));
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(struct task_count));
    struct stat_shard shard = {.table = context, .cpu = source->cpu, .parts = parts, .counts = counts};
    g_autoptr(cursor) cursor = cursor_new(plan, source, RING_SUMMARY);
    cursor->lookahead_ns = 2 * NS_PER_S;
    for (enum cursor_step step; (step = cursor_next(cursor));)
        if (step == CURSOR_RECORD)
            add_summary(&shard, cursor);
    /* A reading and a summary end up to half a second apart in any case. */
    if (shard.unread_ns > MIN(NS_PER_S, (plan->end_ns - plan->start_ns) / 10 * 9)) {
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
        idset_add(shard.table->unread_cpus, source->cpu);
    }
    if (!shard.table->per_task)
        return;
    g_array_sort(parts, compare_parts);
    g_ptr_array_unref(sched_replay(plan, source, &(struct sched_observer){on_running, on_event, .context = &shard}));
    u128_map_clear(&shard.count_numbers);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
    for (unsigned i = 0; i < counts->len; i++)
        apply_count(&shard, &g_array_index(counts, struct task_count, i));
}

/* A rollup that spans several intervals is apportioned among them by time. */
static void add_rollup_row(struct stat_table *table, const struct rollup *rollup, struct group group,
                           struct counter_delta whole) {
    if (!table->interval_ns || rollup->end_ns == rollup->start_ns) {
        stat_table_add(table, group, 0, whole);
        return;
    }
    int64_t last_ns = MIN(rollup->end_ns, table->plan->end_ns);
    for (int64_t start_ns = MAX(rollup->start_ns, table->plan->start_ns), end_ns; start_ns < last_ns;
         start_ns = end_ns) {
        end_ns = MIN(last_ns, interval_end(table, start_ns));
        double share = (double)(end_ns - start_ns) / (double)(rollup->end_ns - rollup->start_ns);
        stat_table_add(table, group, interval_of(table, start_ns),
                       counter_delta_part(whole, share, share < 1 - ESTIMATED_SHARE));
    }
}

/* A CPU's counts are apportioned only in the seconds at a rollup's ends, and that cancels between two rollups. */
static double apportioned_ns(const struct rollup_reader *reader, const struct rollup_counter *row) {
    int64_t edges =
        (reader->rollup->start_ns == reader->plan->start_ns) + (reader->rollup->end_ns == reader->plan->end_ns);
    return (double)(row->task || reader->plan->run ? row->apportioned_ns : MIN(row->apportioned_ns, edges * NS_PER_S));
}

static void read_rollup(void *context, struct rollup_reader *reader) {
    struct stat_table *table = context;
    const struct rollup_set *set = reader->rollup->set;
    bool reads_tasks = table->by & BY_TASK || selection_names_tasks(&table->plan->selection);
    FOR_EACH_ROLLUP_ROW (rollup_counter, row, reader->rollup) {
        const struct task_ref *ref = reads_tasks ? rollup_reader_selected_task(reader, row->task) : NULL;
        bool is_selected = reads_tasks ? ref != NULL : !row->task && rollup_reader_has_cpu(reader, row->cpu);
        if (!reads_tasks && row->task && !(table->by & BY_CPU) && !table->plan->selection.cpus)
            is_selected = g_strv_contains(runtime_events, rollup_string(set, row->event) ?: "");
        if (!is_selected || !row->event)
            continue;
        const char *unsupported = rollup_string(set, row->unsupported);
        add_rollup_row(
            table, reader->rollup, group_of(table->by, ref, (uint32_t)row->cpu, false),
            (struct counter_delta){rollup_string(set, row->event),
                                   unsupported ? g_string_chunk_insert_const(table->names, unsupported) : NULL,
                                   (double)row->value, (double)row->enabled_ns, (double)row->running_ns,
                                   (double)row->ns, apportioned_ns(reader, row), .scaled_ns = (double)row->scaled_ns});
    }
}

static bool is_multiplexed(const struct counter_delta *sum) {
    return sum->running_ns < sum->enabled_ns * 0.999;
}

/* 0 if it was not counted. */
static double scaled_value(const struct counter_delta *sum) {
    if (!sum || !is_counted(sum))
        return 0;
    return is_multiplexed(sum) ? sum->value * sum->enabled_ns / (sum->running_ns + sum->scaled_ns) : sum->value;
}

static void describe(struct stat_table *table, const struct stat_row *entry, json_object *row) {
    const struct counter_delta *sum = &entry->sum;
    bool counted = is_counted(sum), multiplexed = is_multiplexed(sum);
    bool apportioned = sum->apportioned_ns > ESTIMATED_SHARE * sum->ns;
    if (table->interval_ns)
        doc_set_int(row, "time_ns", entry->interval * table->interval_ns);
    group_describe(entry->group, table->by, row);
    doc_set_string(row, "event", sum->event);
    double value = scaled_value(sum);
    doc_set(row, "value", counted ? json_object_new_int64(llround(MIN(value, 9e18))) : NULL);
    doc_set_string(row, "unit",
                   g_str_has_suffix(sum->event, "-clock") || g_str_has_suffix(sum->event, "-time") ? "ns" : NULL);
    doc_set(row, "per_op", NULL);
    double cycles = counted && g_str_equal(sum->event, "instructions")
                        ? scaled_value(stat_table_find(table, entry->group, entry->interval, "cycles"))
                        : 0;
    doc_set(row, "ipc", cycles > 0 ? doc_new_double(value / cycles) : NULL);
    row_set_share(row, "running_share", MIN(sum->running_ns, sum->enabled_ns), sum->unsupported ? 0 : sum->enabled_ns);
    doc_set_bool(row, "estimated", counted && (multiplexed || apportioned || sum->may_be_low));
    doc_set_bool(row, "supported", !sum->unsupported);
    g_autofree char *scaled =
        g_strdup_printf("estimated: counted %.0f%% of the time%s", 100 * doc_double(row, "running_share"),
                        apportioned ? ", and apportioned" : "");
    doc_set_string(row, "note",
                   sum->unsupported
                       ?: !counted      ? "not counted: other events held the PMU"
                      : multiplexed     ? scaled
                      : apportioned     ? "estimated: apportioned by running time"
                      : sum->may_be_low ? "estimated: it may lack children that nobody waited for"
                                        : NULL);
}

const struct column stat_columns[] = {
    {"event", "EVENT"},
    {"value", "VALUE", COLUMN_COUNT, MERGE_SUM},
    {"unit"},
    {"per_op", "PER OP", COLUMN_RATIO, MERGE_NEVER},
    {"running_share", .merge = MERGE_MIN},
    {"estimated", .merge = MERGE_MAX},
    {"supported", .merge = MERGE_MIN},
    {"note", "NOTE", COLUMN_REMARK, MERGE_FIRST},
    {"ipc", "IPC", COLUMN_RATIO, MERGE_NEVER},
    {0},
};

/* Rollups have counts for each task and for each CPU, but not for a task on a CPU. */
static struct rollup_needs needs_of(const struct request *request, unsigned by) {
    bool is_per_task = by & BY_TASK || selection_names_tasks(&request->selection);
    int64_t interval_ns = request->stat.interval_ns;
    return (struct rollup_needs){true,
                                 true,
                                 by & BY_CPU && is_per_task              ? "--by cpu for some tasks"
                                 : interval_ns && request->selection.run ? "--interval"
                                                                         : NULL,
                                 by & BY_THREAD || interval_ns,
                                 .is_by_cpu = !is_per_task,
                                 .rings = is_per_task ? 0 : RING_BIT(RING_SUMMARY),
                                 .step_max_ns = interval_ns};
}

int stat_analyze(const struct request *request, struct answer *answer, struct stat_table **ret_table, GError **error) {
    g_autoptr(stat_table) table = stat_table_new(request_grouping(request, 0), request->stat.interval_ns);
    int r = plan_open_with_rollups(request, RING_BIT(RING_SUMMARY) | RING_BIT(RING_SCHED), needs_of(request, table->by),
                                   answer, &table->plan, error);
    if (r != 0)
        return r;
    struct query_plan *plan = table->plan;
    g_autofree char *interval = format_duration(table->interval_ns);
    if (table->interval_ns && (plan->end_ns - plan->start_ns) / table->interval_ns > INTERVALS_MAX)
        return error_set(error, ERROR_USAGE, "--interval %s makes more than %d intervals; lengthen it, or use --since",
                         interval, INTERVALS_MAX);

    table->per_task = plan->filters_tasks || table->by & BY_TASK;
    bool is_of_benchmarks =
        plan->is_measured_only || (plan->selection.phase && marks_have_benchmarks(plan->iterations));
    g_autoptr(stat_table) uncut = table->uncut =
        is_of_benchmarks && !table->interval_ns ? stat_table_new(table->by, 0) : NULL;
    plan_each_shard(plan, read_shard, table);
    if (uncut)
        use_uncut_readings(table);
    table->uncut = NULL;
    unsigned rings = RING_BIT(RING_SUMMARY) | (table->per_task ? RING_BIT(RING_SCHED) : 0);
    plan_each_rollup(plan, (struct rollup_reading){rings, .visit = read_rollup, .context = table});
    g_autofree char *unread = idset_format_briefly(table->unread_cpus);
    if (table->unread_cpus->count && table->has_readings)
        answer_note(answer,
                    "the counters of CPU %s were not read for some of this time, as happens on an idle CPU; the "
                    "totals lack that part",
                    unread);
    *ret_table = g_steal_pointer(&table);
    return 0;
}

int query_stat(const struct request *request, struct answer *answer, GError **error) {
    g_autoptr(stat_table) table = NULL;
    int r = stat_analyze(request, answer, &table, error);
    if (r != 0)
        return r;
    stat_use_run_counts(table);
    plan_finish(table->plan);

    if (table->interval_ns)
        ANSWER_COLUMNS(answer, {"time_ns", "TIME", COLUMN_DURATION});
    grouping_add_columns(table->by, answer);
    answer_add_columns(answer, stat_columns);
    for (unsigned event = 0; event < table->events->len; event++)
        for (unsigned i = 0; i < table->rows->len; i++)
            if (g_array_index(table->rows, struct stat_row, i).sum.event == table->events->pdata[event])
                describe(table, &g_array_index(table->rows, struct stat_row, i), doc_append_map(answer->rows));
    stat_use_marks(table);
    ROWS_SORT(answer->rows, "time_ns", "cpu", "pid", "tid");
    return 0;
}
