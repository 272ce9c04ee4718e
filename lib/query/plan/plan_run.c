#include "query/plan/plan_run.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "base/lower_bound.h"
#include "base/short_name.h"
#include "base/text.h"
#include "base/text_width.h"
#include "base/units.h"
#include "query/plan/marks.h"
#include "store/run_index.h"

#define WATCH_HIT_NS (6 * NS_PER_US)
enum {
    RUNS_LISTED = 10,
    PHASES_LISTED = 20
};

static uint32_t newest_in_index(const struct store *store, const char *wanted) {
    g_autoptr(json_object) index = run_index_read(store);
    return g_str_equal(wanted, "last") ? run_index_newest_of_user(index, geteuid())
                                       : run_index_newest_named(index, wanted);
}

int run_find(const struct store *store, const char *wanted, struct answer *answer, struct run **ret_run,
             GError **error) {
    uint32_t newest = newest_in_index(store, wanted); /* read first, since a run is written before its index entry */
    g_autoptr(GArray) ids = run_list(store);
    g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func(g_free);
    guint64 id = 0;
    if (g_ascii_string_to_unsigned(wanted, 10, 1, UINT32_MAX, &id, NULL) && run_read(store, (uint32_t)id, ret_run) == 0)
        return 0;
    bool last = g_str_equal(wanted, "last");
    for (unsigned i = ids->len; i-- > 0;) {
        g_autoptr(run) run = NULL;
        int r = run_read(store, g_array_index(ids, uint32_t, i), &run);
        uint32_t damaged = r < 0 && r != -ENOENT ? g_array_index(ids, uint32_t, i) : 0;
        if (damaged && (damaged == id || damaged == newest || last))
            return error_set(error, EBADMSG, "the file of run %u in %s is damaged%s", damaged, store->path,
                             damaged != id ? "; name another by its id or name" : "");
        if (damaged > newest && answer)
            answer_note(answer, "the file of run %u is damaged, and it may have been a newer run of that name",
                        damaged);
        if (r < 0)
            continue;
        const char *name = doc_string(run->doc, "name") ?: "";
        if (last ? store->bundle || doc_int(run->doc, "uid") == geteuid() : g_str_equal(name, wanted)) {
            if (run->id < newest)
                return error_set(error, ESRCH,
                                 "'%s' is run %u, which was deleted from %s; --run %u selects the one before", wanted,
                                 newest, store->path, run->id);
            *ret_run = g_steal_pointer(&run);
            return 0;
        }
        g_ptr_array_add(others, g_strdup_printf("%u (%s)", run->id, name));
    }
    g_autofree char *list = text_join_some(others, RUNS_LISTED);
    if (last && others->len)
        return error_set(error, ESRCH, "'last' is your own newest run, and you have none in %s; name one of: %s",
                         store->path, list);
    return error_set(error, ESRCH, "there is no run '%s' in %s; it has: %s", wanted, store->path, list);
}

/* Keeps the ranges sorted and disjoint, even if the run's file is malformed. */
static void add_range(GArray *ranges, int64_t from_ns, int64_t to_ns) {
    struct range range = {CLAMP(from_ns, 0, FAR_NS), CLAMP(to_ns, 0, FAR_NS)};
    struct range *last = ranges->len ? &g_array_index(ranges, struct range, ranges->len - 1) : NULL;
    if (last && range.from_ns <= last->to_ns)
        last->to_ns = MAX(last->to_ns, range.to_ns);
    else if (range.from_ns <= range.to_ns)
        g_array_append_val(ranges, range);
}

static int choose_iterations(struct query_plan *plan, GError **error) {
    json_object *all = doc_get(plan->run->doc, "iterations");
    uint64_t wanted = plan->selection.iteration;
    if (wanted > doc_length(all))
        return error_set(error, ESRCH, "run %u has no iteration %" PRIu64 "; it has %zu, counted from 1", plan->run->id,
                         wanted, doc_length(all));
    for (size_t i = 0; i < doc_length(all); i++)
        if (!wanted || wanted == i + 1)
            json_object_array_add(plan->iterations, json_object_get(doc_at(all, i)));
    return 0;
}

