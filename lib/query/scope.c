#include "query/scope.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "query/census.h"

/* Beyond any real time, and far enough from the limits of int64_t that sums of two do not overflow. */
#define FAR_NS (INT64_C(1) << 62)
#define SAME_GAP_NS NS_PER_MS
#define SAME_OFFSET_NS (100 * NS_PER_US)
#define WATCH_HIT_NS (6 * NS_PER_US)
enum {
    RUNS_LISTED = 10
};

/* A time with one offset between the clocks, as closely as that can be measured. */
struct epoch {
    struct boot_id boot;
    uint32_t boot_number;
    uint64_t generation;
    int64_t wall_offset_ns, start_ns, end_ns, shift_ns;
};

static bool same_boot(const struct boot_id *a, const struct boot_id *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

int run_find(const struct store *store, const char *wanted, struct run **ret_run, GError **error) {
    g_autoptr(GArray) ids = run_list(store);
    g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func(g_free);
    guint64 id = 0;
    if (g_ascii_string_to_unsigned(wanted, 10, 1, UINT32_MAX, &id, NULL) && run_read(store, (uint32_t)id, ret_run) == 0)
        return 0;
    bool last = g_str_equal(wanted, "last");
    for (unsigned i = ids->len; i-- > 0;) {
        g_autoptr(run) run = NULL;
        if (run_read(store, g_array_index(ids, uint32_t, i), &run) < 0)
            continue;
        const char *name = doc_string(run->doc, "name") ?: "";
        if (last ? doc_int(run->doc, "uid") == geteuid() : g_str_equal(name, wanted)) {
            *ret_run = g_steal_pointer(&run);
            return 0;
        }
        g_ptr_array_add(others, g_strdup_printf("%u (%s)", run->id, name));
    }
    g_autofree char *list = text_join_some(others, RUNS_LISTED);
    if (last && others->len)
        return error_set(error, ESRCH, "no run in %s is this user's; name one of: %s", store->path, list);
    return error_set(error, ESRCH, "there is no run '%s' in %s; it has: %s", wanted, store->path, list);
}

/* A store that has never recorded is there for its imports, and a bundle for its one run. */
static void default_to_import(struct scope *scope) {
    g_autoptr(idset) shards = store_list_shards(scope->store);
    if (shards->count && !scope->store->bundle)
        return;
    g_autoptr(GArray) ids = run_list(scope->store);
    for (unsigned i = ids->len; i-- > 0 && !scope->run;) {
        g_autoptr(run) run = NULL;
        if (run_read(scope->store, g_array_index(ids, uint32_t, i), &run) == 0 && doc_get(run->doc, "import"))
            scope->run = g_steal_pointer(&run);
    }
    if (scope->run && !scope->store->bundle)
        answer_note(scope->answer, "this is the newest import, run %u (%s); --run selects another", scope->run->id,
                    doc_string(scope->run->doc, "name") ?: "");
}

/* From here on, the scope's store is the one that holds the run's data. */
static int enter_import(struct scope *scope, GError **error) {
    json_object *import = doc_get(scope->run->doc, "import");
    if (import)
        doc_set_string(scope->answer->window, "host", doc_string(import, "host") ?: "unknown");
    if (!doc_bool(scope->run->doc, "bundle"))
        return 0;
    g_autoptr(store) outer = g_steal_pointer(&scope->store);
    return store_open_bundle(outer, scope->run->id, &scope->store, error);
}

static int choose_shards(struct scope *scope, GError **error) {
    const struct idset *cpus = scope->selection.cpus, *positions = scope->selection.shards;
    g_autoptr(idset) present = store_list_shards(scope->store);
    g_autofree char *list = idset_format(present);
    for (unsigned i = 0; cpus && i < cpus->count; i++)
        if (!idset_contains(present, cpus->ids[i]))
            return error_set(error, ESRCH, "CPU %u is not in the data; it has CPUs: %s", cpus->ids[i], list);
    if (positions && positions->ids[positions->count - 1] >= present->count)
        return error_set(error, ESRCH, "there is no shard %u; the store has %u, counted from 0, for CPUs: %s",
                         positions->ids[positions->count - 1], present->count, list);
    scope->shards = g_new0(struct shard, scope->shard_count = present->count);
    bool any = false;
    for (unsigned i = 0; i < present->count; i++) {
        struct shard *shard = &scope->shards[i];
        shard->cpu = present->ids[i];
        shard->selected = (!cpus || idset_contains(cpus, shard->cpu)) && (!positions || idset_contains(positions, i));
        any |= shard->selected;
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
            shard->pieces[ring] = g_array_new(FALSE, FALSE, sizeof(struct piece));
    }
    if (cpus && !any)
        answer_note(scope->answer, "--cpu and --only-shards have no shard in common");
    return 0;
}

static const struct epoch *find_epoch(const GArray *epochs, const struct segment *segment) {
    unsigned at = epochs->len - 1;
    while (g_array_index(epochs, struct epoch, at).generation > segment->generation)
        at--;
    return &g_array_index(epochs, struct epoch, at);
}

/* Segments come in the order of their generations. */
static void add_to_epochs(GArray *epochs, const struct segment *segment) {
    struct epoch *epoch = epochs->len ? &g_array_index(epochs, struct epoch, epochs->len - 1) : NULL;
    if (!epoch || !same_boot(&epoch->boot, &segment->boot) ||
        ABS(epoch->wall_offset_ns / 2 - segment->wall_offset_ns / 2) > SAME_OFFSET_NS / 2) {
        struct epoch first = {segment->boot,  0, segment->generation, segment->wall_offset_ns, segment->start_ns,
                              segment->end_ns};
        g_array_append_val(epochs, first);
        return;
    }
    epoch->start_ns = MIN(epoch->start_ns, segment->start_ns);
    epoch->end_ns = MAX(epoch->end_ns, segment->end_ns);
}

static int compare_generations(const void *left, const void *right) {
    const struct segment *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->generation > b->generation) - (a->generation < b->generation);
}

