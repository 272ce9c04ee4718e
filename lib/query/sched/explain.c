#include "query/sched/explain.h"

#include <math.h>

#include "base/order.h"
#include "query/plan/plan_open.h"
#include "query/plan/plan_run.h"
#include "query/sched/earlier_runs.h"
#include "query/sched/explain_summary.h"
#include "query/sched/neighbours.h"
#include "query/sched/noise_verdict.h"
#include "query/sched/sched.h"

/* If less than this share of getrusage's CPU time was seen, the run also used CPUs that were not recorded. */
#define SEEN_SHARE_MIN 0.7

static uint32_t shown_tid(const struct thread_times *times) {
    const struct task_info *task = times->ref->identities[IDENTITY_THREAD]->latest->info;
    return task->hidden ? 0 : task->tid;
}

static int compare_threads(const void *left, const void *right) {
    const struct thread_times *a = left, *b = right;
    return ORDER_OF(b->ns[TIME_RUNNING], a->ns[TIME_RUNNING]) ?: ORDER_OF(shown_tid(a), shown_tid(b));
}

static void sum_threads(struct explained_iteration *iteration) {
    GArray *threads = iteration->span->threads;
    for (struct thread_times *times = (void *)threads->data, *end = times + threads->len; times < end; times++) {
        /* Interrupt time is recorded in batches, which can exceed a short-lived thread's running time. */
        times->ns[TIME_INTERRUPTED] += MIN(times->ns[TIME_RUNNING], 0);
        times->ns[TIME_RUNNING] = MAX(times->ns[TIME_RUNNING], 0);
        thread_times_add(&iteration->total, times);
    }
    g_array_sort(threads, compare_threads);
    iteration->thread_count = threads->len;
}

static uint32_t shown_pid(const struct cause *cause) {
    return cause->holder && !cause->holder->info->hidden ? cause->holder->info->pid : 0;
}

static int compare_causes(const void *left, const void *right) {
    const struct cause *a = left, *b = right;
    int order = ORDER_OF(b->lost_ns, a->lost_ns) ?: ORDER_OF(a->cpu, b->cpu);
    order = order ?: strcmp(cause_kind_name(a->kind), cause_kind_name(b->kind));
    order = order ?: ORDER_OF(shown_pid(a), shown_pid(b));
    return order ?: g_strcmp0(a->name, b->name);
}

/* A single-threaded run is delayed by all the time lost to outside causes. In a parallel run the loss is divided by the
 * number of busy CPUs, but the delay is at least that of the CPU that lost most. */
static void sum_causes(struct explained_iteration *iteration) {
    GArray *causes = iteration->span->causes;
    g_autoptr(GHashTable) by_cpu = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    int64_t outside_ns = 0, inside_ns = 0, paused_ns = 0, worst_ns = 0;
    for (const struct cause *cause = (const void *)causes->data, *end = cause + causes->len; cause < end; cause++) {
        if (!cause_is_outside(cause->kind)) {
            inside_ns += cause->kind < CAUSE_GC ? cause->lost_ns : 0;
            paused_ns += cause->kind == CAUSE_GC || cause->kind == CAUSE_SAFEPOINT ? cause->lost_ns : 0;
            continue;
        }
        if (cause->kind == CAUSE_SHARED_CACHE) {
            outside_ns += cause->lost_ns;
            continue;
        }
        int64_t *cpu_ns = g_hash_table_lookup(by_cpu, GUINT_TO_POINTER(cause->cpu));
        if (!cpu_ns)
            g_hash_table_insert(by_cpu, GUINT_TO_POINTER(cause->cpu), cpu_ns = g_new0(int64_t, 1));
        *cpu_ns += cause->lost_ns;
        outside_ns += cause->lost_ns;
        worst_ns = MAX(worst_ns, *cpu_ns);
    }
    g_array_sort(causes, compare_causes);
    double wall_ns = (double)MAX(iteration->wall_ns, 1);
    double cpus = MAX((double)(iteration->total.ns[TIME_RUNNING] + outside_ns) / wall_ns, 1);
    iteration->noise_ns = MAX(llround((double)outside_ns / cpus), worst_ns);
    iteration->inside_ns = llround((double)inside_ns / cpus) + paused_ns;
    iteration->noise_share = (double)iteration->noise_ns / wall_ns;
}