/* Replaces a part of a phase's name by the name. */
static int resolve_phase(struct query_plan *plan, GError **error) {
    const char *wanted = plan->selection.phase;
    g_autoptr(GPtrArray) all = g_ptr_array_new(), matching = g_ptr_array_new();
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < doc_length(plan->iterations); i++) {
        json_object *iteration = doc_at(plan->iterations, i);
        for (size_t j = 0; j < marks_interval_count(iteration); j++) {
            char *name = (char *)marks_interval(iteration, j).name;
            if (!name || !g_hash_table_add(seen, name))
                continue;
            g_ptr_array_add(all, name);
            if (*wanted && (strstr(name, wanted) || short_name_matches(name, wanted)))
                g_ptr_array_add(matching, name);
        }
    }
    if (g_hash_table_contains(seen, wanted))
        return 0;
    if (matching->len == 1) {
        plan->selection.phase = matching->pdata[0];
        return 0;
    }
    g_autofree char *list = text_join_some(matching->len ? matching : all, PHASES_LISTED);
    if (matching->len)
        return error_set(error, ESRCH, "several phases of run %u contain '%s': %s", plan->run->id, wanted, list);
    const char *why = doc_string(doc_at(plan->iterations, 0), "phases_note");
    return error_set(error, ESRCH, "%srun %u has no phase '%s'; it has: %s%s%s%s",
                     plan->selection.iteration ? "that iteration of " : "", plan->run->id, wanted, list,
                     plan->run->end_ns ? "" : ", until it ends", why ? "; " : "", why ?: "");
}

/* The selected phase, or without one all of them. */
static void choose_phases(struct query_plan *plan) {
    for (size_t i = 0; i < doc_length(plan->iterations); i++) {
        json_object *iteration = doc_at(plan->iterations, i);
        for (size_t j = 0; j < marks_interval_count(iteration); j++) {
            struct phase_interval interval = marks_interval(iteration, j);
            if (interval.name && (!plan->selection.phase || g_str_equal(interval.name, plan->selection.phase)))
                add_range(plan->ranges, interval.from_ns, interval.to_ns);
        }
    }
}

/* A range includes its end, and adjacent ones would be joined. */
static void choose_slices(struct query_plan *plan) {
    g_autoptr(GArray) slices = marks_slice_benchmarks(plan->iterations, plan->selection.phase);
    for (const struct benchmark_slice *slice = (const void *)slices->data, *end = slice + slices->len; slice < end;
         slice++)
        add_range(plan->ranges, slice->from_ns, slice->to_ns - 1);
}

/* Times that the user gave are taken as they are, and a gate must not pass over a benchmark that has no phase. */
static bool wants_measured_only(const struct query_plan *plan, const struct request *request) {
    const struct selection *selection = &plan->selection;
    if (!plan->omits_warmup || selection->phase || selection->since_ns != INT64_MIN || selection->until_ns != INT64_MAX)
        return false;
    for (size_t i = 0; request->contention.fail_above.is_set && i < doc_length(plan->iterations); i++)
        if (doc_get(doc_at(plan->iterations, i), "phases_note"))
            return false;
    return marks_have_benchmarks(plan->iterations);
}

static void choose_without_iterations(struct query_plan *plan) {
    const struct run *run = plan->run;
    int64_t delay_ns = CLAMP(doc_int(run->doc, "delay_ns"), 0, FAR_NS / 2);
    bool is_timed = doc_bool(run->doc, "window");
    add_range(plan->ranges, MIN(run->start_ns, FAR_NS) + (is_timed ? delay_ns : 0), run->end_ns ?: FAR_NS);
    if (!is_timed && (doc_int(run->doc, "warmup") > 0 || delay_ns))
        answer_note(plan->answer, "the run has no measured iteration, so its warm-up and delay are not left out");
}

