#include "history/rollup_builder.h"

#include <math.h>

#include "history/explain_rows.h"
#include "history/line_rows.h"
#include "query/counters/stat.h"
#include "query/plan/plan_open.h"
#include "query/plan/plan_run.h"
#include "query/profile/stack_aggregate.h"
#include "query/sched/explain.h"
#include "query/sched/sched.h"
#include "query/sched/waits.h"

/* The rings begin and end at slightly different moments. */
#define EDGE_SLACK_NS (1500 * NS_PER_MS)

/* The making of one rollup. */
struct build {
    struct rollup_builder *builder;
    struct request request;
    struct rollup *rollup;
    const struct query_plan *profile_plan;
    GPtrArray *iterations;   /* a rollup for each; or NULL */
    struct u128_map threads; /* those that have scheduler records, by pid and tid */
    bool has_sched_gaps;
    const struct rollup *previous;
};

int rollup_builder_new(const char *store, uint32_t run, struct rollup_builder **ret_builder, GError **error) {
    g_autoptr(rollup_builder) builder = g_new(struct rollup_builder, 1);
    *builder = (struct rollup_builder){
        run ? request_of_run(store, run) : request_of(store), {rollup_set_new(), run}, .name_notes = answer_new()};
    struct request *request = &builder->request;
    request->is_raw_only = request->is_for_rollup = request->waits.skips_chains = true;
    request->is_whole_store = !run;
    int r = store_open(store, &builder->store, error);
    r = r
            ?: symbolizer_new(request, SYMBOLIZE_OWN_LINES, builder->store, builder->name_notes, &request->symbolizer,
                              error);
    if (r == 0)
        *ret_builder = g_steal_pointer(&builder);
    return r;
}

void rollup_builder_free(struct rollup_builder *builder) {
    if (!builder)
        return;
    symbolizer_free(builder->request.symbolizer);
    rollup_set_free(builder->names.set);
    u128_map_clear(&builder->names.location_ids);
    store_free(builder->store);
    answer_free(builder->name_notes);
    g_free(builder);
}

void rollup_builder_reset(struct rollup_builder *builder) {
    rollup_set_free(builder->names.set);
    u128_map_clear(&builder->names.location_ids);
    builder->names = (struct rollup_names){rollup_set_new(), builder->names.run};
}

static int64_t whole_amount(double value) {
    return value > 0 ? llround(MIN(value, (double)FAR_NS)) : 0;
}

static void add_note(struct rollup *rollup, enum rollup_topic topic, const char *text) {
    if (text)
        ROLLUP_ADD(rollup, &(struct rollup_note){topic, rollup_intern(rollup->set, text)});
}

static void add_notes(struct rollup *rollup, enum rollup_topic topic, const struct answer *answer) {
    json_object *notes = doc_get(answer->quality, "notes");
    for (size_t i = 0; i < doc_length(notes); i++)
        add_note(rollup, topic, json_object_get_string(doc_at(notes, i)));
}

static void add_gap(struct rollup *rollup, struct gap gap, int64_t cpu) {
    int64_t start_ns = MAX(gap.start_ns, rollup->start_ns), end_ns = MIN(gap.end_ns, rollup->end_ns);
    struct rollup_gap row = {gap.ring,
                             cpu,
                             rollup_intern(rollup->set, gap.reason),
                             start_ns,
                             end_ns - start_ns,
                             (int64_t)MIN(gap.lost, INT64_MAX)};
    if (start_ns < end_ns || (start_ns == end_ns && gap.lost))
        ROLLUP_ADD(rollup, &row);
}

/* Outside a run, a plan's window shrinks to its data, and what is cut off is no gap of that plan. */
static void add_gaps(const struct query_plan *plan, enum ring_kind ring, struct rollup *rollup) {
    for (const struct gap *gap = (const void *)plan->gaps->data, *end = gap + plan->gaps->len; gap < end; gap++)
        if (gap->ring == ring)
            add_gap(rollup, *gap, gap->cpu);
    if (plan->run)
        return;
    bool has_data = plan->start_ns < plan->end_ns;
    int64_t start_ns = has_data ? plan->start_ns : rollup->end_ns, end_ns = has_data ? plan->end_ns : rollup->end_ns;
    if (start_ns - rollup->start_ns > EDGE_SLACK_NS)
        add_gap(rollup, (struct gap){rollup->start_ns, start_ns, "aged out", .ring = ring}, ROLLUP_ALL_CPUS);
    if (rollup->end_ns - end_ns > EDGE_SLACK_NS)
        add_gap(rollup, (struct gap){end_ns, rollup->end_ns, "not recorded", .ring = ring}, ROLLUP_ALL_CPUS);
}

