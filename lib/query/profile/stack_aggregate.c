#include "query/profile/stack_aggregate.h"

#include "base/u128_map.h"
#include "base/units.h"
#include "query/plan/plan_run.h"
#include "query/plan/sample_events.h"
#include "query/profile/rollup_reader.h"
#include <math.h>

#define SAMPLED_SHARE 0.8
#define SAMPLED_SLACK_NS 10e6

/* A note says so if the sampling of rare stacks in rollups may move a share by more than this. */
#define NOTED_ERROR 0.01

enum {
    NOTED_ONE_IN = 20
};

struct profile {
    struct symbolizer *symbolizer;
    stack_visitor *callback;
    void *context;
    int64_t weight_ns;
    int64_t interpreter_ns, python_ns;          /* of stacks that end in the interpreter, and in a Python function */
    const struct source_location *inlined_java; /* any such leaf, and the time of all */
    int64_t inlined_java_ns;
    double variance; /* at most this much comes from the sampling of stacks in rollups */
};

struct stack_count {
    const struct task_ref *ref;
    const struct event_info *event;
    uint32_t stack, bucket;
    int64_t time_ns; /* of its first sample, on the recording clock */
    int64_t samples, weight_ns, periods, truncated;
};

void answer_add_sample_event(struct answer *answer, const struct event_info *event) {
    answer_add_sample_events(answer, event ? event->name : NULL);
}

/* `cache` has a slot for each stack node, or is NULL. */
static unsigned symbolize_stack(const struct cursor *cursor, struct symbolizer *symbolizer, uint32_t stack,
                                int64_t time_ns, const struct source_location **cache, GPtrArray *locations) {
    unsigned unnamed = 0;
    g_ptr_array_set_size(locations, 0);
    do {
        const struct stack_node *node = dictionary_node(&cursor->dictionary, stack);
        const struct source_location *location = node && cache ? cache[stack] : NULL;
        if (!location || time_ns < location->from_ns || time_ns >= location->until_ns)
            location = symbolizer_location(symbolizer, node ? node->frame : (struct frame){0}, time_ns);
        if (node && cache)
            cache[stack] = location;
        for (; location; location = location->outer)
            g_ptr_array_add(locations, (void *)location);
        stack = node ? node->parent : 0;
    } while (stack);
    symbolizer_drop_interpreter(symbolizer, locations);
    for (unsigned i = 0; i < locations->len; i++)
        unnamed += !((const struct source_location *)locations->pdata[i])->named;
    return unnamed;
}

unsigned stack_symbolize(const struct cursor *cursor, struct symbolizer *symbolizer, const struct record *sample,
                         GPtrArray *locations) {
    return symbolize_stack(cursor, symbolizer, sample->sample.stack, sample->time_ns - cursor->segment_range->shift_ns,
                           NULL, locations);
}

/* The names of JIT code depend on the time, so the samples of such stacks are not added up. */
static bool has_jit_frames(const struct dictionary *dictionary, uint32_t stack) {
    for (const struct stack_node *node; (node = dictionary_node(dictionary, stack)); stack = node->parent)
        if (node->frame.module->kind == MODULE_JIT)
            return true;
    return false;
}

/* Moves the stacks that end in the kernel to the back, to give its symbols time to load. */
static void put_kernel_last(struct symbolizer *symbolizer, const struct dictionary *dictionary, GArray *counts) {
    struct stack_count *all = (void *)counts->data;
    for (unsigned i = counts->len, end = counts->len; i-- > 0;) {
        const struct stack_node *leaf = dictionary_node(dictionary, all[i].stack);
        if (!leaf || leaf->frame.module->kind != MODULE_KERNEL)
            continue;
        symbolizer_expect_kernel(symbolizer, leaf->frame.module);
        struct stack_count moved = all[i];
        all[i] = all[--end];
        all[end] = moved;
    }
}

/* An import has perf's spelling, as in cycles:P or cpu_core/cycles/. */
static bool is_of_cycles(const struct event_info *event) {
    const char *name = event ? event->name ?: "" : "", *last = strchr(name, '/') ? strchr(name, '/') + 1 : name;
    return g_str_has_prefix(last, "cycles") || g_str_has_prefix(last, "cpu-cycles");
}

