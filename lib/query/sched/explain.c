#include "query/sched/explain.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"
#include "base/units.h"
#include "query/plan/grouping.h"
#include "query/plan/plan_open.h"
#include "query/plan/plan_run.h"
#include "query/sched/noise_verdict.h"
#include "query/sched/sched.h"
#include "query/sched/time_accounting.h"

/* With less of the CPU time that getrusage counted, the run's threads were on cores that were not recorded. */
#define SEEN_SHARE 0.7
enum {
    FEW_THREADS = 20
};

static const char *const cause_names[] = {"preempted", "interrupt",   "steal",    "throttled", "ringside",
                                          "wake-up",   "own threads", "ringside", "wake-up",   "unseen"};

static void describe_cause(const struct time_accounting *accounting, const struct cause *cause, json_object *row) {
    const struct task_info *task = cause->holder ? cause->holder->info : NULL;
    const struct task_ref *parent =
        task && task->ppid ? g_hash_table_lookup(accounting->parents, GUINT_TO_POINTER(task->ppid)) : NULL;
    doc_set_string(row, "kind", cause_names[cause->kind]);
    doc_set_string(row, "comm", task ? task->process_comm ?: task->comm : NULL);
    row_set_id(row, "pid", task, task ? task->pid : 0);
    row_set_id(row, "parent_pid", task, task ? task->ppid : 0);
    doc_set_string(row, "parent_comm", parent ? parent->info->process_comm ?: parent->info->comm : NULL);
    doc_set_string(row, "name", cause->name);
    doc_set_int(row, "cpu", cause->cpu);
    doc_set_bool(row, "outside", cause->kind < CAUSE_OUTSIDE_COUNT);
}

static uint32_t shown_tid(const struct thread_times *times) {
    const struct task_info *task = times->ref->identities[IDENTITY_THREAD]->latest->info;
    return task->hidden ? 0 : task->tid;
}

static int compare_threads(const void *left, const void *right) {
    const struct thread_times *a = left, *b = right;
    return (a->ns[KIND_RUNNING] < b->ns[KIND_RUNNING]) - (a->ns[KIND_RUNNING] > b->ns[KIND_RUNNING])
               ?: (shown_tid(a) > shown_tid(b)) - (shown_tid(a) < shown_tid(b));
}

/* Returns the time that the threads ran for. */
static int64_t describe_threads(const struct iteration_span *span, unsigned most, json_object *row) {
    static const char *const keys[KIND_COUNT] = {"running_ns", "waiting_ns", "blocked_ns", "interrupted_ns",
                                                 "stolen_ns"};
    g_autoptr(GArray) all = g_array_copy(span->threads);
    struct thread_times sum = {0};
    for (struct thread_times *times = (void *)all->data, *end = times + all->len; times < end; times++) {
        /* Interrupts are charged a quantum at a time, which can be more than a brief thread ran for. */
        times->ns[KIND_INTERRUPTED] += MIN(times->ns[KIND_RUNNING], 0);
        times->ns[KIND_RUNNING] = MAX(times->ns[KIND_RUNNING], 0);
        for (enum time_kind kind = 0; kind < KIND_COUNT; kind++)
            sum.ns[kind] += times->ns[kind];
        sum.migrations += times->migrations;
    }
    g_array_sort(all, compare_threads);
    json_object *threads = doc_add_list(row, "threads");
    for (unsigned i = 0; i < MIN(all->len, most); i++) {
        const struct thread_times *times = &g_array_index(all, struct thread_times, i);
        json_object *thread = doc_append_map(threads);
        row_set_task(thread, times->ref->identities[IDENTITY_THREAD]->latest->info);
        for (enum time_kind kind = 0; kind < KIND_COUNT; kind++)
            doc_set_int(thread, keys[kind], times->ns[kind]);
    }
    if (all->len > most)
        doc_set_int(row, "more_threads", all->len - most);
    for (enum time_kind kind = 0; kind < KIND_COUNT; kind++)
        doc_set_int(row, keys[kind], sum.ns[kind]);
    doc_set_int(row, "migrations", sum.migrations);
    return sum.ns[KIND_RUNNING];
}

