#include "anomalies/host_series.h"

#include "anomalies/episodes.h"
#include "compare/measurements.h"
#include "query/contention/contention.h"
#include "query/plan/plan_open.h"
#include "query/profile/rollup_reader.h"
#include "query/profile/stack_aggregate.h"
#include "query/sched/time_accounting.h"

/* A minute of a busy host keeps only a sample of its stacks, and dilutes a short excess. */
#define RAW_WINDOW_MAX_NS (180 * NS_PER_MINUTE)

enum {
    BUCKETS_MAX = 1500,
    MISSING_ONE_IN = 10 /* a bucket that lacks more than this part is not used */
};

static const char *intern(struct host_series *series, const char *text) {
    return text ? g_string_chunk_insert_const(series->strings, text) : NULL;
}

/* NULL for ringside's own processes, whose work comes in bursts. */
static const char *comm_of(struct host_series *series, const struct task_info *task) {
    return task_is_ringside(task) ? NULL : intern(series, task->process_comm ?: task->comm ?: "");
}

/* It moves when another is added. */
static struct time_series *series_for(struct host_series *series, enum series_kind kind, const char *comm,
                                      const char *function) {
    uint32_t *number = u128_map_at(&series->numbers, (uintptr_t)comm, function ? (uintptr_t)function : kind);
    *number =
        *number ?: g_array_append_vals(series->all, &(struct time_series){kind, comm, function, UINT_MAX}, 1)->len;
    return &g_array_index(series->all, struct time_series, *number - 1);
}

static void add_time(const struct host_series *series, struct time_series *one, uint32_t bucket, int64_t ns) {
    one->total_ns += (double)ns;
    if (!one->ns && one->total_ns < EPISODE_MIN_NS) {
        one->pending = one->pending ?: g_array_new(FALSE, FALSE, sizeof(struct bucket_time));
        struct bucket_time *last =
            one->pending->len ? &g_array_index(one->pending, struct bucket_time, one->pending->len - 1) : NULL;
        if (last && last->bucket == bucket)
            last->ns += ns;
        else
            g_array_append_vals(one->pending, &(struct bucket_time){bucket, ns}, 1);
        return;
    }
    one->ns = one->ns ?: g_new0(float, series->buckets.count);
    one->ns[bucket] += (float)ns;
    for (unsigned i = 0; one->pending && i < one->pending->len; i++) {
        struct bucket_time time = g_array_index(one->pending, struct bucket_time, i);
        one->ns[time.bucket] += (float)time.ns;
    }
    g_clear_pointer(&one->pending, g_array_unref);
}

static void add_samples(const struct host_series *series, struct time_series *one, const struct stack_totals *totals) {
    int64_t quantum_ns = one->function ? totals->kept_by_chance_ns : 0;
    one->quantum_ns = MAX(one->quantum_ns, (double)MAX(totals->weight_ns / totals->samples, quantum_ns));
    add_time(series, one, totals->bucket, totals->weight_ns);
}

enum {
    ENTRY_DEPTH_MAX = 4
};

/* These grow with whatever a process does. */
static bool is_entry_point(const char *function) {
    static const char *const names[] = {"_start",
                                        "__libc_start_main",
                                        "__libc_start_call_main",
                                        "main",
                                        "clone",
                                        "clone3",
                                        "__clone",
                                        "__clone3",
                                        "start_thread",
                                        "runtime.goexit",
                                        "runtime.goexit.abi0",
                                        "runtime.main",
                                        NULL};
    return g_strv_contains(names, function);
}

static void add_stack(void *context, const struct stack_totals *totals) {
    struct host_series *series = context;
    const char *comm = comm_of(series, totals->ref->info);
    if (!comm)
        return;
    g_hash_table_insert(series->comms, GUINT_TO_POINTER(totals->ref->info->pid), (void *)comm);
    add_samples(series, series_for(series, SERIES_PROCESS, comm, NULL), totals);
    series->stacks++;
    for (unsigned i = totals->depth; i-- > 0;) {
        const struct source_location *location = totals->locations[i];
        if (i > 0 && totals->depth - i <= ENTRY_DEPTH_MAX && is_entry_point(location->function))
            continue;
        g_autofree char *unnamed = location->named ? NULL : g_strdup_printf(UNNAMED_PREFIX "%s]", location->module);
        struct time_series *one =
            series_for(series, SERIES_FUNCTION, comm, intern(series, unnamed ?: location->function));
        if (one->stack == series->stacks)
            continue;
        one->stack = series->stacks;
        one->depth = MIN(one->depth, totals->depth - 1 - i);
        one->is_library = location->is_library || !location->named;
        add_samples(series, one, totals);
    }
}

