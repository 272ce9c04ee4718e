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

static void describe_cause(const struct ledger *ledger, const struct cause *cause, json_object *row) {
    const struct task_info *task = cause->holder ? cause->holder->info : NULL;
    const struct actor *parent =
        task && task->ppid ? g_hash_table_lookup(ledger->parents, GUINT_TO_POINTER(task->ppid)) : NULL;
    doc_set_string(row, "kind", cause_names[cause->kind]);
    doc_set_string(row, "comm", task ? task->process_comm ?: task->comm : NULL);
    row_set_id(row, "pid", task, task ? task->pid : 0);
    row_set_id(row, "parent_pid", task, task ? task->ppid : 0);
    doc_set_string(row, "parent_comm", parent ? parent->info->process_comm ?: parent->info->comm : NULL);
    doc_set_string(row, "name", cause->name);
    doc_set_int(row, "cpu", cause->cpu);
    doc_set_bool(row, "outside", cause->kind < CAUSE_OUTSIDE_COUNT);
}

static uint32_t shown_tid(const struct thread_parts *parts) {
    const struct task_info *task = parts->actor->identities[IDENTITY_THREAD]->latest->info;
    return task->hidden ? 0 : task->tid;
}

static int compare_threads(const void *left, const void *right) {
    const struct thread_parts *a = left, *b = right;
    return (a->ns[PART_RUNNING] < b->ns[PART_RUNNING]) - (a->ns[PART_RUNNING] > b->ns[PART_RUNNING])
               ?: (shown_tid(a) > shown_tid(b)) - (shown_tid(a) < shown_tid(b));
}

/* Returns the time that the threads ran for. */
static int64_t describe_threads(const struct period *period, unsigned most, json_object *row) {
    static const char *const keys[PART_COUNT] = {"running_ns", "waiting_ns", "blocked_ns", "interrupted_ns",
                                                 "stolen_ns"};
    g_autoptr(GArray) all = g_array_copy(period->threads);
    struct thread_parts sum = {0};
    for (struct thread_parts *parts = (void *)all->data, *end = parts + all->len; parts < end; parts++) {
        /* Interrupts are charged a quantum at a time, which can be more than a brief thread ran for. */
        parts->ns[PART_INTERRUPTED] += MIN(parts->ns[PART_RUNNING], 0);
        parts->ns[PART_RUNNING] = MAX(parts->ns[PART_RUNNING], 0);
        for (enum part part = 0; part < PART_COUNT; part++)
            sum.ns[part] += parts->ns[part];
        sum.migrations += parts->migrations;
    }
    g_array_sort(all, compare_threads);
    json_object *threads = doc_add_list(row, "threads");
    for (unsigned i = 0; i < MIN(all->len, most); i++) {
        const struct thread_parts *parts = &g_array_index(all, struct thread_parts, i);
        json_object *thread = doc_append_map(threads);
        row_set_task(thread, parts->actor->identities[IDENTITY_THREAD]->latest->info);
        for (enum part part = 0; part < PART_COUNT; part++)
            doc_set_int(thread, keys[part], parts->ns[part]);
    }
    if (all->len > most)
        doc_set_int(row, "more_threads", all->len - most);
    for (enum part part = 0; part < PART_COUNT; part++)
        doc_set_int(row, keys[part], sum.ns[part]);
    doc_set_int(row, "migrations", sum.migrations);
    return sum.ns[PART_RUNNING];
}

/* Outside causes cost a run of one thread all their time. With several at work, that is spread among them, but the
 * run still waits for the core that lost most. */