static struct idset *siblings_of(const struct query_plan *plan, const struct shard *shard) {
    const GArray *ranges = shard->segment_ranges[RING_SCHED];
    if (!ranges->len)
        return NULL;
    const struct segment *segment = g_array_index(ranges, struct segment_range, 0).segment;
    g_autofree char *name = store_segment_name(shard->cpu, RING_SCHED, segment->generation);
    g_autoptr(json_object) header = NULL;
    struct idset *siblings = NULL;
    if (store_read_document(plan->store, name, &header, NULL) == 0)
        idset_parse(doc_string(header, "siblings"), &siblings, NULL);
    return siblings;
}

/* The time that other tasks ran on the SMT siblings of each iteration's CPUs, weighted by its use of each CPU. */
static void add_sibling_times(const struct query_plan *plan, GArray *iterations) {
    FOR_EACH_ITERATION (iteration, iterations)
        iteration->sibling_busy_ns = -1;
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++) {
        g_autoptr(idset) siblings = siblings_of(plan, shard);
        for (unsigned i = 0; siblings && i < siblings->count; i++) {
            if (siblings->ids[i] == shard->cpu)
                continue;
            FOR_EACH_ITERATION (iteration, iterations) {
                double own_ns = (double)iteration_span_cpu_times(iteration->span, shard->cpu).own_ns,
                       others_ns = (double)iteration_span_cpu_times(iteration->span, siblings->ids[i]).others_ns;
                iteration->sibling_busy_ns = MAX(iteration->sibling_busy_ns, 0) +
                                             llround(others_ns * own_ns / (double)MAX(iteration->wall_ns, 1));
            }
        }
    }
}

/* Whether all of the stored iteration's time and tasks are selected. */
static bool is_whole(const struct query_plan *plan, const struct explained_iteration *iteration, json_object *stored) {
    const struct selection *selection = &plan->selection;
    return !(plan->run && doc_get(plan->run->doc, "also")) && !selection_names_tasks(selection) && !selection->cpus &&
           !selection->shards && iteration->wall_ns == doc_int(stored, "end_ns") - doc_int(stored, "start_ns");
}