/* The profile */

static void add_stack(void *context, const struct stack_totals *totals) {
    struct build *build = context;
    struct rollup_names *names = &build->builder->names;
    struct rollup_stack row = {rollup_names_task(names, totals->ref),
                               rollup_names_stack(names, totals->locations, totals->depth),
                               totals->samples,
                               MAX(totals->weight_ns, 0),
                               MAX(totals->cycles, 0),
                               totals->truncated};
    ROLLUP_ADD(build->rollup, &row);
    unsigned iteration = build->iterations ? plan_run_iteration_at(build->profile_plan, totals->time_ns) : 0;
    if (build->iterations && iteration < build->iterations->len)
        ROLLUP_ADD((struct rollup *)build->iterations->pdata[iteration], &row);
}

static void begin_run_rollups(struct build *build, const struct query_plan *plan) {
    struct rollup_set *set = build->builder->names.set;
    struct range all = plan_all_ranges(plan);
    int64_t offset_ns = plan->run->wall_offset_ns;
    build->rollup = rollup_new(set, all.from_ns + offset_ns, MAX(all.from_ns, all.to_ns) + offset_ns);
    build->iterations = doc_length(plan->iterations) > 1 ? g_ptr_array_new() : NULL;
    for (size_t i = 0; build->iterations && i < doc_length(plan->iterations); i++) {
        json_object *iteration = doc_at(plan->iterations, i);
        int64_t start_ns = CLAMP(doc_int(iteration, "start_ns"), all.from_ns, all.to_ns);
        int64_t end_ns = CLAMP(doc_int(iteration, "end_ns"), start_ns, all.to_ns);
        struct rollup *rollup = rollup_new(set, start_ns + offset_ns, end_ns + offset_ns);
        rollup->iteration = (int64_t)i + 1;
        g_ptr_array_add(build->iterations, rollup);
    }
}

static void describe_profile(const struct query_plan *plan, struct rollup *rollup) {
    add_gaps(plan, RING_SAMPLES, rollup);
    add_note(rollup, TOPIC_HOST, doc_string(plan->answer->window, "host"));
    add_note(rollup, TOPIC_SAMPLE_EVENT, doc_string(plan->answer->quality, "sample_event"));
}

static int add_profile(struct build *build, GError **error) {
    g_autoptr(answer) answer = answer_new();
    g_autoptr(query_plan) plan = NULL;
    struct request request = build->request;
    request.by_iteration = request.selection.run;
    int r = plan_open(&request, RING_BIT(RING_SAMPLES), answer, &plan, error);
    if (r != 0)
        return r;
    if (plan->run)
        begin_run_rollups(build, plan);
    build->profile_plan = plan;
    stack_aggregate(plan, request.symbolizer, add_stack, build);
    build->profile_plan = NULL;
    describe_profile(plan, build->rollup);
    for (unsigned i = 0; build->iterations && i < build->iterations->len; i++)
        describe_profile(plan, build->iterations->pdata[i]);
    add_notes(build->rollup, TOPIC_SAMPLES, answer);
    return 0;
}

/* Scheduling */

static void add_latencies(const struct sparse_histogram *sparse, struct rollup_latency row, struct rollup *rollup) {
    struct histogram histogram = {0};
    sparse_histogram_merge_into(sparse, &histogram);
    for (; row.span < HISTOGRAM_BUCKETS; row.span++)
        if ((row.count = (int64_t)histogram.buckets[row.span]))
            ROLLUP_ADD(rollup, &row);
}