void plan_run_choose_whole(struct query_plan *plan) {
    const struct run *run = plan->run;
    plan->is_measured_only = false;
    g_array_set_size(plan->ranges, 0);
    size_t count = doc_length(plan->iterations);
    bool warmed = doc_int(run->doc, "warmup") > 0, delayed = doc_int(run->doc, "delay_ns") > 0;
    if (!count) {
        choose_without_iterations(plan);
        return;
    }
    /* Two interleaved runs share their processes, and only the times of their iterations tell them apart. */
    if (!plan->selection.iteration && !plan->by_iteration && !delayed && !doc_bool(run->doc, "window") &&
        !doc_get(run->doc, "pairing")) {
        add_range(plan->ranges, warmed ? doc_int(doc_at(plan->iterations, 0), "start_ns") : run->start_ns,
                  run->end_ns ?: FAR_NS);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        json_object *iteration = doc_at(plan->iterations, i);
        add_range(plan->ranges, doc_int(iteration, "start_ns"), doc_int(iteration, "end_ns"));
        if (delayed && doc_int(iteration, "start_ns") == doc_int(iteration, "end_ns"))
            answer_note(plan->answer, "an iteration ended within --delay, so nothing of it was measured");
    }
}

int plan_run_choose_ranges(struct query_plan *plan, const struct request *request, GError **error) {
    json_object *pending = request->pending_iteration;
    if (pending) {
        add_range(plan->ranges, doc_int(pending, "start_ns"), doc_int(pending, "end_ns"));
        return 0;
    }
    int r = choose_iterations(plan, error);
    if (r == 0 && plan->selection.phase)
        r = resolve_phase(plan, error);
    if (r != 0)
        return r;
    plan->omits_warmup = request->omits_warmup && !request->is_whole_run;
    plan->is_measured_only = wants_measured_only(plan, request);
    if (!plan->is_measured_only && !plan->selection.phase)
        plan_run_choose_whole(plan);
    else if (request->by_slice && marks_have_benchmarks(plan->iterations))
        choose_slices(plan);
    else
        choose_phases(plan);
    return 0;
}

struct range plan_run_whole(const struct query_plan *plan, struct range selected) {
    size_t count = doc_length(plan->iterations);
    int64_t delay_ns = CLAMP(doc_int(plan->run->doc, "delay_ns"), 0, FAR_NS / 2);
    int64_t from_ns = count ? CLAMP(doc_int(doc_at(plan->iterations, 0), "start_ns"), 0, FAR_NS) - delay_ns : FAR_NS;
    int64_t to_ns = count ? CLAMP(doc_int(doc_at(plan->iterations, count - 1), "end_ns"), 0, FAR_NS) : 0;
    return (struct range){MIN(selected.from_ns, MAX(from_ns, plan->run->start_ns)), MAX(selected.to_ns, to_ns)};
}

unsigned plan_run_iteration_at(const struct query_plan *plan, int64_t time_ns) {
    unsigned begun = COUNT_LEADING(at, (unsigned)doc_length(plan->iterations),
                                   doc_int(doc_at(plan->iterations, at), "start_ns") <= time_ns);
    return begun ? begun - 1 : 0;
}

static void note_watchpoint_cost(struct answer *answer, json_object *iterations) {
    int64_t bursts = 0, hits = 0, cpu_ns = 0;
    for (size_t i = 0; i < doc_length(iterations); i++) {
        json_object *cost = doc_get(doc_at(iterations, i), "watch");
        bursts += (uint32_t)doc_int(cost, "windows");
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
                    hits, bursts, traps, own);
}

static void note_lost_marks(struct answer *answer, json_object *iterations) {
    int64_t lost = 0;
    for (size_t i = 0; i < doc_length(iterations); i++)
        lost += CLAMP(doc_int(doc_get(doc_at(iterations, i), "marks"), "lost"), 0, FAR_NS - lost);
    if (!lost)
        return;
    doc_set_int(answer->quality, "lost_marks", lost);
    answer_note(answer, "%" PRId64 " marks were lost: there were too many phases or names, or values were not finite",
                lost);
}

static void copy_run_notes(struct query_plan *plan, const char *key) {
    json_object *notes = doc_get(plan->run->doc, key);
    for (size_t i = 0; i < doc_length(notes); i++)
        answer_note(plan->answer, "%s", json_object_get_string(doc_at(notes, i)) ?: "");
}

/* NULL if the run did not record its online CPUs, or if the selection names CPUs or shards. */
static struct idset *online_cpus(const struct query_plan *plan) {
    return plan->selection.cpus || plan->selection.shards ? NULL : run_online_cpus(plan->run);
}

