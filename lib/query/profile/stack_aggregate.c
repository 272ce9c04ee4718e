#include "query/profile/stack_aggregate.h"

#include "query/plan/plan_run.h"
#include "query/plan/sample_events.h"

#define SAMPLED_SHARE 0.8
#define SAMPLED_SLACK_NS 10e6

struct profile {
    struct namer *namer;
    tally_visitor *visit;
    void *context;
    int64_t weight_ns;
};

struct count {
    const struct actor *actor;
    const struct event_info *event;
    uint32_t stack, cell;
    int64_t time_ns; /* of its first sample, on the recording clock */
    int64_t samples, weight_ns, periods, truncated;
};

void profile_note_event(struct answer *answer, const struct event_info *event) {
    answer_add_sample_events(answer, event ? event->name : NULL);
}

/* `cache` has a place for each node, or is NULL. */
static unsigned name_stack(const struct cursor *cursor, struct namer *namer, uint32_t stack, int64_t time_ns,
                           const struct site **cache, GPtrArray *sites) {
    unsigned unnamed = 0;
    g_ptr_array_set_size(sites, 0);
    do {
        const struct stack_node *node = dictionary_node(&cursor->dictionary, stack);
        const struct site *site = node && cache ? cache[stack] : NULL;
        if (!site || time_ns < site->from_ns || time_ns >= site->until_ns)
            site = namer_site(namer, node ? node->frame : (struct frame){0}, time_ns);
        if (node && cache)
            cache[stack] = site;
        for (; site; site = site->outer) {
            g_ptr_array_add(sites, (void *)site);
            unnamed += !site->named;
        }
        stack = node ? node->parent : 0;
    } while (stack);
    return unnamed;
}

unsigned profile_name_stack(const struct cursor *cursor, struct namer *namer, const struct record *sample,
                            GPtrArray *sites) {
    return name_stack(cursor, namer, sample->sample.stack, sample->time_ns - cursor->piece->shift_ns, NULL, sites);
}

/* The names of JIT code depend on the time, so the samples of such stacks are not added up. */
static bool has_jit_frames(const struct dictionary *dictionary, uint32_t stack) {
    for (const struct stack_node *node; (node = dictionary_node(dictionary, stack)); stack = node->parent)
        if (node->frame.module->kind == MODULE_JIT)
            return true;
    return false;
}

/* Moves the stacks that end in the kernel to the back, to give its symbols time to load. */
static void put_kernel_last(struct namer *namer, const struct dictionary *dictionary, GArray *counts) {
    struct count *all = (void *)counts->data;
    for (unsigned i = counts->len, end = counts->len; i-- > 0;) {
        const struct stack_node *leaf = dictionary_node(dictionary, all[i].stack);
        if (!leaf || leaf->frame.module->kind != MODULE_KERNEL)
            continue;
        namer_expect_kernel(namer, leaf->frame.module);
        struct count moved = all[i];
        all[i] = all[--end];
        all[end] = moved;
    }
}

/* An import has perf's spelling, as in cycles:P or cpu_core/cycles/. */
static bool is_of_cycles(const struct event_info *event) {
    const char *name = event ? event->name ?: "" : "", *last = strchr(name, '/') ? strchr(name, '/') + 1 : name;
    return g_str_has_prefix(last, "cycles") || g_str_has_prefix(last, "cpu-cycles");
}

static void hand_over(struct profile *profile, const struct cursor *cursor, GArray *counts) {
    struct answer *answer = cursor->scope->answer;
    g_autoptr(GPtrArray) sites = g_ptr_array_new();
    g_autofree const struct site **cache = g_new0(const struct site *, dictionary_node_limit(&cursor->dictionary));
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&cursor->scope->mutex);
    put_kernel_last(profile->namer, &cursor->dictionary, counts);
    int64_t truncated = 0, unresolved = 0;
    for (unsigned i = 0; i < counts->len; i++) {
        const struct count *count = &g_array_index(counts, struct count, i);
        if (i == 0 || count->event != count[-1].event)
            profile_note_event(answer, count->event);
        unresolved += count->samples * name_stack(cursor, profile->namer, count->stack, count->time_ns, cache, sites);
        truncated += count->truncated;
        profile->weight_ns += count->weight_ns;
        profile->visit(profile->context,
                       &(struct stack_tally){count->actor, cursor->cpu, count->samples, count->weight_ns,
                                             (const struct site *const *)sites->pdata, sites->len, count->time_ns,
                                             count->cell, is_of_cycles(count->event) ? count->periods : 0});
    }
    row_add(answer->quality, "truncated_stacks", truncated);
    row_add(answer->quality, "unresolved_frames", unresolved);
}

