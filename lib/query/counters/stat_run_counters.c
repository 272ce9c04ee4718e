#include "query/counters/stat_run_counters.h"

#include "query/plan/marks.h"

static bool is_whole_tree(const struct query_plan *plan) {
    const struct selection *selection = &plan->selection;
    return plan->run && doc_bool(plan->run->doc, "finished") && !doc_get(plan->run->doc, "also") &&
           !selection->all_tasks && !selection_names_tasks(selection) && !selection->cpus && !selection->shards &&
           selection->since_ns == INT64_MIN && selection->until_ns == INT64_MAX;
}

static double total_of(const struct stat_table *table, const char *event) {
    double total = 0;
    for (unsigned i = 0; i < table->rows->len; i++) {
        const struct counter_delta *sum = &g_array_index(table->rows, struct stat_row, i).sum;
        total += g_str_equal(sum->event, event) ? sum->value : 0;
    }
    return total;
}

/* What `run` counted in all iterations for the counter at `position`. */
static struct counter_delta run_count(json_object *iterations, size_t position) {
    struct counter_delta total = {.ns = 1};
    for (size_t i = 0; i < doc_length(iterations); i++) {
        json_object *counter = doc_at(doc_get(doc_at(iterations, i), "counters"), position);
        total.event = total.event ?: doc_string(counter, "event");
        total.unsupported = total.unsupported ?: doc_string(counter, "unsupported");
        total.value += (double)doc_int(counter, "value");
        total.enabled_ns += (double)doc_int(counter, "enabled_ns");
        total.running_ns += (double)doc_int(counter, "running_ns");
    }
    return total;
}

/* Apportions a total among the rows by the per-CPU counts of the same event, or else by running time. */
static void apportion(struct stat_table *table, struct counter_delta total) {
    const char *basis = total_of(table, total.event) > 0 ? total.event : TASK_CLOCK;
    double whole = total_of(table, basis);
    for (unsigned i = 0, count = table->rows->len; whole > 0 && i < count; i++) {
        struct stat_row entry = g_array_index(table->rows, struct stat_row, i);
        if (!g_str_equal(entry.sum.event, basis) || entry.sum.value == 0)
            continue;
        stat_table_set(table, entry.group, entry.interval, counter_delta_part(total, entry.sum.value / whole, true));
    }
}

static void use_total(struct stat_table *table, struct counter_delta total) {
    if (!table->by && !table->interval_ns)
        stat_table_set(table, (struct group){0}, 0, total);
    else if (!is_scheduler_event(total.event) && !g_str_has_suffix(total.event, "-time"))
        apportion(table, total);
}

static bool is_from_rusage(json_object *counter) {
    return g_strcmp0(doc_string(counter, "source"), "rusage") == 0;
}

static double rusage_cpu_ns(json_object *iterations) {
    double ns = 0;
    for (size_t i = 0; i < doc_length(doc_get(doc_at(iterations, 0), "counters")); i++) {
        struct counter_delta total = run_count(iterations, i);
        ns += g_str_has_suffix(total.event ?: "", "-time") ? total.value : 0;
    }
    return ns;
}

/* getrusage misses children that nobody waited for, and the scheduler's records miss their gaps. */
static void use_whole_counts(struct stat_table *table) {
    json_object *iterations = table->plan->iterations, *counters = doc_get(doc_at(iterations, 0), "counters");
    double running_ns = total_of(table, TASK_CLOCK);
    bool has_gaps = table->plan->gaps->len > 0 || table->plan->lacks_cpus,
         misses_children = rusage_cpu_ns(iterations) < 0.75 * running_ns - 5 * NS_PER_MS;
    if (misses_children && doc_length(counters))
        answer_note(table->plan->answer, "getrusage has far less CPU time than the scheduler, as when a child is not "
                                         "waited for; its figures are too low");
    for (size_t i = 0; i < doc_length(counters); i++) {
        struct counter_delta total = run_count(iterations, i);
        bool from_rusage = is_from_rusage(doc_at(counters, i));
        if (!total.event || (from_rusage && is_scheduler_event(total.event) &&
                             (!has_gaps || total.value < total_of(table, total.event))))
            continue;
        total.may_be_low = from_rusage && (misses_children || (has_gaps && running_ns > 0));
        use_total(table, total);
    }
}