/* Which buckets a plan has nearly all the data of, on each CPU. */
static bool *find_known(const struct query_plan *plan, const struct time_buckets *buckets) {
    g_autofree double *missing_ns = g_new0(double, buckets->count);
    g_autoptr(GArray) parts = NULL;
    unsigned cpus = 0;
    for (unsigned i = 0; i < plan->shard_count; i++)
        cpus += plan->shards[i].selected;
    for (const struct gap *gap = (const void *)plan->gaps->data, *end = gap + plan->gaps->len; gap < end; gap++)
        if (!gap_is_of_task_events(gap) && gap->start_ns < gap->end_ns)
            time_buckets_add_interval(&parts, buckets, gap->start_ns, gap->end_ns);
    for (unsigned i = 0; parts && i < parts->len; i++) {
        struct bucket_time part = g_array_index(parts, struct bucket_time, i);
        missing_ns[part.bucket] += (double)part.ns / MAX(cpus, 1);
    }
    bool *is_known = g_new(bool, buckets->count);
    for (unsigned i = 0; i < buckets->count; i++) {
        int64_t start_ns = buckets->start_ns + i * buckets->bucket_ns;
        int64_t inside_ns = MIN(start_ns + buckets->bucket_ns, plan->end_ns) - MAX(start_ns, plan->start_ns);
        is_known[i] =
            ((double)(buckets->bucket_ns - inside_ns) + missing_ns[i]) * MISSING_ONE_IN <= (double)buckets->bucket_ns;
    }
    return is_known;
}

static int open_plan(const struct request *request, enum ring_kind ring, bool prefers_raw, struct answer *answer,
                     struct query_plan **ret_plan, GError **error) {
    struct rollup_needs needs = {
        .reads_history = true, .step_max_ns = request->buckets.bucket_ns ?: NS_PER_MINUTE, .prefers_raw = prefers_raw};
    return plan_open_with_rollups(request, RING_BIT(ring), needs, answer, ret_plan, error);
}

static int read_profile(struct host_series *series, const struct request *request, struct answer *answer,
                        GError **error) {
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(symbolizer) symbolizer = NULL;
    int r = open_plan(request, RING_SAMPLES, false, answer, &plan, error);
    r = r ?: symbolizer_new(request, SYMBOLIZE_SYMBOLS, plan->store, answer, &symbolizer, error);
    if (r != 0)
        return r;
    stack_aggregate(plan, symbolizer, add_stack, series);
    plan_finish(plan);
    series->has_samples = find_known(plan, &series->buckets);
    return 0;
}

/* Each task's waits on one CPU are summed in its `data` until the bucket changes. */
struct shard_waits {
    struct host_series *series;
    struct query_plan *plan;
};

static void flush_delay(const struct shard_waits *waits, const struct task_sched_stats *task) {
    struct bucket_time *sum = task->data;
    if (!sum || !sum->ns)
        return;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&waits->plan->mutex);
    const char *comm = comm_of(waits->series, task->ref->info);
    if (comm)
        add_time(waits->series, series_for(waits->series, SERIES_DELAY, comm, NULL), sum->bucket, sum->ns);
    sum->ns = 0;
}

static void on_queued(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool throttled) {
    (void)throttled;
    const struct shard_waits *waits = context;
    const struct time_buckets *buckets = &waits->series->buckets;
    if (!task->ref->selected)
        return;
    struct bucket_time *sum = task->data = task->data ?: g_new0(struct bucket_time, 1);
    while (start_ns < end_ns) {
        uint32_t bucket = time_buckets_at(buckets, start_ns);
        int64_t until_ns =
            bucket + 1 < buckets->count ? MIN(end_ns, buckets->start_ns + (bucket + 1) * buckets->bucket_ns) : end_ns;
        if (bucket != sum->bucket)
            flush_delay(waits, task);
        sum->bucket = bucket;
        sum->ns += until_ns - start_ns;
        start_ns = until_ns;
    }
}