/* What was asked for, on the clock of an epoch. It is empty if *ret_from_ns ends up above *ret_to_ns. */
static void wanted_range(const struct scope *scope, const struct epoch *epoch, int64_t *ret_from_ns,
                         int64_t *ret_to_ns) {
    const struct run *run = scope->run;
    int64_t from_ns = CLAMP(scope->selection.since_ns, 0, FAR_NS) - epoch->wall_offset_ns;
    int64_t to_ns = CLAMP(scope->selection.until_ns, 0, FAR_NS) - epoch->wall_offset_ns;
    if (run) {
        from_ns = same_boot(&run->boot, &epoch->boot) ? MAX(from_ns, run->start_ns) : FAR_NS;
        to_ns = MIN(to_ns, run->end_ns ?: to_ns);
    }
    *ret_from_ns = from_ns;
    *ret_to_ns = to_ns;
}

/* Lists the segments, and lays the epochs that are wanted on the axis. */
static GArray *list_epochs(struct scope *scope, unsigned rings) {
    GArray *epochs = g_array_new(FALSE, FALSE, sizeof(struct epoch));
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (struct shard *shard = scope->shards; shard < scope->shards + scope->shard_count; shard++) {
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
            shard->segments[ring] = rings & RING_BIT(ring) && (shard->selected || census_is_needed(scope))
                                        ? segment_list(scope->store, shard->cpu, ring)
                                        : g_ptr_array_new();
            g_ptr_array_extend(all, shard->segments[ring], NULL, NULL);
        }
    }
    g_ptr_array_sort(all, compare_generations);
    for (unsigned i = 0; i < all->len; i++)
        add_to_epochs(epochs, all->pdata[i]);
    const struct epoch *previous = NULL;
    for (unsigned i = 0; i < epochs->len; i++) {
        struct epoch *epoch = &g_array_index(epochs, struct epoch, i);
        int64_t from_ns = 0, to_ns = 0;
        wanted_range(scope, epoch, &from_ns, &to_ns);
        epoch->shift_ns = epoch->wall_offset_ns;
        if (from_ns > epoch->end_ns || to_ns < epoch->start_ns)
            continue;
        if (previous) {
            epoch->boot_number = previous->boot_number + !same_boot(&previous->boot, &epoch->boot);
            epoch->shift_ns = MAX(epoch->shift_ns, previous->end_ns + previous->shift_ns - epoch->start_ns);
        }
        if (epoch->shift_ns - epoch->wall_offset_ns > NS_PER_S)
            answer_note(scope->answer, "the wall clock was set back in this window; time_ns keeps counting upwards");
        previous = epoch;
    }
    return epochs;
}

static void name_host(struct scope *scope, const struct segment *segment) {
    g_autofree char *name = store_segment_name(segment->cpu, segment->ring, segment->generation);
    g_autoptr(json_object) header = NULL;
    if (store_read_document(scope->store, name, &header, NULL) == 0)
        doc_set_string(scope->answer->window, "host", doc_string(header, "host"));
}