/* Outside causes cost a run of one thread all their time. With several at work, that is spread among them, but the
 * run still waits for the core that lost most. */
static void describe_causes(const struct time_accounting *accounting, const struct iteration_span *span,
                            int64_t running_ns, json_object *row) {
    json_object *causes = doc_add_list(row, "causes");
    g_autoptr(json_object) by_cpu = json_object_new_object();
    int64_t outside_ns = 0, inside_ns = 0, worst_ns = 0, wall_ns = doc_int(row, "wall_ns");
    for (unsigned i = 0; i < span->causes->len; i++) {
        const struct cause *cause = &g_array_index(span->causes, struct cause, i);
        json_object *entry = doc_append_map(causes);
        describe_cause(accounting, cause, entry);
        doc_set_int(entry, "lost_ns", cause->lost_ns);
        if (cause->kind >= CAUSE_OUTSIDE_COUNT) {
            inside_ns += cause->lost_ns;
            continue;
        }
        const char *cpu = json_object_get_string(doc_get(entry, "cpu"));
        row_add(by_cpu, cpu, cause->lost_ns);
        outside_ns += cause->lost_ns;
        worst_ns = MAX(worst_ns, doc_int(by_cpu, cpu));
    }
    ROWS_SORT(causes, "-lost_ns", "cpu", "kind", "pid", "name");
    double cores = MAX((double)(running_ns + outside_ns) / (double)MAX(wall_ns, 1), 1);
    doc_set_int(row, "noise_ns", MAX(llround((double)outside_ns / cores), worst_ns));
    doc_set_int(row, "inside_ns", llround((double)inside_ns / cores));
    doc_set_double(row, "noise_share", (double)doc_int(row, "noise_ns") / (double)MAX(wall_ns, 1));
}

static void describe_pauses(const struct query_plan *plan, const struct time_accounting *accounting,
                            const struct iteration_span *span, json_object *row) {
    json_object *pauses = doc_add_list(row, "pauses");
    for (const struct pause *pause = span->pauses; pause < span->pauses + PAUSES_KEPT && pause->ref; pause++) {
        json_object *entry = doc_append_map(pauses);
        doc_set_int(entry, "time_ns", pause->start_ns - plan->start_ns);
        doc_set_int(entry, "duration_ns", pause->duration_ns);
        row_set_task(entry, pause->ref->info);
        describe_cause(accounting, &pause->cause, doc_add_map(entry, "cause"));
    }
}

static struct idset *siblings_of(const struct query_plan *plan, const struct shard *shard) {
    const GArray *segment_ranges = shard->segment_ranges[RING_SCHED];
    g_autofree char *name =
        segment_ranges->len
            ? store_segment_name(shard->cpu, RING_SCHED,
                                 g_array_index(segment_ranges, struct segment_range, 0).segment->generation)
            : NULL;
    g_autoptr(json_object) header = NULL;
    struct idset *siblings = NULL;
    if (name && store_read_document(plan->store, name, &header, NULL) == 0)
        idset_parse(doc_string(header, "siblings"), &siblings, NULL);
    return siblings;
}

/* The time that outsiders ran on the SMT siblings of the cores in use, weighted by that use. */
static void describe_siblings(const struct query_plan *plan, const struct iteration_span *span, json_object *row) {
    double busy_ns = 0;
    bool has_siblings = false;
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++) {
        g_autoptr(idset) siblings = siblings_of(plan, shard);
        double use = (double)iteration_span_core_use(span, shard->cpu).own_ns / (double)MAX(doc_int(row, "wall_ns"), 1);
        for (unsigned i = 0; siblings && i < siblings->count; i++) {
            has_siblings |= siblings->ids[i] != shard->cpu;
            busy_ns += siblings->ids[i] == shard->cpu
                           ? 0
                           : use * (double)iteration_span_core_use(span, siblings->ids[i]).others_ns;
        }
    }
    doc_set(row, "sibling_busy_ns", has_siblings ? json_object_new_int64(llround(busy_ns)) : NULL);
}