static void add_sched_sums(const struct task_sched_stats *sum, int64_t task, int64_t cpu, struct rollup *rollup) {
    struct rollup_sched row = {task,
                               cpu,
                               sum->voluntary,
                               sum->involuntary,
                               sum->migrations,
                               MAX(sum->ns[ACTIVITY_RUNNING], 0),
                               MAX(sum->ns[ACTIVITY_WAITING], 0),
                               MAX(sum->ns[ACTIVITY_BLOCKED], 0),
                               MAX(sum->histograms.delay.max, 0),
                               MAX(sum->histograms.slice.max, 0)};
    ROLLUP_ADD(rollup, &row);
    add_latencies(&sum->histograms.delay, (struct rollup_latency){task, cpu, false}, rollup);
    add_latencies(&sum->histograms.slice, (struct rollup_latency){task, cpu, true}, rollup);
}

static void add_cpu_totals(const struct cpu_totals *totals, struct rollup *rollup) {
    int64_t known_ms = totals->frequency_hz > 0 ? MAX((totals->busy_ns + totals->idle_ns) / NS_PER_MS, 1) : 0;
    struct rollup_cpu row = {totals->cpu,
                             MAX(totals->busy_ns, 0),
                             MAX(totals->idle_ns, 0),
                             MAX(totals->throttled_ns, 0),
                             !totals->sees_interrupts,
                             known_ms,
                             whole_amount((double)known_ms * (double)totals->frequency_hz / 1000)};
    ROLLUP_ADD(rollup, &row);
    for (unsigned i = 0; i < totals->interrupts->len; i++) {
        const struct interrupt_time *time = &g_array_index(totals->interrupts, struct interrupt_time, i);
        ROLLUP_ADD(rollup, &(struct rollup_interrupt){totals->cpu, rollup_intern(rollup->set, time->kind),
                                                      rollup_intern(rollup->set, time->name), MAX(time->ns, 0),
                                                      time->is_estimated});
    }
}

static int add_sched(struct build *build, unsigned by, GError **error) {
    g_autoptr(answer) answer = answer_new();
    g_autoptr(sched_result) result = NULL;
    struct request request = build->request;
    request.by = by;
    int r = sched_analyze(&request, answer, &result, error);
    if (r != 0)
        return r;
    for (unsigned i = 0; i < result->rows->len; i++) {
        const struct sched_row *row = &g_array_index(result->rows, struct sched_row, i);
        const struct task_ref *ref = row->group.identity ? row->group.identity->latest : NULL;
        add_sched_sums(&row->sum, rollup_names_task(&build->builder->names, ref), row->group.cpu, build->rollup);
        if (ref)
            *u128_map_at(&build->threads, ref->info->pid, ref->info->tid) = 1;
        if (row->cpu)
            add_cpu_totals(row->cpu, build->rollup);
    }
    if (by != BY_CPU)
        return 0;
    unsigned gaps_before = table_length(&build->rollup->tables[TABLE_GAPS], TABLE_GAPS);
    add_gaps(result->plan, RING_SCHED, build->rollup);
    build->has_sched_gaps = table_length(&build->rollup->tables[TABLE_GAPS], TABLE_GAPS) > gaps_before;
    add_notes(build->rollup, TOPIC_SCHED, answer);
    ROLLUP_ADD(build->rollup, &(struct rollup_totals){doc_int(answer->quality, "unseen_switches"),
                                                      doc_int(answer->quality, "unseen_ns")});
    return 0;
}

static int add_counters(struct build *build, unsigned by, GError **error) {
    g_autoptr(answer) answer = answer_new();
    g_autoptr(stat_table) table = NULL;
    struct request request = build->request;
    request.by = by;
    int r = stat_analyze(&request, answer, &table, error);
    if (r != 0)
        return r;
    struct rollup_set *set = build->rollup->set;
    for (unsigned i = 0; i < table->rows->len; i++) {
        const struct stat_row *sums = &g_array_index(table->rows, struct stat_row, i);
        const struct counter_delta *sum = &sums->sum;
        struct rollup_counter row = {
            rollup_intern(set, sum->event),
            rollup_intern(set, sum->unsupported),
            rollup_names_task(&build->builder->names, sums->group.identity ? sums->group.identity->latest : NULL),
            sums->group.cpu,
            whole_amount(sum->value),
            whole_amount(sum->enabled_ns),
            whole_amount(sum->running_ns),
            whole_amount(sum->scaled_ns),
            whole_amount(sum->ns),
            whole_amount(sum->apportioned_ns)};
        ROLLUP_ADD(build->rollup, &row);
    }
    if (by == BY_CPU)
        add_gaps(table->plan, RING_SUMMARY, build->rollup);
    return 0;
}