static void flush_counts(struct profile *profile, const struct cursor *cursor, GArray *counts) {
    struct answer *answer = cursor->plan->answer;
    g_autoptr(GPtrArray) locations = g_ptr_array_new();
    g_autofree const struct source_location **cache =
        g_new0(const struct source_location *, dictionary_node_limit(&cursor->dictionary));
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&cursor->plan->mutex);
    put_kernel_last(profile->symbolizer, &cursor->dictionary, counts);
    int64_t truncated = 0, unresolved = 0;
    for (unsigned i = 0; i < counts->len; i++) {
        const struct stack_count *count = &g_array_index(counts, struct stack_count, i);
        if (i == 0 || count->event != count[-1].event)
            answer_add_sample_event(answer, count->event);
        unresolved += count->samples *
                      symbolize_stack(cursor, profile->symbolizer, count->stack, count->time_ns, cache, locations);
        truncated += count->truncated;
        profile->weight_ns += count->weight_ns;
        const struct source_location *leaf = locations->pdata[0];
        profile->interpreter_ns +=
            leaf->is_interpreter && g_str_has_prefix(leaf->function, "_PyEval_EvalFrame") ? count->weight_ns : 0;
        if (leaf->place && leaf->place->is_inlined && !profile->inlined_java)
            profile->inlined_java = leaf;
        profile->inlined_java_ns += leaf->place && leaf->place->is_inlined ? count->weight_ns : 0;
        profile->python_ns += leaf->place && leaf->place->kind == PLACE_PYTHON ? count->weight_ns : 0;
        profile->callback(profile->context,
                          &(struct stack_totals){count->ref, cursor->cpu, count->samples, count->weight_ns,
                                                 (const struct source_location *const *)locations->pdata,
                                                 locations->len, count->time_ns, count->bucket,
                                                 is_of_cycles(count->event) ? count->periods : 0, count->truncated});
    }
    row_add(answer->quality, "truncated_stacks", truncated);
    row_add(answer->quality, "unresolved_frames", unresolved);
}

static void read_shard(struct query_plan *plan, struct shard *shard, void *context) {
    g_autoptr(cursor) cursor = cursor_new(plan, shard, RING_SAMPLES);
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(struct stack_count));
    struct u128_map numbers = {0};
    const struct record *record = &cursor->record;
    const struct time_buckets *buckets = &plan->buckets;
    for (enum cursor_step step; (step = cursor_next(cursor));) {
        if (step == CURSOR_SEGMENT_END) {
            flush_counts(context, cursor, counts);
            g_array_set_size(counts, 0);
            u128_map_clear(&numbers);
        }
        if (step != CURSOR_RECORD || record->type != RECORD_SAMPLE || record->sample.flags & SAMPLE_EVIDENCE_ONLY)
            continue;
        const struct task_ref *ref = cursor_selected_ref(cursor);
        if (!ref || !sample_events_admit(plan, record->sample.event))
            continue;
        uint32_t bucket = buckets->bucket_ns ? time_buckets_at(buckets, record->time_ns) : cursor->segment_range->range;
        uint32_t *number = u128_map_at(&numbers, (uint64_t)ref->number << 32 | record->sample.stack,
                                       (record->sample.event ? record->sample.event->entry.id << 32 : 0) | bucket);
        unsigned index = *number;
        if (!index) {
            struct stack_count first = {ref, record->sample.event, record->sample.stack, bucket,
                                        record->time_ns - cursor->segment_range->shift_ns};
            index = g_array_append_val(counts, first)->len;
            *number = has_jit_frames(&cursor->dictionary, first.stack) ? 0 : index;
        }
        struct stack_count *count = &g_array_index(counts, struct stack_count, index - 1);
        count->samples++;
        count->weight_ns += record->sample.weight_ns;
        count->periods += (int64_t)record->sample.period;
        count->truncated += !!(record->sample.flags & SAMPLE_TRUNCATED);
    }
}