/* Whether a row is of all of an iteration's time and tasks. */
static bool is_whole(const struct query_plan *plan, json_object *iteration, json_object *row) {
    const struct selection *selection = &plan->selection;
    return !selection_names_tasks(selection) && !selection->cpus && !selection->shards &&
           doc_int(row, "wall_ns") == doc_int(iteration, "end_ns") - doc_int(iteration, "start_ns");
}

/* The longest that any thread spent on cores without records. */
static int64_t strayed_ns(const struct query_plan *plan, const struct iteration_span *span) {
    int64_t most_ns = 0;
    for (unsigned i = 0; i < span->threads->len; i++) {
        const struct thread_times *times = &g_array_index(span->threads, struct thread_times, i);
        if (times->unmet_departures <= 0 && !times->came_from_unrecorded)
            continue;
        int64_t born_ns = times->ref->info->start_ns + plan_run_shift(plan);
        int64_t ns = plan_selected_ns(plan, MAX(born_ns, span->start_ns), times->exit_ns ?: span->end_ns);
        for (enum time_kind kind = 0; kind < KIND_COUNT; kind++)
            ns -= times->ns[kind];
        most_ns = MAX(most_ns, ns);
    }
    return most_ns;
}

static bool has_gap(const struct query_plan *plan, const struct iteration_span *span) {
    for (unsigned i = 0; i < plan->gaps->len; i++) {
        const struct gap *gap = &g_array_index(plan->gaps, struct gap, i);
        if (gap->start_ns < span->end_ns && gap->end_ns > span->start_ns && !gap_is_throttle(gap))
            return true;
    }
    return false;
}

/* Why a recording of its kind cannot show that anything was quiet; or NULL. */
static const char *why_blind(const struct run *run) {
    const char *reach = run ? doc_string(run->doc, "reach") : NULL;
    if (run && doc_get(run->doc, "import"))
        return "an import has no wake-ups, and may lack other tasks";
    return !reach                           ? NULL
           : g_str_has_prefix(reach, "own") ? "other tasks could not be seen"
                                            : "wake-ups and interrupts could not be seen";
}

/* Why the records do not hold all of a period's own threads; or NULL. */
static const char *why_incomplete(const struct query_plan *plan, const struct iteration_span *span,
                                  json_object *iteration, json_object *row) {
    if (has_gap(plan, span))
        return "scheduler events are missing from it";
    if (!span->threads->len)
        return "no scheduler events of its tasks were recorded";
    int64_t seen_ns = doc_int(row, "running_ns") + doc_int(row, "interrupted_ns") + doc_int(row, "stolen_ns");
    bool has_strayed = !plan->selection.cpus && !plan->selection.shards &&
                       (double)strayed_ns(plan, span) > VERDICT_MAX_NOISE * (double)doc_int(row, "wall_ns");
    if (has_strayed || (is_whole(plan, iteration, row) &&
                        (double)(seen_ns + 5 * NS_PER_MS) <
                            SEEN_SHARE * json_object_get_double(plan_run_counted(iteration, "task-clock"))))
        return "it ran on cores that were not recorded";
    return NULL;
}

/* Where the kernel did not report who had the core, that may have been an outsider. */
static const char *why_in_doubt(const struct iteration_span *span, json_object *row, double max_noise) {
    int64_t most_ns = 0;
    for (unsigned i = 0; i < span->causes->len; i++) {
        const struct cause *cause = &g_array_index(span->causes, struct cause, i);
        most_ns = MAX(most_ns, cause->kind == CAUSE_UNSEEN ? cause->lost_ns : 0);
    }
    return (double)most_ns > max_noise * (double)doc_int(row, "wall_ns") && doc_double(row, "noise_share") <= max_noise
               ? "it waited while the kernel did not report who had the core"
               : NULL;
}