static void describe_causes(const struct ledger *ledger, const struct period *period, int64_t running_ns,
                            json_object *row) {
    json_object *causes = doc_add_list(row, "causes");
    g_autoptr(json_object) by_cpu = json_object_new_object();
    int64_t outside_ns = 0, inside_ns = 0, worst_ns = 0, wall_ns = doc_int(row, "wall_ns");
    for (unsigned i = 0; i < period->causes->len; i++) {
        const struct cause *cause = &g_array_index(period->causes, struct cause, i);
        json_object *entry = doc_append_map(causes);
        describe_cause(ledger, cause, entry);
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

static void describe_pauses(const struct scope *scope, const struct ledger *ledger, const struct period *period,
                            json_object *row) {
    json_object *pauses = doc_add_list(row, "pauses");
    for (const struct pause *pause = period->pauses; pause < period->pauses + PAUSES_KEPT && pause->actor; pause++) {
        json_object *entry = doc_append_map(pauses);
        doc_set_int(entry, "time_ns", pause->start_ns - scope->start_ns);
        doc_set_int(entry, "duration_ns", pause->duration_ns);
        row_set_task(entry, pause->actor->info);
        describe_cause(ledger, &pause->cause, doc_add_map(entry, "cause"));
    }
}

static struct idset *siblings_of(const struct scope *scope, const struct shard *shard) {
    const GArray *pieces = shard->pieces[RING_SCHED];
    g_autofree char *name = pieces->len ? store_segment_name(shard->cpu, RING_SCHED,
                                                             g_array_index(pieces, struct piece, 0).segment->generation)
                                        : NULL;
    g_autoptr(json_object) header = NULL;
    struct idset *siblings = NULL;
    if (name && store_read_document(scope->store, name, &header, NULL) == 0)
        idset_parse(doc_string(header, "siblings"), &siblings, NULL);
    return siblings;
}

/* The time that outsiders ran on the SMT siblings of the cores in use, weighted by that use. */
static void describe_siblings(const struct scope *scope, const struct period *period, json_object *row) {
    double busy_ns = 0;
    bool has_siblings = false;
    for (const struct shard *shard = scope->shards; shard < scope->shards + scope->shard_count; shard++) {
        g_autoptr(idset) siblings = siblings_of(scope, shard);
        double use = (double)period_core_use(period, shard->cpu).own_ns / (double)MAX(doc_int(row, "wall_ns"), 1);
        for (unsigned i = 0; siblings && i < siblings->count; i++) {
            has_siblings |= siblings->ids[i] != shard->cpu;
            busy_ns +=
                siblings->ids[i] == shard->cpu ? 0 : use * (double)period_core_use(period, siblings->ids[i]).others_ns;
        }
    }
    doc_set(row, "sibling_busy_ns", has_siblings ? json_object_new_int64(llround(busy_ns)) : NULL);
}

/* Whether a row is of all of an iteration's time and tasks. */
static bool is_whole(const struct scope *scope, json_object *iteration, json_object *row) {
    const struct selection *selection = &scope->selection;
    return !selection_names_tasks(selection) && !selection->cpus && !selection->shards &&
           doc_int(row, "wall_ns") == doc_int(iteration, "end_ns") - doc_int(iteration, "start_ns");
}

/* The longest that any thread spent on cores without records. */
static int64_t strayed_ns(const struct scope *scope, const struct period *period) {
    int64_t most_ns = 0;
    for (unsigned i = 0; i < period->threads->len; i++) {
        const struct thread_parts *parts = &g_array_index(period->threads, struct thread_parts, i);
        if (parts->unmet_departures <= 0 && !parts->came_from_unrecorded)
            continue;
        int64_t born_ns = parts->actor->info->start_ns + scope_run_shift(scope);
        int64_t ns = scope_selected_ns(scope, MAX(born_ns, period->start_ns), parts->exit_ns ?: period->end_ns);
        for (enum part part = 0; part < PART_COUNT; part++)
            ns -= parts->ns[part];
        most_ns = MAX(most_ns, ns);
    }
    return most_ns;
}

static bool has_gap(const struct scope *scope, const struct period *period) {
    for (unsigned i = 0; i < scope->gaps->len; i++) {
        const struct gap *gap = &g_array_index(scope->gaps, struct gap, i);
        if (gap->start_ns < period->end_ns && gap->end_ns > period->start_ns && !gap_is_throttle(gap))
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
static const char *why_incomplete(const struct scope *scope, const struct period *period, json_object *iteration,
                                  json_object *row) {
    if (has_gap(scope, period))
        return "scheduler events are missing from it";
    if (!period->threads->len)
        return "no scheduler events of its tasks were recorded";
    int64_t seen_ns = doc_int(row, "running_ns") + doc_int(row, "interrupted_ns") + doc_int(row, "stolen_ns");
    bool has_strayed = !scope->selection.cpus && !scope->selection.shards &&
                       (double)strayed_ns(scope, period) > VERDICT_MAX_NOISE * (double)doc_int(row, "wall_ns");
    if (has_strayed || (is_whole(scope, iteration, row) &&
                        (double)(seen_ns + 5 * NS_PER_MS) <
                            SEEN_SHARE * json_object_get_double(run_scope_counted(iteration, "task-clock"))))
        return "it ran on cores that were not recorded";
    return NULL;
}

/* Where the kernel did not report who had the core, that may have been an outsider. */
static const char *why_in_doubt(const struct period *period, json_object *row, double max_noise) {
    int64_t most_ns = 0;
    for (unsigned i = 0; i < period->causes->len; i++) {
        const struct cause *cause = &g_array_index(period->causes, struct cause, i);
        most_ns = MAX(most_ns, cause->kind == CAUSE_UNSEEN ? cause->lost_ns : 0);
    }
    return (double)most_ns > max_noise * (double)doc_int(row, "wall_ns") && doc_double(row, "noise_share") <= max_noise
               ? "it waited while the kernel did not report who had the core"
               : NULL;
}

static void note_leftovers(const struct scope *scope, const struct period *period, json_object *row) {
    for (unsigned i = 0; i < period->threads->len; i++) {
        const struct thread_parts *parts = &g_array_index(period->threads, struct thread_parts, i);
        const struct task_info *task = parts->actor->info;
        if (!period_is_leftover(period, task) ||
            (double)parts->ns[PART_RUNNING] <= VERDICT_MAX_NOISE * (double)doc_int(row, "wall_ns"))
            continue;
        doc_set_bool(row, "has_leftovers", true);
        answer_note(scope->answer, "%s[%u] went on running from an earlier iteration or the warm-up",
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

static int open_scope(json_object *request, struct answer *answer, struct scope **ret_scope, GError **error) {
    json_object_object_del(request, "all-tasks"); /* outsiders are read in any case */
    int r = scope_open(request, RING_BIT(RING_SCHED), answer, ret_scope, error);
    if (r != 0 || (*ret_scope)->filters_tasks)
        return r;
    g_clear_pointer(ret_scope, scope_free);
    return choose_subject(request, answer, error)
               ?: scope_open(request, RING_BIT(RING_SCHED), answer, ret_scope, error);
}

/* Adds a period and a row for each iteration in the window, or one for the whole window. */
static void add_periods(const struct scope *scope, struct ledger *ledger, json_object *rows) {
    json_object *iterations = scope->run ? doc_get(scope->run->doc, "iterations") : NULL;
    for (size_t i = 0; i < MAX(doc_length(iterations), 1); i++) {
        json_object *iteration = doc_at(iterations, i);
        int64_t start_ns =
            iteration ? MAX(doc_int(iteration, "start_ns") + scope_run_shift(scope), scope->start_ns) : scope->start_ns;
        int64_t end_ns =
            iteration ? MIN(doc_int(iteration, "end_ns") + scope_run_shift(scope), scope->end_ns) : scope->end_ns;
        if (scope_selected_ns(scope, start_ns, end_ns) <= 0)
            continue;
        bool has_own_processes = scope->run && iteration && !scope->selection.all_tasks;
        ledger_add_period(ledger, start_ns, end_ns,
                          has_own_processes ? doc_int(iteration, "start_ns") - doc_int(scope->run->doc, "delay_ns")
                                            : INT64_MIN);
        json_object *row = doc_append_map(rows);
        doc_set(row, "iteration", iteration ? json_object_new_int64((int64_t)i + 1) : NULL);
        doc_set_int(row, "wall_ns", scope_selected_ns(scope, start_ns, end_ns));
        doc_set(row, "verdict", NULL);
    }
}

static void set_gate(const struct scope *scope, struct answer *answer) {
    const char *reason = doc_length(answer->rows) ? NULL : "nothing of the selection was recorded";
    for (size_t i = 0; i < doc_length(answer->rows); i++)
        reason = reason ?: doc_string(doc_at(answer->rows, i), "reason");
    if (scope->run && !doc_bool(scope->run->doc, "finished") && !scope->selection.iteration)
        reason = reason ?: "the run did not finish";
    bool is_failed = doc_is(answer->doc, "verdict", "disturbed");
    doc_set_bool(answer->doc, "gate_failed", is_failed);
    doc_set_string(answer->doc, "gate_reason", is_failed ? NULL : reason);
}

int query_explain(json_object *request, struct answer *answer, GError **error) {
    g_autoptr(scope) scope = NULL;
    g_autoptr(ledger) ledger = ledger_new();
    double max_noise = VERDICT_MAX_NOISE;
    int r = request_percentage(request, "max-noise", &max_noise, error) ?: open_scope(request, answer, &scope, error);
    if (r != 0)
        return r;
    add_periods(scope, ledger, answer->rows);
    ledger_fill(ledger, scope);
    scope_finish(scope);
    for (unsigned i = 0; i < ledger->periods->len; i++) {
        const struct period *period = &g_array_index(ledger->periods, struct period, i);
        json_object *row = doc_at(answer->rows, i);
        json_object *iteration =
            scope->run ? doc_at(doc_get(scope->run->doc, "iterations"), (size_t)doc_int(row, "iteration") - 1) : NULL;
        /* A process is judged by its own life, however much history there is around it. */
        if (selection_names_tasks(&scope->selection) && period->first_ns < period->last_ns)
            doc_set_int(row, "wall_ns", scope_selected_ns(scope, period->first_ns, period->last_ns));
        if (iteration &&
            (period->start_ns > doc_int(iteration, "start_ns") + scope_run_shift(scope) ||
             period->end_ns < doc_int(iteration, "end_ns") + scope_run_shift(scope)) &&
            !scope->selection.phase)
            doc_set_bool(row, "cut", true);
        bool is_brief = answer->wants_few_threads || doc_bool(request, "brief");
        describe_causes(ledger, period, describe_threads(period, is_brief ? FEW_THREADS : UINT_MAX, row), row);
        describe_pauses(scope, ledger, period, row);
        describe_siblings(scope, period, row);
        note_leftovers(scope, period, row);
        json_object *counts = is_whole(scope, iteration, row) ? iteration : NULL;
        doc_set(row, "page_faults", json_object_get(run_scope_counted(counts, "page-faults")));
        doc_set(row, "major_faults", json_object_get(run_scope_counted(counts, "major-faults")));
        const char *lack = why_incomplete(scope, period, iteration, row);
        doc_set_bool(row, "complete", !lack);
        doc_set_string(row, "reason", why_blind(scope->run) ?: lack ?: why_in_doubt(period, row, max_noise));
    }
    if (scope->selection.cpus || scope->selection.shards)
        answer_note(answer, "verdicts are about the selected cores only");
    verdict_find_outliers(request, answer->rows);
    verdict_judge(answer, max_noise);
    if (doc_bool(request, "fail-if-disturbed"))
        set_gate(scope, answer);
    ANSWER_COLUMNS(answer, {"iteration", "ITERATION", COLUMN_ID}, {"wall_ns", "WALL", COLUMN_DURATION},
                   {"verdict", "VERDICT"}, {"noise_share", "NOISE", COLUMN_SHARE}, {"noise_ns"},
                   {"running_ns", "RUNNING", COLUMN_DURATION}, {"waiting_ns", "WAITING", COLUMN_DURATION},
                   {"blocked_ns", "BLOCKED", COLUMN_DURATION}, {"interrupted_ns", "INTERRUPTED", COLUMN_DURATION},
                   {"stolen_ns", "STOLEN", COLUMN_DURATION}, {"migrations", "MIGRATIONS", COLUMN_COUNT},
                   {"page_faults", "FAULTS", COLUMN_COUNT}, {"major_faults"}, {"sibling_busy_ns"}, {"reason"},
                   {"causes"});
    return 0;
}