void plan_run_find_missing_cpus(struct query_plan *plan) {
    g_autoptr(idset) online = plan->rings && plan->run->end_ns ? online_cpus(plan) : NULL;
    g_autoptr(idset) recorded = run_recorded_cpus(plan->run), present = plan_shard_cpus(plan), missing = idset_new();
    for (unsigned i = 0; online && i < online->count; i++) {
        uint32_t cpu = online->ids[i];
        if (idset_contains(present, cpu) || (recorded && !idset_contains(recorded, cpu)))
            continue;
        idset_add(missing, cpu);
        for (enum ring_kind ring = 0; recorded && ring < RING_COUNT; ring++)
            if (plan->rings & RING_BIT(ring))
                g_array_append_vals(plan->gaps, &(struct gap){plan->start_ns, plan->end_ns, "missing", cpu, ring}, 1);
    }
    g_autofree char *list = idset_format_briefly(missing);
    plan->lacks_cpus = missing->count > 0;
    if (plan->lacks_cpus)
        answer_note(plan->answer, "the store has nothing of CPU %s, which the run may have used", list);
}

void plan_run_unselect_offline(struct query_plan *plan) {
    g_autoptr(idset) online = online_cpus(plan);
    if (!online)
        return;
    for (struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++) {
        shard->selected = idset_contains(online, shard->cpu);
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
            shard->selected |= shard->segment_ranges[ring]->len > 0;
    }
}

/* The note lists some benchmarks for each remark, perhaps shortened, and counts the rest. */
static void note_phases(const struct query_plan *plan, const char *note) {
    const char *phase = plan->selection.phase;
    if (note && (!phase || strstr(note, phase) || strstr(note, " more: ") || !marks_have_benchmarks(plan->iterations) ||
                 strstr(note, ELLIPSIS)))
        answer_note(plan->answer, "%s", note);
}

static void note_benchmarks(const struct query_plan *plan) {
    if (plan->is_measured_only)
        doc_set_bool(plan->answer->window, "measured_only", true);
    if (plan->is_measured_only && !plan->by_iteration)
        answer_note(plan->answer, "this is only the time that the harness measured; --phase selects one benchmark, and "
                                  "--whole-run adds the warm-up");
    for (size_t i = 0; (plan->omits_warmup || !plan->rings) && i < doc_length(plan->iterations); i++)
        note_phases(plan, doc_string(doc_at(plan->iterations, i), "phases_note"));
}

void plan_run_note(struct query_plan *plan) {
    const struct run *run = plan->run;
    doc_set_int(plan->answer->window, "run", run->id);
    doc_set_string(plan->answer->window, "run_name", doc_string(run->doc, "name"));
    if (plan->selection.iteration)
        doc_set_int(plan->answer->window, "iteration", (int64_t)plan->selection.iteration);
    if (plan->selection.phase)
        doc_set_string(plan->answer->window, "phase", plan->selection.phase);
    note_benchmarks(plan);
    note_lost_marks(plan->answer, plan->iterations);
    copy_run_notes(plan, "notes");
    if (plan->rings & RING_BIT(RING_SCHED))
        copy_run_notes(plan, "sched_notes");
    note_watchpoint_cost(plan->answer, plan->iterations);
    for (size_t i = 0; !plan->rings && i < doc_length(plan->iterations); i++)
        if (doc_string(doc_at(plan->iterations, i), "results_note"))
            answer_note(plan->answer, "%s", doc_string(doc_at(plan->iterations, i), "results_note"));
    if (!run->end_ns)
        answer_note(plan->answer, "the run has no end: it is in progress, or its daemon was killed");
    else if (!doc_bool(run->doc, "finished"))
        answer_note(plan->answer, "the run was cut short: its recorder or the daemon was stopped");
}

json_object *plan_run_counted(json_object *iteration, const char *event) {
    json_object *counters = doc_bool(iteration, "delayed") ? NULL : doc_get(iteration, "counters");
    for (size_t i = 0; i < doc_length(counters); i++)
        if (g_strcmp0(doc_string(doc_at(counters, i), "event"), event) == 0)
            return doc_get(doc_at(counters, i), "value");
    return NULL;
}

const char *plan_run_why_unfinished(const struct query_plan *plan) {
    return plan->run && !doc_bool(plan->run->doc, "finished") && !plan->selection.iteration ? "the run did not finish"
                                                                                            : NULL;
}