static void add_piece(struct scope *scope, struct shard *shard, struct segment *segment, const struct epoch *epoch,
                      bool sets_window) {
    int64_t from_ns = 0, to_ns = 0;
    wanted_range(scope, epoch, &from_ns, &to_ns);
    if (from_ns > to_ns || from_ns > segment->end_ns || to_ns < segment->start_ns)
        return;
    struct piece piece = {segment, epoch->boot_number, epoch->shift_ns, from_ns + epoch->shift_ns,
                          to_ns + epoch->shift_ns};
    g_array_append_val(shard->pieces[segment->ring], piece);
    if (!sets_window)
        return;
    if (!doc_get(scope->answer->window, "host"))
        name_host(scope, segment);
    /* A run's window is the whole run, so that what is missing of it shows as a gap. */
    scope->start_ns = MIN(scope->start_ns, (scope->run ? from_ns : MAX(from_ns, segment->start_ns)) + piece.shift_ns);
    bool has_end = scope->run && scope->run->end_ns;
    scope->end_ns = MAX(scope->end_ns, (has_end ? to_ns : MIN(to_ns, segment->end_ns)) + piece.shift_ns);
}

static void note_watching(struct answer *answer, json_object *iterations) {
    int64_t windows = 0, hits = 0, cpu_ns = 0;
    for (size_t i = 0; i < doc_length(iterations); i++) {
        json_object *cost = doc_get(doc_at(iterations, i), "watch");
        windows += (uint32_t)doc_int(cost, "windows");
        hits += (uint32_t)doc_int(cost, "hits");
        cpu_ns += CLAMP(doc_int(cost, "cpu_ns"), 0, FAR_NS >> 16);
        if (doc_string(cost, "failure"))
            answer_note(answer, "some watchpoints could not be set: %s", doc_string(cost, "failure"));
    }
    g_autofree char *traps = format_duration(hits * WATCH_HIT_NS), *own = format_duration(cpu_ns);
    if (cpu_ns)
        answer_note(answer,
                    "watchpoints slowed this run: %" PRId64 " hits in %" PRId64
                    " windows took an estimated %s from its threads, and setting them %s of CPU time",
                    hits, windows, traps, own);
}

static void repeat_notes(struct scope *scope, const char *key) {
    json_object *notes = doc_get(scope->run->doc, key);
    for (size_t i = 0; i < doc_length(notes); i++)
        answer_note(scope->answer, "%s", json_object_get_string(doc_at(notes, i)) ?: "");
}

static void note_run(struct scope *scope, unsigned rings) {
    const struct run *run = scope->run;
    doc_set_int(scope->answer->window, "run", run->id);
    doc_set_string(scope->answer->window, "run_name", doc_string(run->doc, "name"));
    repeat_notes(scope, "notes");
    if (rings & RING_BIT(RING_SCHED))
        repeat_notes(scope, "sched_notes");
    note_watching(scope->answer, doc_get(run->doc, "iterations"));
    if (!run->end_ns)
        answer_note(scope->answer, "the run has no end: it is in progress, or its daemon was killed");
    else if (!doc_bool(run->doc, "finished"))
        answer_note(scope->answer, "the run was cut short: its recorder or the daemon was stopped");
}

static void settle_window(struct scope *scope, const GArray *epochs) {
    const struct run *run = scope->run;
    const struct selection *selection = &scope->selection;
    if (scope->start_ns > scope->end_ns && run) {
        scope->start_ns = MAX(run->start_ns + run->wall_offset_ns, selection->since_ns);
        scope->end_ns = MIN(MAX(run->end_ns, run->start_ns) + run->wall_offset_ns, selection->until_ns);
    }
    g_autofree char *oldest = NULL;
    int64_t oldest_ns = INT64_MIN;
    if (epochs->len) {
        const struct epoch *first = &g_array_index(epochs, struct epoch, 0);
        oldest = clock_format_rfc3339(oldest_ns = first->start_ns + first->wall_offset_ns);
    }
    if (scope->start_ns > scope->end_ns) {
        if (run)
            answer_note(scope->answer, "the run lies outside --since and --until");
        else
            answer_note(scope->answer, "nothing was recorded in the selected time%s%s",
                        oldest ? "; history starts at " : "", oldest ?: "");
        scope->start_ns = scope->end_ns = 0;
        return;
    }
    if (!run && selection->since_ns != INT64_MIN && selection->since_ns < oldest_ns)
        answer_note(scope->answer, "history starts at %s, which is later than --since", oldest);
    answer_set_window(scope->answer, scope->start_ns, scope->end_ns);
}

static void find_pieces(struct scope *scope, unsigned rings) {
    unsigned listed = rings | (census_is_needed(scope) ? RING_BIT(RING_SCHED) | RING_BIT(RING_SAMPLES) : 0);
    g_autoptr(GArray) epochs = list_epochs(scope, listed);
    for (struct shard *shard = scope->shards; shard < scope->shards + scope->shard_count; shard++) {
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
            for (unsigned i = 0; i < shard->segments[ring]->len; i++) {
                struct segment *segment = shard->segments[ring]->pdata[i];
                add_piece(scope, shard, segment, find_epoch(epochs, segment),
                          shard->selected && rings & RING_BIT(ring));
            }
        }
    }
    if (rings)
        settle_window(scope, epochs);
}