static void on_event(void *context, struct task_sched_stats *task, const struct record *record) {
    const struct shard_waits *waits = context;
    if (record->type != RECORD_INTERRUPT || record->interrupt.kind != INTERRUPT_STEAL ||
        (waits->plan->filters_tasks && (!task || !task->ref->selected)))
        return;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&waits->plan->mutex);
    add_time(waits->series, series_for(waits->series, SERIES_STEAL, NULL, NULL),
             time_buckets_at(&waits->series->buckets, record->time_ns), record->duration_ns);
}

static void read_switches(struct query_plan *plan, struct shard *shard, void *context) {
    struct shard_waits waits = {context, plan};
    g_autoptr(GPtrArray) tasks = sched_replay(
        plan, shard, &(struct sched_observer){.on_event = on_event, .on_queued = on_queued, .context = &waits});
    for (unsigned i = 0; i < tasks->len; i++)
        flush_delay(&waits, tasks->pdata[i]);
}

static void add_task_time(struct host_series *series, enum series_kind kind, struct rollup_reader *reader, int64_t task,
                          int64_t ns) {
    const struct task_ref *ref = rollup_reader_selected_task(reader, task);
    const char *comm = ref && ns ? comm_of(series, ref->info) : NULL;
    if (comm)
        add_time(series, series_for(series, kind, comm, NULL),
                 time_buckets_at(&series->buckets, reader->rollup->start_ns), ns);
}

static void read_sched_rollup(void *context, struct rollup_reader *reader) {
    struct host_series *series = context;
    FOR_EACH_ROLLUP_ROW (rollup_sched, row, reader->rollup)
        add_task_time(series, SERIES_DELAY, reader, row->task, row->waiting_ns);
    FOR_EACH_ROLLUP_ROW (rollup_interrupt, row, reader->rollup)
        if (!reader->plan->filters_tasks &&
            g_strcmp0(rollup_string(reader->rollup->set, row->kind), interrupt_kind_name(INTERRUPT_STEAL)) == 0)
            add_time(series, series_for(series, SERIES_STEAL, NULL, NULL),
                     time_buckets_at(&series->buckets, reader->rollup->start_ns), row->ns);
}

static int read_sched(struct host_series *series, const struct request *request, struct answer *answer,
                      GError **error) {
    g_autoptr(answer) own = answer_new();
    g_autoptr(query_plan) plan = NULL;
    struct request sched = *request;
    sched.is_raw_only = series->buckets.bucket_ns < NS_PER_MINUTE;
    int r = open_plan(&sched, RING_SCHED, false, own, &plan, error);
    if (r != 0)
        return r;
    plan_each_shard(plan, read_switches, series);
    plan_each_rollup(plan,
                     (struct rollup_reading){RING_BIT(RING_SCHED), .visit = read_sched_rollup, .context = series});
    series->has_switches = find_known(plan, &series->buckets);
    unsigned lacking = 0;
    for (unsigned i = 0; i < series->buckets.count; i++)
        lacking += series->has_samples[i] && !series->has_switches[i];
    if (lacking > 2)
        answer_note(answer, "run-queue delay and steal are not known for %u of the %u steps", lacking,
                    series->buckets.count);
    return 0;
}

static void read_line_rollup(void *context, struct rollup_reader *reader) {
    FOR_EACH_ROLLUP_ROW (rollup_line, row, reader->rollup)
        add_task_time(context, SERIES_CONTENTION, reader, row->task, row->stall_ns);
}

static int read_contention(struct host_series *series, const struct request *request, GError **error) {
    g_autoptr(answer) unused = answer_new();
    g_autoptr(query_plan) plan = NULL;
    int r = open_plan(request, RING_SAMPLES, false, unused, &plan, error);
    if (r != 0)
        return r;
    plan_each_rollup(plan, (struct rollup_reading){.visit = read_line_rollup, .context = series});

    /* What is newer than the rollups, or all of it. */
    struct request newer = *request;
    newer.is_raw_only = true;
    newer.selection.since_ns =
        plan->rollup_ranges->len
            ? g_array_index(plan->rollup_ranges, struct rollup_range, plan->rollup_ranges->len - 1).to_ns
            : request->selection.since_ns;
    g_autoptr(contention_result) result = NULL;
    r = contention_analyze(&newer, unused, &result, error);
    for (unsigned i = 0; r == 0 && i < result->lines->len; i++) {
        const struct candidate_line *line = g_array_index(result->lines, struct contended_line, i).evidence;
        const char *comm =
            line->pids->count ? g_hash_table_lookup(series->comms, GUINT_TO_POINTER(line->pids->ids[0])) : NULL;
        for (unsigned j = 0; comm && j < line->line_samples[METHOD_TIMER]->len; j++) {
            const struct line_sample *sample = &g_array_index(line->line_samples[METHOD_TIMER], struct line_sample, j);
            struct time_series *one = series_for(series, SERIES_CONTENTION, comm, NULL);
            one->quantum_ns = MAX(one->quantum_ns, (double)sample->period_ns);
            add_time(series, one, time_buckets_at(&series->buckets, sample->time_ns),
                     sample->stalled ? sample->period_ns : 0);
        }
    }
    return r;
}