static void note_leftovers(const struct query_plan *plan, const struct iteration_span *span, json_object *row) {
    for (unsigned i = 0; i < span->threads->len; i++) {
        const struct thread_times *times = &g_array_index(span->threads, struct thread_times, i);
        const struct task_info *task = times->ref->info;
        if (!iteration_span_is_leftover(span, task) ||
            (double)times->ns[KIND_RUNNING] <= VERDICT_MAX_NOISE * (double)doc_int(row, "wall_ns"))
            continue;
        doc_set_bool(row, "has_leftovers", true);
        answer_note(plan->answer, "%s[%u] went on running from an earlier iteration or the warm-up",
                    task->process_comm ?: task->comm ?: "", task->pid);
    }
}

/* Where nothing names the tasks, all would be selected and none an outsider. So the busiest process is explained. */
static int choose_subject(json_object *request, struct answer *answer, GError **error) {
    g_autoptr(answer) sched = answer_new();
    doc_set_string(request, "by", "process");
    int r = query_sched(request, sched, error);
    json_object_object_del(request, "by");
    for (size_t i = 0; r == 0 && i < doc_length(sched->rows); i++) {
        json_object *row = doc_at(sched->rows, i);
        if (!doc_get(row, "pid") || task_is_ringside(&(struct task_info){.comm = (char *)doc_string(row, "comm")}))
            continue;
        doc_set_string(request, "pid", json_object_get_string(doc_get(row, "pid")));
        json_object *subject = doc_add_map(answer->doc, "subject");
        doc_set_int(subject, "pid", doc_int(row, "pid"));
        doc_set_string(subject, "comm", doc_string(row, "comm"));
        answer_note(answer, "this is about the busiest process, %s[%" PRId64 "]; --pid names another",
                    doc_string(row, "comm") ?: "", doc_int(row, "pid"));
        break;
    }
    return r;
}

static int open_plan(json_object *request, struct answer *answer, struct query_plan **ret_plan, GError **error) {
    json_object_object_del(request, "all-tasks"); /* outsiders are read in any case */
    int r = plan_open(request, RING_BIT(RING_SCHED), answer, ret_plan, error);
    if (r != 0 || (*ret_plan)->filters_tasks)
        return r;
    g_clear_pointer(ret_plan, query_plan_free);
    return choose_subject(request, answer, error) ?: plan_open(request, RING_BIT(RING_SCHED), answer, ret_plan, error);
}

/* Adds a period and a row for each iteration in the window, or one for the whole window. */
static void add_spans(const struct query_plan *plan, struct time_accounting *accounting, json_object *rows) {
    json_object *iterations = plan->run ? doc_get(plan->run->doc, "iterations") : NULL;
    for (size_t i = 0; i < MAX(doc_length(iterations), 1); i++) {
        json_object *iteration = doc_at(iterations, i);
        int64_t start_ns =
            iteration ? MAX(doc_int(iteration, "start_ns") + plan_run_shift(plan), plan->start_ns) : plan->start_ns;
        int64_t end_ns =
            iteration ? MIN(doc_int(iteration, "end_ns") + plan_run_shift(plan), plan->end_ns) : plan->end_ns;
        if (plan_selected_ns(plan, start_ns, end_ns) <= 0)
            continue;
        bool has_own_processes = plan->run && iteration && !plan->selection.all_tasks;
        time_accounting_add_span(
            accounting, start_ns, end_ns,
            has_own_processes ? doc_int(iteration, "start_ns") - doc_int(plan->run->doc, "delay_ns") : INT64_MIN);
        json_object *row = doc_append_map(rows);
        doc_set(row, "iteration", iteration ? json_object_new_int64((int64_t)i + 1) : NULL);
        doc_set_int(row, "wall_ns", plan_selected_ns(plan, start_ns, end_ns));
        doc_set(row, "verdict", NULL);
    }
}