static void read_rollup(void *context, struct rollup_reader *reader) {
    struct profile *profile = context;
    const struct query_plan *plan = reader->plan;
    const struct rollup *rollup = reader->rollup;
    g_autoptr(GPtrArray) locations = g_ptr_array_new();
    int64_t truncated = 0, unresolved = 0, sampled_below_ns = rollup_totals(rollup).stack_weight_ns;
    FOR_EACH_ROLLUP_ROW (rollup_stack, stack, rollup) {
        const struct task_ref *ref = rollup_reader_selected_task(reader, stack->task);
        if (!ref)
            continue;
        rollup_reader_stack(reader, stack->node, locations);
        for (unsigned i = 0; i < locations->len; i++)
            unresolved += ((const struct source_location *)locations->pdata[i])->named ? 0 : stack->samples;
        truncated += stack->truncated;
        profile->weight_ns += stack->weight_ns;
        int64_t by_chance_ns = stack->weight_ns <= 2 * sampled_below_ns ? stack->weight_ns : 0;
        profile->variance += pow((double)by_chance_ns, 2) / 4;
        profile->callback(
            profile->context,
            &(struct stack_totals){ref, STACK_ANY_CPU, stack->samples, stack->weight_ns,
                                   (const struct source_location *const *)locations->pdata, locations->len,
                                   rollup->start_ns - (plan->run ? plan->run->wall_offset_ns : 0),
                                   plan->buckets.bucket_ns ? time_buckets_at(&plan->buckets, rollup->start_ns) : 0,
                                   stack->cycles, stack->truncated, by_chance_ns});
    }
    row_add(plan->answer->quality, "truncated_stacks", truncated);
    row_add(plan->answer->quality, "unresolved_frames", unresolved);
}

static void read_rollups(struct query_plan *plan, struct profile *profile) {
    bool is_by_iteration = plan->by_iteration || plan->selection.iteration || plan->buckets.bucket_ns;
    plan_each_rollup(plan,
                     (struct rollup_reading){RING_BIT(RING_SAMPLES), profile->symbolizer, is_by_iteration && plan->run,
                                             read_rollup, profile, .is_of_stacks = true});

    /* The whole profile of a rollup is calibrated, and a few tasks' part of it is not. */
    double error = 2 * sqrt(profile->variance) / (double)MAX(profile->weight_ns, 1);
    if (selection_names_tasks(&plan->selection) && error > NOTED_ERROR)
        answer_note(plan->answer,
                    "rollups keep only a sample of these tasks' stacks, so shares may be off by %.0f points",
                    100 * error);
}

/* With per-task events, a task is first sampled once it has run for a whole sampling period on one CPU. */
static void note_short_tasks(const struct query_plan *plan, int64_t sampled_ns) {
    const struct selection *selection = &plan->selection;
    if (!plan->run || plan->has_summary || plan->gaps->len || plan->lacks_cpus ||
        !g_str_has_prefix(doc_string(plan->run->doc, "reach") ?: "", "own") || selection_names_tasks(selection) ||
        selection->cpus || selection->shards || selection->phase || plan->is_measured_only ||
        selection->since_ns != INT64_MIN || selection->until_ns != INT64_MAX)
        return;
    double user_ns = 0;
    for (size_t i = 0; i < doc_length(plan->iterations); i++)
        user_ns += json_object_get_double(plan_run_counted(doc_at(plan->iterations, i), "user-time"));
    if ((double)sampled_ns + SAMPLED_SLACK_NS < SAMPLED_SHARE * user_ns)
        answer_note(
            plan->answer,
            "samples cover only %.0f%% of the user time, so functions' times are too low: without root, tasks that run "
            "for less than a period are not sampled; raise --freq",
            100 * (double)sampled_ns / user_ns);
}

void stack_aggregate(struct query_plan *plan, struct symbolizer *symbolizer, stack_visitor *callback, void *context) {
    doc_set_int(plan->answer->quality, "truncated_stacks", 0);
    doc_set_int(plan->answer->quality, "unresolved_frames", 0);
    struct profile profile = {symbolizer, callback, context};
    plan_each_shard(plan, read_shard, &profile);
    read_rollups(plan, &profile);
    sample_events_note(plan);
    if (profile.inlined_java_ns > profile.weight_ns / NOTED_ONE_IN)
        symbolizer_explain_line(symbolizer, profile.inlined_java);
    if (profile.interpreter_ns > MAX(profile.python_ns, profile.weight_ns / NOTED_ONE_IN))
        answer_note(plan->answer, "Python's functions are missing: they take CPython 3.11 to 3.13 on x86-64, a daemon "
                                  "with BPF, and a process that lasts");
    note_short_tasks(plan, profile.weight_ns);
}

struct stack_totals stack_totals_own_part(struct stack_totals totals) {
    for (unsigned i = 0; i < totals.depth; i++) {
        if (!totals.locations[i]->is_library && !g_str_has_suffix(totals.locations[i]->function, "@plt")) {
            totals.locations += i;
            totals.depth -= i;
            break;
        }
    }
    return totals;
}