/* The shortest round step that holds whole rollups and makes few enough buckets. */
static struct time_buckets buckets_for(const struct query_plan *plan) {
    static const int64_t steps_s[] = {1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 6 * INT64_C(3600), 86400};
    int64_t least_ns = (plan->end_ns - plan->start_ns) / BUCKETS_MAX, step_ns = 0;
    for (unsigned i = 0; i < plan->rollup_ranges->len; i++)
        least_ns = MAX(least_ns, rollup_step_ns(g_array_index(plan->rollup_ranges, struct rollup_range, i).file.tier));
    for (size_t i = 0; i < G_N_ELEMENTS(steps_s) && step_ns < MAX(least_ns, 1); i++)
        step_ns = steps_s[i] * NS_PER_S;
    step_ns = step_ceil(MAX(least_ns, 1), step_ns);
    int64_t start_ns = step_floor(plan->start_ns, step_ns);
    return (struct time_buckets){start_ns, step_ns,
                                 (uint32_t)MAX((plan->end_ns - start_ns + step_ns - 1) / step_ns, 1)};
}

static int choose_buckets(struct request *request, struct host_series *series, struct answer *answer, GError **error) {
    g_autoptr(answer) unused = answer_new();
    g_autoptr(query_plan) plan = NULL;
    int r = open_plan(request, RING_SAMPLES, false, unused, &plan, error);
    if (r == 0 && request->selection.since_ns == INT64_MIN && plan->end_ns - plan->start_ns > NS_PER_DAY) {
        request->selection.since_ns = step_ceil(plan->end_ns - NS_PER_DAY, NS_PER_MINUTE);
        g_clear_pointer(&plan, query_plan_free);
        r = open_plan(request, RING_SAMPLES, false, unused, &plan, error);
    }
    if (r == 0 && plan->rollup_ranges->len && plan->end_ns - plan->start_ns <= RAW_WINDOW_MAX_NS) {
        g_clear_pointer(&plan, query_plan_free);
        r = open_plan(request, RING_SAMPLES, true, unused, &plan, error);
    }
    if (r != 0)
        return r;
    if (plan->rollup_ranges->len)
        answer_note(answer, "rollups may hide an anomaly of a few seconds; a window of up to 3 hours is read from the "
                            "raw data, while that lasts");
    request->buckets = series->buckets = buckets_for(plan);
    request->is_raw_only = !plan->rollup_ranges->len && series->buckets.bucket_ns < NS_PER_MINUTE;
    series->end_ns = plan->end_ns;
    return 0;
}

int host_series_read(const struct request *request, struct answer *answer, struct host_series **ret_series,
                     GError **error) {
    g_autoptr(host_series) series = g_new(struct host_series, 1);
    *series = (struct host_series){.all = g_array_new(FALSE, FALSE, sizeof(struct time_series)),
                                   .strings = g_string_chunk_new(4096),
                                   .comms = g_hash_table_new(NULL, NULL)};
    struct request bucketed = *request;
    int r = choose_buckets(&bucketed, series, answer, error);
    r = r ?: read_profile(series, &bucketed, answer, error);
    r = r ?: read_sched(series, &bucketed, answer, error);
    r = r ?: read_contention(series, &bucketed, error);
    if (r == 0)
        *ret_series = g_steal_pointer(&series);
    return r;
}

void host_series_free(struct host_series *series) {
    if (!series)
        return;
    for (unsigned i = 0; i < series->all->len; i++) {
        struct time_series *one = &g_array_index(series->all, struct time_series, i);
        g_free(one->ns);
        g_clear_pointer(&one->pending, g_array_unref);
    }
    g_array_unref(series->all);
    u128_map_clear(&series->numbers);
    g_string_chunk_free(series->strings);
    g_hash_table_unref(series->comms);
    g_free(series->has_samples);
    g_free(series->has_switches);
    g_free(series);
}