/* Waits */

static struct rollup_sleeper sleeper_of(struct rollup_names *names, const struct wait_part *part) {
    const GPtrArray *stack = part->place ? part->place->stack : NULL;
    return (struct rollup_sleeper){rollup_names_task(names, part->ref), part->ref->info->tid,
                                   stack ? rollup_names_stack(names, (const void *)stack->pdata, stack->len) : 0,
                                   rollup_intern(names->set, part->place ? part->place->object : NULL)};
}

/* The threads that were blocked as the interval began, in the builder's set. */
static const struct rollup *earlier_sleepers(const struct build *build) {
    struct rollup *copy = rollup_new(build->rollup->set, 0, 0);
    const struct rollup *previous = build->previous;
    int64_t since_ns = 0;
    if (previous && previous->end_ns == build->rollup->start_ns && !build->has_sched_gaps) {
        auto_name_copier struct name_copier copier = name_copier_new(previous->set, copy->set);
        rollup_merge_table(copy, previous, TABLE_SLEEPERS, &copier);
        since_ns = rollup_totals(previous).sleepers_since_ns;
    }
    ROLLUP_ADD(build->rollup, &(struct rollup_totals){.sleepers_since_ns = since_ns ?: build->rollup->start_ns});
    return copy;
}

/* A thread that was blocked before recording began is first seen when it wakes. `woken` has those that were known. */
static void add_early_waits(const struct build *build, const GArray *waits, GHashTable *woken) {
    int64_t known_ns = rollup_totals(build->rollup).sleepers_since_ns;
    for (const struct early_wait *wait = (const void *)waits->data, *end = wait + waits->len; wait < end; wait++) {
        /* A later wait has been counted in its first minute. */
        int64_t since_ns = wait->left_ns <= known_ns + EDGE_SLACK_NS ? MAX(wait->left_ns, known_ns)
                                                                     : step_ceil(wait->left_ns, NS_PER_MINUTE);
        if (since_ns >= build->rollup->start_ns || g_hash_table_contains(woken, GUINT_TO_POINTER(wait->ref->info->tid)))
            continue;
        ROLLUP_ADD(build->rollup,
                   &(struct rollup_early_wait){rollup_names_task(&build->builder->names, wait->ref), 0, since_ns, 1});
        ROLLUP_ADD(build->rollup, &(struct rollup_early_wait){0, wait->cpu, since_ns, 1});
    }
}

/* A thread that sleeps through the interval has no record in it. */
static void add_unwoken(const struct build *build, const struct rollup_sleeper *sleeper) {
    int64_t ns = build->rollup->end_ns - build->rollup->start_ns;
    ROLLUP_ADD(build->rollup, sleeper);
    ROLLUP_ADD(build->rollup, &(struct rollup_sched){sleeper->task, .blocked_ns = ns});
    ROLLUP_ADD(build->rollup, &(struct rollup_wait){sleeper->task, sleeper->node, sleeper->object, WAKER_NONE, .ns = ns,
                                                    .sampled_ns = sleeper->node ? ns : 0});
}

