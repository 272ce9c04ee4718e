#include "query/sched/sched_answer.h"

const struct column sched_columns[] = {
    {"switches", "SWITCHES", COLUMN_COUNT, MERGE_SUM},
    {"voluntary", "VOLUNTARY", COLUMN_COUNT, MERGE_SUM},
    {"involuntary", "INVOLUNTARY", COLUMN_COUNT, MERGE_SUM},
    {"migrations", "MIGRATIONS", COLUMN_COUNT, MERGE_SUM},
    {"running_ns", "RUNNING", COLUMN_DURATION, MERGE_SUM},
    {"waiting_ns", "WAITING", COLUMN_DURATION, MERGE_SUM},
    {"blocked_ns", "BLOCKED", COLUMN_DURATION, MERGE_SUM},
    {"delay_p50_ns"},
    {"delay_p90_ns"},
    {"delay_p99_ns", "DELAY P99", COLUMN_DURATION},
    {"delay_max_ns", .merge = MERGE_MAX},
    {"slice_p50_ns", "SLICE P50", COLUMN_DURATION},
    {"slice_p90_ns"},
    {"slice_p99_ns"},
    {"slice_max_ns", .merge = MERGE_MAX},
    {0},
};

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

/* One row for each power of two, from the first non-empty one to the last. */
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

static void describe_cpu(const struct cpu_totals *cpu, json_object *row) {
    int64_t recorded_ns = cpu->busy_ns + cpu->idle_ns;
    doc_set_int(row, "recorded_ns", recorded_ns);
    row_set_share(row, "busy_share", (double)cpu->busy_ns, (double)recorded_ns);
    row_set_share(row, "idle_share", (double)cpu->idle_ns, (double)recorded_ns);
    for (const char *const *kind = (const char *const[]){"irq", "softirq", "steal", NULL}; *kind; kind++) {
        g_autofree char *key = g_strconcat(*kind, "_ns", NULL);
        int64_t ns = cpu_totals_interrupt_ns(cpu, *kind);
        row_set_if(row, key, ns >= 0, ns);
    }
    row_set_if(row, "frequency_hz", cpu->frequency_hz >= 0, cpu->frequency_hz);
    doc_set_int(row, "throttled_ns", cpu->throttled_ns);
    json_object *interrupts = doc_add_list(row, "interrupts");
    for (unsigned i = 0; i < cpu->interrupts->len; i++) {
        const struct interrupt_time *time = &g_array_index(cpu->interrupts, struct interrupt_time, i);
        json_object *entry = doc_append_map(interrupts);
        doc_set_string(entry, "kind", time->kind);
        doc_set_string(entry, "name", time->name);
        doc_set_int(entry, "time_ns", time->ns);
        if (time->is_estimated)
            doc_set_bool(entry, "estimated", true);
    }
}

static void describe(unsigned by, const struct sched_row *totals, json_object *row) {
    group_describe(totals->group, by, row);
    doc_set_int(row, "switches", totals->sum.voluntary + totals->sum.involuntary);
    doc_set_int(row, "voluntary", totals->sum.voluntary);
    doc_set_int(row, "involuntary", totals->sum.involuntary);
    doc_set_int(row, "migrations", totals->sum.migrations);
    doc_set_int(row, "running_ns", totals->sum.ns[ACTIVITY_RUNNING]);
    doc_set_int(row, "waiting_ns", totals->sum.ns[ACTIVITY_WAITING]);
    doc_set_int(row, "blocked_ns", totals->sum.ns[ACTIVITY_BLOCKED]);
    set_percentiles(row, "delay", &totals->sum.histograms.delay);
    set_percentiles(row, "slice", &totals->sum.histograms.slice);
    if (totals->cpu)
        describe_cpu(totals->cpu, row);
}

static void add_columns(unsigned by, struct answer *answer) {
    bool by_cpu = by == BY_CPU;
    grouping_add_columns(by, answer);
    ANSWER_PICK(answer, sched_columns, "switches", by_cpu ? "-voluntary" : "voluntary", "involuntary", "migrations",
                "running_ns", "waiting_ns", by_cpu ? "-blocked_ns" : "blocked_ns");
    answer_add_columns(answer, column_find(sched_columns, "delay_p50_ns"));
    if (by_cpu)
        ANSWER_COLUMNS(answer, {"busy_share", "BUSY", COLUMN_SHARE}, {"idle_share", "IDLE", COLUMN_SHARE},
                       {"irq_ns", "IRQ", COLUMN_DURATION}, {"softirq_ns", "SOFTIRQ", COLUMN_DURATION},
                       {"steal_ns", "STEAL", COLUMN_DURATION}, {"throttled_ns"}, {"frequency_hz"}, {"interrupts"});
}

static void describe_histograms(const GArray *rows, json_object *doc) {
    struct histogram delays = {0}, slices = {0};
    for (unsigned i = 0; i < rows->len; i++) {
        const struct sched_row *row = &g_array_index(rows, struct sched_row, i);
        sparse_histogram_merge_into(&row->sum.histograms.delay, &delays);
        sparse_histogram_merge_into(&row->sum.histograms.slice, &slices);
    }
    describe_histogram(&delays, doc_add_list(doc, "delay_histogram"));
    describe_histogram(&slices, doc_add_list(doc, "slice_histogram"));
}

int query_sched(const struct request *request, struct answer *answer, GError **error) {
    g_autoptr(sched_result) result = NULL;
    int r = sched_analyze(request, answer, &result, error);
    if (r != 0)
        return r;
    add_columns(result->by, answer);
    for (unsigned i = 0, count = answer_limit_rows(answer, result->rows->len); i < count; i++)
        describe(result->by, &g_array_index(result->rows, struct sched_row, i), doc_append_map(answer->rows));
    if (request->sched.histogram)
        describe_histograms(result->rows, answer->doc);
    if (request->sched.timeline)
        cpu_usage_draw(result->usages, doc_add_map(answer->doc, "timeline"));
    return 0;
}