static void set_gate(const struct query_plan *plan, struct answer *answer) {
    const char *reason = doc_length(answer->rows) ? NULL : "nothing of the selection was recorded";
    for (size_t i = 0; i < doc_length(answer->rows); i++)
        reason = reason ?: doc_string(doc_at(answer->rows, i), "reason");
    if (plan->run && !doc_bool(plan->run->doc, "finished") && !plan->selection.iteration)
        reason = reason ?: "the run did not finish";
    bool is_failed = doc_is(answer->doc, "verdict", "disturbed");
    doc_set_bool(answer->doc, "gate_failed", is_failed);
    doc_set_string(answer->doc, "gate_reason", is_failed ? NULL : reason);
}

int query_explain(json_object *request, struct answer *answer, GError **error) {
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(time_accounting) accounting = time_accounting_new();
    double max_noise = VERDICT_MAX_NOISE;
    int r = request_percentage(request, "max-noise", &max_noise, error) ?: open_plan(request, answer, &plan, error);
    if (r != 0)
        return r;
    add_spans(plan, accounting, answer->rows);
    time_accounting_fill(accounting, plan);
    plan_finish(plan);
    for (unsigned i = 0; i < accounting->spans->len; i++) {
        const struct iteration_span *span = &g_array_index(accounting->spans, struct iteration_span, i);
        json_object *row = doc_at(answer->rows, i);
        json_object *iteration =
            plan->run ? doc_at(doc_get(plan->run->doc, "iterations"), (size_t)doc_int(row, "iteration") - 1) : NULL;
        /* A process is judged by its own life, however much history there is around it. */
        if (selection_names_tasks(&plan->selection) && span->first_ns < span->last_ns)
            doc_set_int(row, "wall_ns", plan_selected_ns(plan, span->first_ns, span->last_ns));
        if (iteration &&
            (span->start_ns > doc_int(iteration, "start_ns") + plan_run_shift(plan) ||
             span->end_ns < doc_int(iteration, "end_ns") + plan_run_shift(plan)) &&
            !plan->selection.phase)
            doc_set_bool(row, "cut", true);
        bool is_brief = answer->wants_few_threads || doc_bool(request, "brief");
        describe_causes(accounting, span, describe_threads(span, is_brief ? FEW_THREADS : UINT_MAX, row), row);
        describe_pauses(plan, accounting, span, row);
        describe_siblings(plan, span, row);
        note_leftovers(plan, span, row);
        json_object *counts = is_whole(plan, iteration, row) ? iteration : NULL;
        doc_set(row, "page_faults", json_object_get(plan_run_counted(counts, "page-faults")));
        doc_set(row, "major_faults", json_object_get(plan_run_counted(counts, "major-faults")));
        const char *lack = why_incomplete(plan, span, iteration, row);
        doc_set_bool(row, "complete", !lack);
        doc_set_string(row, "reason", why_blind(plan->run) ?: lack ?: why_in_doubt(span, row, max_noise));
    }
    if (plan->selection.cpus || plan->selection.shards)
        answer_note(answer, "verdicts are about the selected cores only");
    verdict_find_outliers(request, answer->rows);
    verdict_judge(answer, max_noise);
    if (doc_bool(request, "fail-if-disturbed"))
        set_gate(plan, answer);
    ANSWER_COLUMNS(answer, {"iteration", "ITERATION", COLUMN_ID}, {"wall_ns", "WALL", COLUMN_DURATION},
                   {"verdict", "VERDICT"}, {"noise_share", "NOISE", COLUMN_SHARE}, {"noise_ns"},
                   {"running_ns", "RUNNING", COLUMN_DURATION}, {"waiting_ns", "WAITING", COLUMN_DURATION},
                   {"blocked_ns", "BLOCKED", COLUMN_DURATION}, {"interrupted_ns", "INTERRUPTED", COLUMN_DURATION},
                   {"stolen_ns", "STOLEN", COLUMN_DURATION}, {"migrations", "MIGRATIONS", COLUMN_COUNT},
                   {"page_faults", "FAULTS", COLUMN_COUNT}, {"major_faults"}, {"sibling_busy_ns"}, {"reason"},
                   {"causes"});
    return 0;
}