/* The longest time that any thread spent on CPUs that were not recorded. */
static int64_t unrecorded_ns(const struct query_plan *plan, const struct iteration_span *span) {
    int64_t most_ns = 0;
    for (unsigned i = 0; i < span->threads->len; i++) {
        const struct thread_times *times = &g_array_index(span->threads, struct thread_times, i);
        if (times->net_departures <= 0 && !times->came_from_unrecorded)
            continue;
        int64_t created_ns = times->ref->info->start_ns + plan_run_shift(plan);
        int64_t ns = plan_selected_ns(plan, MAX(created_ns, span->start_ns), times->exit_ns ?: span->end_ns);
        for (enum time_kind kind = 0; kind < TIME_KIND_COUNT; kind++)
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

/* Why this kind of recording cannot prove an iteration quiet; or NULL. */
static const char *why_mode_is_limited(const struct run *run) {
    const char *mode = run ? doc_string(run->doc, "reach") : NULL;
    if (run && doc_get(run->doc, "import"))
        return "an import has no wake-ups, and may lack other tasks";
    return !mode                           ? NULL
           : g_str_has_prefix(mode, "own") ? "other tasks could not be seen"
                                           : "wake-ups and interrupts could not be seen";
}

/* Why the records do not cover all of the iteration's threads; or NULL. */
static const char *why_incomplete(const struct query_plan *plan, const struct explained_iteration *iteration,
                                  json_object *stored) {
    const struct iteration_span *span = iteration->span;
    if (has_gap(plan, span))
        return "scheduler events are missing from it";
    if (!span->threads->len)
        return "no scheduler events of its tasks were recorded";
    int64_t seen_ns =
        iteration->total.ns[TIME_RUNNING] + iteration->total.ns[TIME_INTERRUPTED] + iteration->total.ns[TIME_STOLEN];
    bool used_unrecorded_cpus = !plan->selection.cpus && !plan->selection.shards &&
                                (double)unrecorded_ns(plan, span) > VERDICT_MAX_NOISE * (double)iteration->wall_ns;
    if (used_unrecorded_cpus || (is_whole(plan, iteration, stored) &&
                                 (double)(seen_ns + 5 * NS_PER_MS) <
                                     SEEN_SHARE_MIN * json_object_get_double(plan_run_counted(stored, "task-clock"))))
        return "it ran on CPUs that were not recorded";
    return NULL;
}

/* A wait during an unreported switch may have been caused by another process. */
static const char *why_uncertain(const struct explained_iteration *iteration, double max_noise) {
    const GArray *causes = iteration->span->causes;
    int64_t most_ns = 0;
    for (const struct cause *cause = (const void *)causes->data, *end = cause + causes->len; cause < end; cause++)
        most_ns = MAX(most_ns, cause->kind == CAUSE_UNSEEN ? cause->lost_ns : 0);
    return (double)most_ns > max_noise * (double)iteration->wall_ns && iteration->noise_share <= max_noise
               ? "it waited while the kernel did not report who had the CPU"
               : NULL;
}

static void note_leftovers(const struct query_plan *plan, struct explained_iteration *iteration) {
    const struct iteration_span *span = iteration->span;
    for (unsigned i = 0; i < span->threads->len; i++) {
        const struct thread_times *times = &g_array_index(span->threads, struct thread_times, i);
        const struct task_info *task = times->ref->info;
        if (!iteration_span_is_leftover(span, task) ||
            (double)times->ns[TIME_RUNNING] <= VERDICT_MAX_NOISE * (double)iteration->wall_ns)
            continue;
        iteration->has_leftovers = true;
        answer_note(plan->answer, "%s[%u] went on running from an earlier iteration or the warm-up",
                    task->process_comm ?: task->comm ?: "", task->pid);
    }
}

/* Without a task filter, every task is selected and none counts as noise. So this selects the busiest process. */
static int select_busiest_process(struct request request, struct explanation *explanation, struct answer *answer,
                                  GError **error) {
    g_autoptr(answer) unused = answer_new();
    g_autoptr(sched_result) sched = NULL;
    request.by = BY_PROCESS;
    request.is_raw_only = true;
    int r = sched_analyze(&request, unused, &sched, error);
    for (unsigned i = 0; r == 0 && i < sched->rows->len && !explanation->subject; i++) {
        const struct task_info *task = group_shown_task(g_array_index(sched->rows, struct sched_row, i).group);
        if (!task->pid || task_is_ringside(task))
            continue;
        idset_add(explanation->subject = idset_new(), task->pid);
        explanation->subject_comm = g_strdup(task->process_comm ?: task->comm);
        answer_note(answer, "this is about the busiest process, %s[%u]; --pid names another",
                    explanation->subject_comm ?: "", task->pid);
    }
    return r;
}

/* Narrows the request to the tasks that are explained. */
static int open_plan(struct request *request, struct explanation *explanation, struct answer *answer, GError **error) {
    request->selection.all_tasks = false; /* other tasks are read in any case */
    struct rollup_needs needs = {true, false,
                                 selection_names_tasks(&request->selection) ? "a selection of tasks" : NULL,
                                 .has_iterations = true};
    int r = plan_open_with_rollups(request, RING_BIT(RING_SCHED), needs, answer, &explanation->plan, error);
    if (r != 0 || explanation->plan->filters_tasks || explanation->plan->has_summary)
        return r;
    g_clear_pointer(&explanation->plan, query_plan_free);
    r = select_busiest_process(*request, explanation, answer, error);
    request->selection.pids = explanation->subject;
    return r ?: plan_open(request, RING_BIT(RING_SCHED), answer, &explanation->plan, error);
}

/* Adds a span for each iteration in the window, or one for the whole window. */
static void add_spans(struct explanation *explanation) {
    const struct query_plan *plan = explanation->plan;
    json_object *iterations = plan->run ? doc_get(plan->run->doc, "iterations") : NULL;
    for (size_t i = 0; i < MAX(doc_length(iterations), 1); i++) {
        json_object *stored = doc_at(iterations, i);
        int64_t start_ns = plan->start_ns, end_ns = plan->end_ns, began_ns = INT64_MIN;
        if (stored) {
            start_ns = MAX(doc_int(stored, "start_ns") + plan_run_shift(plan), start_ns);
            end_ns = MIN(doc_int(stored, "end_ns") + plan_run_shift(plan), end_ns);
        }
        struct explained_iteration iteration = {stored ? (unsigned)i + 1 : 0, plan_selected_ns(plan, start_ns, end_ns)};
        if (iteration.wall_ns <= 0)
            continue;
        if (plan->run && stored && !plan->selection.all_tasks)
            began_ns = doc_int(stored, "start_ns") - doc_int(plan->run->doc, "delay_ns");
        time_accounting_add_span(explanation->accounting, start_ns, end_ns, began_ns);
        g_array_append_val(explanation->iterations, iteration);
    }
}

static int64_t stored_count(json_object *stored, const char *event) {
    json_object *value = plan_run_counted(stored, event);
    return value ? json_object_get_int64(value) : -1;
}

static void explain_iteration(const struct query_plan *plan, struct explained_iteration *iteration) {
    const struct iteration_span *span = iteration->span;
    json_object *stored =
        iteration->number ? doc_at(doc_get(plan->run->doc, "iterations"), iteration->number - 1) : NULL;
    /* A selected process is judged over its lifetime, not over the whole window. */
    if (selection_names_tasks(&plan->selection) && span->first_ns < span->last_ns)
        iteration->wall_ns = plan_selected_ns(plan, span->first_ns, span->last_ns);
    iteration->is_cut = stored && !plan->selection.phase &&
                        (span->start_ns > doc_int(stored, "start_ns") + plan_run_shift(plan) ||
                         span->end_ns < doc_int(stored, "end_ns") + plan_run_shift(plan));
    note_leftovers(plan, iteration);
    sum_threads(iteration);
    json_object *counts = is_whole(plan, iteration, stored) ? stored : NULL;
    iteration->page_faults = stored_count(counts, "page-faults");
    iteration->major_faults = stored_count(counts, "major-faults");
    iteration->instructions = stored_count(counts, "instructions");
    const char *incomplete = why_incomplete(plan, iteration, stored);
    iteration->is_complete = !incomplete;
    iteration->reason = why_mode_is_limited(plan->run) ?: incomplete;
}

GPtrArray *explain_earlier_runs(const struct request *request, const struct query_plan *plan) {
    GPtrArray *found = g_ptr_array_new_with_free_func((GDestroyNotify)explanation_free);
    g_autoptr(GArray) ids = earlier_runs_find(request, plan);
    for (unsigned i = 0; i < ids->len; i++) {
        struct request earlier = earlier_run_request(request, g_array_index(ids, uint32_t, i));
        g_autoptr(answer) unused = answer_new();
        g_autoptr(explanation) explanation = NULL;
        if (explain_analyze(&earlier, unused, &explanation, NULL) != 0 || !explanation->iterations->len)
            continue;
        explanation->plan->answer = NULL;
        g_ptr_array_add(found, g_steal_pointer(&explanation));
    }
    return found;
}

/* One iteration is judged as it is among the others. */
static void take_neighbour_from_run(struct request request, struct explained_iteration *iteration) {
    g_autoptr(answer) unused = answer_new();
    g_autoptr(explanation) run = NULL;
    request.selection.iteration = 0;
    if (explain_analyze(&request, unused, &run, NULL) != 0)
        return;
    FOR_EACH_ITERATION (same, run->iterations) {
        for (unsigned i = 0; same->number == iteration->number && i < same->span->causes->len; i++) {
            struct cause cause = g_array_index(same->span->causes, struct cause, i);
            if (cause.kind != CAUSE_SHARED_CACHE)
                continue;
            cause.holder = iteration->neighbour;
            g_array_append_val(iteration->span->causes, cause);
            iteration->is_neighbour_confirmed = same->is_neighbour_confirmed;
        }
    }
}

static void add_neighbours(const struct request *request, struct explanation *explanation) {
    bool is_throughout = neighbours_find(explanation);
    if (is_throughout && request->selection.iteration) {
        take_neighbour_from_run(*request, (void *)explanation->iterations->data);
        return;
    }
    g_autoptr(GPtrArray) earlier = is_throughout ? explain_earlier_runs(request, explanation->plan) : NULL;
    neighbours_test(explanation, earlier);
}

int explain_analyze(const struct request *request, struct answer *answer, struct explanation **ret_explanation,
                    GError **error) {
    g_autoptr(explanation) explanation = g_new(struct explanation, 1);
    *explanation = (struct explanation){g_array_new(FALSE, FALSE, sizeof(struct explained_iteration)),
                                        .accounting = time_accounting_new()};
    struct request narrowed = *request;
    int r = open_plan(&narrowed, explanation, answer, error);
    if (r != 0)
        return r;
    struct query_plan *plan = explanation->plan;
    double max_noise = request->explain.max_noise.is_set ? request->explain.max_noise.value : VERDICT_MAX_NOISE;
    if (plan->has_summary) {
        explain_summary_read(explanation);
    } else {
        add_spans(explanation);
        time_accounting_fill(explanation->accounting, plan);
        g_autoptr(GArray) runtime_spans = runtime_spans_read(&narrowed);
        time_accounting_add_runtimes(explanation->accounting, plan, runtime_spans);
    }
    plan_finish(plan);
    const struct iteration_span *span = (const void *)explanation->accounting->spans->data;
    FOR_EACH_ITERATION (iteration, explanation->iterations) {
        iteration->span = span++;
        if (!plan->has_summary)
            explain_iteration(plan, iteration);
    }
    if (!plan->has_summary) {
        add_sibling_times(plan, explanation->iterations);
        add_neighbours(&narrowed, explanation);
    }
    FOR_EACH_ITERATION (iteration, explanation->iterations) {
        if (!plan->has_summary)
            sum_causes(iteration);
        iteration->reason = iteration->reason ?: why_uncertain(iteration, max_noise);
    }
    if (plan->selection.cpus || plan->selection.shards)
        answer_note(answer, "verdicts are about the selected CPUs only");
    verdict_find_outliers(explanation->iterations);
    verdict_judge(explanation, max_noise);
    const struct cause *cause =
        explanation->shared_noise ? iteration_span_outside_cause(explanation->shared_noise->span) : NULL;
    explanation->shared_noise = cause ? explanation->shared_noise : NULL;
    if (cause) {
        answer_note(answer, "every iteration lost about %.1f%% or more to outside causes (mostly: %s%s%s)",
                    100 * explanation->shared_noise->noise_share, cause_kind_name(cause->kind),
                    cause_holder_name(cause) ? " by " : "", cause_holder_name(cause) ?: "");
    }
    *ret_explanation = g_steal_pointer(&explanation);
    return 0;
}

void explanation_free(struct explanation *explanation) {
    if (!explanation)
        return;
    g_array_unref(explanation->iterations);
    time_accounting_free(explanation->accounting);
    query_plan_free(explanation->plan);
    idset_free(explanation->subject);
    g_free(explanation->subject_comm);
    g_free(explanation);
}