static int add_waits(struct build *build, GError **error) {
    g_autoptr(answer) answer = answer_new();
    g_autoptr(waits_result) result = NULL;
    int r = waits_analyze(&build->request, answer, &result, error);
    if (r != 0)
        return r;
    struct rollup_names *names = &build->builder->names;
    g_autoptr(GHashTable) woken = g_hash_table_new(NULL, NULL), devices = g_hash_table_new(NULL, NULL);
    for (const struct wait_row *row = (const void *)result->rows->data, *end = row + result->rows->len; row < end;
         row++)
        g_hash_table_insert(devices, (void *)row->place, (char *)row->device);
    const struct rollup *earlier = names->run ? &(struct rollup){0} : earlier_sleepers(build);
    FOR_EACH_ROLLUP_ROW (rollup_sleeper, sleeper, earlier) {
        if (u128_map_get(&build->threads, (uint64_t)rollup_task(names->set, sleeper->task).pid, (uint64_t)sleeper->tid))
            g_hash_table_insert(woken, GUINT_TO_POINTER(sleeper->tid), sleeper);
        else
            add_unwoken(build, sleeper);
    }
    for (unsigned i = 0; i < result->parts->len; i++) {
        const struct wait_part *part = &g_array_index(result->parts, struct wait_part, i);
        struct rollup_sleeper place = sleeper_of(names, part);

        /* The stack of a wait that began in an earlier interval was sampled then. */
        const struct rollup_sleeper *began = g_hash_table_lookup(woken, GUINT_TO_POINTER(place.tid));
        bool is_continued = began && began->node && !place.node && part->count == 0;
        place = is_continued ? *began : place;
        struct rollup_wait row = {place.task,
                                  place.node,
                                  place.object,
                                  part->waker_kind,
                                  rollup_names_task(names, part->waker),
                                  whole_amount(part->count * ROLLUP_WAIT_UNIT),
                                  whole_amount(part->ns),
                                  place.node && !part->is_estimated ? whole_amount(part->ns) : 0,
                                  part->is_estimated,
                                  part->max_ns,
                                  rollup_intern(names->set, g_hash_table_lookup(devices, part->place))};
        ROLLUP_ADD(build->rollup, &row);
    }
    if (!names->run)
        add_early_waits(build, result->early_waits, woken);
    for (unsigned i = 0; !names->run && i < result->sleepers->len; i++) {
        struct rollup_sleeper sleeper = sleeper_of(names, &g_array_index(result->sleepers, struct wait_part, i));
        ROLLUP_ADD(build->rollup, &sleeper);
    }
    return 0;
}

static int add_lines(struct build *build, GError **error) {
    g_autoptr(answer) answer = answer_new();
    g_autoptr(contention_result) result = NULL;
    int r = contention_analyze(&build->request, answer, &result, error);
    if (r == 0)
        line_rows_add(result, &build->builder->names, build->rollup);
    return r;
}

static int add_all(struct build *build, GError **error) {
    int r = add_profile(build, error);
    r = r ?: add_sched(build, BY_CPU, error);
    r = r ?: add_sched(build, BY_THREAD, error);
    r = r ?: add_counters(build, BY_CPU, error);
    r = r ?: add_counters(build, build->builder->names.run ? BY_THREAD : BY_PROCESS, error);
    r = r ?: add_waits(build, error);
    r = r ?: add_lines(build, error);
    if (r == 0 && build->builder->names.run)
        add_notes(build->rollup, TOPIC_NAMES, build->builder->name_notes);
    u128_map_clear(&build->threads);
    g_clear_pointer(&build->iterations, g_ptr_array_unref);
    return r;
}

int rollup_builder_sum_interval(struct rollup_builder *builder, struct range interval, const struct rollup *previous,
                                struct rollup **ret_rollup, GError **error) {
    struct build build = {builder, builder->request, rollup_new(builder->names.set, interval.from_ns, interval.to_ns),
                          .previous = previous};
    build.request.selection.since_ns = interval.from_ns;
    build.request.selection.until_ns = interval.to_ns - 1;
    *ret_rollup = build.rollup;
    return add_all(&build, error);
}

int rollup_builder_sum_run(struct rollup_builder *builder, GError **error) {
    struct build build = {builder, builder->request};
    int r = add_all(&build, error);
    if (r != 0)
        return r;

    /* What depends on --max-noise is decided when the summary is read. A timed run of an idle host has no subject. */
    build.request.explain.max_noise = (struct optional_share){true, INFINITY};
    g_autoptr(answer) answer = answer_new();
    g_autoptr(explanation) explanation = NULL;
    if (explain_analyze(&build.request, answer, &explanation, NULL) == 0) {
        explain_rows_add(explanation, &builder->names, build.rollup);
        add_notes(build.rollup, TOPIC_EXPLAIN, answer);
    }
    return 0;
}