/* The run's counts cover more time than is selected. Those with no other source are scaled down by running time. */
static void use_part_of_counts(struct stat_table *table) {
    json_object *iterations = table->plan->iterations, *counters = doc_get(doc_at(iterations, 0), "counters");
    double whole_ns = rusage_cpu_ns(iterations),
           share = whole_ns > 0 ? MIN(total_of(table, TASK_CLOCK) / whole_ns, 1) : 0;
    for (size_t i = 0; i < doc_length(counters); i++) {
        struct counter_delta total = run_count(iterations, i);
        if (total.event && !is_scheduler_event(total.event) && !is_from_rusage(doc_at(counters, i)) && share > 0)
            use_total(table, counter_delta_part(total, share, true));
    }
}

/* A count of the whole command says nothing about one of its benchmarks. */
static void note_unused_counts(struct stat_table *table) {
    json_object *counters = doc_get(doc_at(table->plan->iterations, 0), "counters");
    for (size_t i = 0; i < doc_length(counters); i++)
        if (!is_from_rusage(doc_at(counters, i)))
            answer_note(table->plan->answer,
                        "the exact counts of run --event are of the whole command; see --whole-run");
}

void stat_use_run_counts(struct stat_table *table) {
    const struct query_plan *plan = table->plan;
    if (!is_whole_tree(plan))
        return;
    if (plan->is_measured_only || (plan->selection.phase && marks_have_benchmarks(plan->iterations)))
        note_unused_counts(table);
    else if (doc_int(plan->run->doc, "delay_ns") > 0 || plan->selection.phase)
        use_part_of_counts(table);
    else
        use_whole_counts(table);
}

/* 0 if some of a benchmark's time has no count. */
static int64_t count_ops(const struct query_plan *plan, const char *phase) {
    g_autoptr(GArray) slices = marks_slice_benchmarks(plan->iterations, phase);
    for (unsigned i = 0; i < slices->len; i++)
        if (g_array_index(slices, struct benchmark_slice, i).ops <= 0)
            return 0;
    int64_t ops = 0;
    for (size_t i = 0; i < doc_length(plan->iterations); i++)
        ops += MIN(marks_ops(doc_at(plan->iterations, i), phase), FAR_NS - ops);
    return ops;
}

void stat_use_marks(const struct stat_table *table) {
    const struct query_plan *plan = table->plan;
    struct answer *answer = plan->answer;
    json_object *phases = doc_add_list(answer->doc, "phases"), *values = doc_add_list(answer->doc, "values");
    bool has_marks = false;
    for (size_t i = 0; i < doc_length(plan->iterations); i++)
        has_marks |= doc_get(doc_at(plan->iterations, i), "marks") != NULL;
    doc_set(answer->doc, "ops", NULL);
    if (plan->selection.since_ns != INT64_MIN || plan->selection.until_ns != INT64_MAX) {
        if (has_marks)
            answer_note(answer,
                        "operations and values are kept by iteration and phase, so --since and --until leave them out");
        return;
    }
    marks_describe_phases(plan->iterations, plan->selection.phase, phases);
    marks_describe_values(plan->iterations, plan->selection.phase, values);
    bool has_one_benchmark = plan->is_measured_only && doc_length(phases) == 1;
    int64_t ops = count_ops(plan, has_one_benchmark ? doc_string(doc_at(phases, 0), "name") : plan->selection.phase);
    if (ops)
        doc_set_int(answer->doc, "ops", ops);
    for (size_t i = 0; ops && !table->interval_ns && i < doc_length(answer->rows); i++) {
        json_object *row = doc_at(answer->rows, i);
        if (doc_get(row, "value"))
            doc_set_double(row, "per_op", (double)doc_int(row, "value") / (double)ops);
    }
}