static void read_shard(struct scope *scope, struct shard *shard, void *context) {
    g_autoptr(cursor) cursor = cursor_new(scope, shard, RING_SAMPLES);
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(struct count));
    struct keymap numbers = {0};
    const struct record *record = &cursor->record;
    const struct cells *cells = &scope->selection.cells;
    for (enum cursor_step step; (step = cursor_next(cursor));) {
        if (step == CURSOR_SEGMENT_END) {
            hand_over(context, cursor, counts);
            g_array_set_size(counts, 0);
            keymap_clear(&numbers);
        }
        if (step != CURSOR_RECORD || record->type != RECORD_SAMPLE || record->sample.flags & SAMPLE_EVIDENCE_ONLY)
            continue;
        const struct actor *actor = cursor_selected_actor(cursor);
        if (!actor || !sample_events_admit(scope, record->sample.event))
            continue;
        uint32_t part = cells->cell_ns ? cells_at(cells, record->time_ns) : cursor->piece->range;
        uint32_t *number = keymap_at(&numbers, (uint64_t)actor->number << 32 | record->sample.stack,
                                     (record->sample.event ? record->sample.event->entry.id << 32 : 0) | part);
        unsigned index = *number;
        if (!index) {
            struct count first = {actor, record->sample.event, record->sample.stack, part,
                                  record->time_ns - cursor->piece->shift_ns};
            index = g_array_append_val(counts, first)->len;
            *number = has_jit_frames(&cursor->dictionary, first.stack) ? 0 : index;
        }
        struct count *count = &g_array_index(counts, struct count, index - 1);
        count->samples++;
        count->weight_ns += record->sample.weight_ns;
        count->periods += (int64_t)record->sample.period;
        count->truncated += !!(record->sample.flags & SAMPLE_TRUNCATED);
    }
}

/* Where each task has events of its own, it is first sampled when it has run for a whole period on one core. */
static void note_short_tasks(const struct scope *scope, int64_t sampled_ns) {
    const struct selection *selection = &scope->selection;
    if (!scope->run || scope->gaps->len || scope->lacks_cores ||
        !g_str_has_prefix(doc_string(scope->run->doc, "reach") ?: "", "own") || selection_names_tasks(selection) ||
        selection->cpus || selection->shards || selection->phase || selection->since_ns != INT64_MIN ||
        selection->until_ns != INT64_MAX)
        return;
    double user_ns = 0;
    for (size_t i = 0; i < doc_length(scope->iterations); i++)
        user_ns += json_object_get_double(run_scope_counted(doc_at(scope->iterations, i), "user-time"));
    if ((double)sampled_ns + SAMPLED_SLACK_NS < SAMPLED_SHARE * user_ns)
        answer_note(
            scope->answer,
            "samples cover only %.0f%% of the user time, so functions' times are too low: without root, tasks that run "
            "for less than a period are not sampled; raise --freq",
            100 * (double)sampled_ns / user_ns);
}

void profile_read(struct scope *scope, struct namer *namer, tally_visitor *visit, void *context) {
    doc_set_int(scope->answer->quality, "truncated_stacks", 0);
    doc_set_int(scope->answer->quality, "unresolved_frames", 0);
    struct profile profile = {namer, visit, context};
    scope_each_shard(scope, read_shard, &profile);
    sample_events_note(scope);
    note_short_tasks(scope, profile.weight_ns);
}

struct stack_tally profile_own_part(struct stack_tally tally) {
    for (unsigned i = 0; i < tally.depth; i++) {
        if (!tally.sites[i]->is_library && !g_str_has_suffix(tally.sites[i]->function, "@plt")) {
            tally.sites += i;
            tally.depth -= i;
            break;
        }
    }
    return tally;
}