int scope_open(json_object *request, unsigned rings, struct answer *answer, struct scope **ret_scope, GError **error) {
    g_autoptr(scope) scope = g_new(struct scope, 1);
    *scope = (struct scope){.answer = answer,
                            .start_ns = INT64_MAX,
                            .end_ns = INT64_MIN,
                            .gaps = g_array_new(FALSE, FALSE, sizeof(struct gap))};
    g_mutex_init(&scope->mutex);
    const struct selection *selection = &scope->selection;
    int r = selection_parse(request, &scope->selection, error) ?: store_open(selection->store, &scope->store, error);
    if (r == 0 && selection->run)
        r = run_find(scope->store, selection->run, &scope->run, error);
    else if (r == 0 && rings && !doc_bool(request, "whole-store"))
        default_to_import(scope);
    if (r == 0 && rings && scope->run)
        r = enter_import(scope, error);
    if (r == 0)
        r = choose_shards(scope, error);
    if (r < 0)
        return r;
    uint32_t run = scope->run && !selection->all_tasks && !doc_get(scope->run->doc, "import") ? scope->run->id : 0;
    scope->roster = roster_new(selection, run);
    scope->filters_tasks = run || selection_names_tasks(selection);
    find_pieces(scope, rings);
    if (scope->run)
        note_run(scope, rings);
    r = census_check(scope, error);
    if (r < 0)
        return r;
    *ret_scope = g_steal_pointer(&scope);
    return 0;
}

void scope_free(struct scope *scope) {
    if (!scope)
        return;
    for (unsigned i = 0; i < scope->shard_count; i++) {
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
            g_clear_pointer(&scope->shards[i].segments[ring], g_ptr_array_unref);
            g_array_unref(scope->shards[i].pieces[ring]);
        }
    }
    g_free(scope->shards);
    roster_free(scope->roster);
    run_free(scope->run);
    store_free(scope->store);
    selection_clear(&scope->selection);
    g_array_unref(scope->gaps);
    g_mutex_clear(&scope->mutex);
    g_free(scope);
}

struct shard_work {
    struct scope *scope;
    void (*visit)(struct scope *, struct shard *, void *);
    void *context;
};

static void visit_shard(void *shard, void *pointer) {
    struct shard_work *work = pointer;
    work->visit(work->scope, shard, work->context);
}

void scope_each_shard(struct scope *scope, void (*visit)(struct scope *, struct shard *, void *context),
                      void *context) {
    struct shard_work work = {scope, visit, context};
    GThreadPool *pool = g_thread_pool_new(visit_shard, &work, (int)g_get_num_processors(), FALSE, NULL);
    for (unsigned i = 0; i < scope->shard_count; i++)
        if (scope->shards[i].selected)
            g_thread_pool_push(pool, &scope->shards[i], NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
}

static int compare_gaps(const void *left, const void *right) {
    const struct gap *a = left, *b = right;
    int64_t a_ms = a->start_ns / SAME_GAP_NS, b_ms = b->start_ns / SAME_GAP_NS;
    return (a_ms > b_ms) - (a_ms < b_ms) ?: strcmp(a->reason, b->reason) ?: (int)a->ring - (int)b->ring ?: (int)a->cpu - (int)b->cpu;
}

void scope_finish(struct scope *scope) {
    json_object *quality = scope->answer->quality, *row = NULL;
    g_array_sort(scope->gaps, compare_gaps);
    const struct gap *last = NULL;
    for (unsigned i = 0; i < scope->gaps->len; i++) {
        const struct gap *gap = &g_array_index(scope->gaps, struct gap, i);
        if (!last || last->ring != gap->ring || !g_str_equal(last->reason, gap->reason) || last->cpu >= gap->cpu ||
            gap->start_ns - last->start_ns > SAME_GAP_NS || ABS(gap->end_ns - last->end_ns) > SAME_GAP_NS) {
            row = doc_append_map(doc_get(quality, "gaps"));
            doc_set_int(row, "time_ns", gap->start_ns - scope->start_ns);
            doc_set_int(row, "duration_ns", gap->end_ns - gap->start_ns);
            doc_set_string(row, "reason", gap->reason);
            doc_set_string(row, "ring", ring_kind_name(gap->ring));
            doc_add_list(row, "cpus");
        }
        json_object_array_add(doc_get(row, "cpus"), json_object_new_int64(gap->cpu));
        row_add(row, "lost_events", (int64_t)gap->lost);
        row_add(quality, "lost_events", (int64_t)gap->lost);
        last = gap;
    }
    if (selection_names_tasks(&scope->selection) && !roster_has_selected(scope->roster))
        answer_note(scope->answer, "no task that matches all of the selection has data here%s",
                    scope->run && !scope->selection.all_tasks ? "; --all-tasks looks beyond the run's own" : "");
}
