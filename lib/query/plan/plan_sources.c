#include "query/plan/plan_sources.h"

#include "base/clock.h"
#include "base/units.h"
#include "query/plan/plan_bundle.h"

/* Less raw data than this is read in well under a second, and has more detail than its rollups. */
#define RAW_PREFERRED_BYTES (32 * MIB)

/* The rings begin at slightly different moments. */
#define START_SLACK_NS NS_PER_S

struct rollup_needs rollup_needs_of_profile(unsigned by) {
    return (struct rollup_needs){true, true, by & BY_CPU ? "--by cpu" : NULL, by & BY_THREAD, .has_iterations = true};
}

/* The first flag that asks for what rollups do not hold; or NULL. */
static const char *find_lacking(const struct query_plan *plan, struct rollup_needs needs) {
    const struct selection *selection = &plan->selection;
    const struct run *run = plan->run;
    bool has_one_iteration = run && doc_length(doc_get(run->doc, "iterations")) == 1;
    if (needs.lacking)
        return needs.lacking;
    if (selection->cpus || selection->shards)
        return !needs.is_by_cpu || selection->shards || run ? "--cpu" : NULL;
    if (!run)
        return selection->tids ? "--tid" : NULL;
    if (selection->all_tasks && !doc_bool(run->doc, "window"))
        return "--all-tasks";
    if (selection->since_ns != INT64_MIN || selection->until_ns != INT64_MAX)
        return "--since or --until";
    return selection->phase                                                      ? "--phase"
           : selection->iteration && !needs.has_iterations && !has_one_iteration ? "--iteration"
                                                                                 : NULL;
}

bool run_is_in_rings(const struct run *run, GPtrArray *const *oldest) {
    json_object *first = doc_at(doc_get(run->doc, "iterations"), 0);
    int64_t start_ns = MAX(CLAMP(doc_int(first, "start_ns"), 0, FAR_NS), MIN(run->start_ns, FAR_NS) + NS_PER_MS);
    bool has_any = false;
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
        bool holds_start = !oldest[ring] || !oldest[ring]->len;
        for (unsigned i = 0; !holds_start && i < oldest[ring]->len; i++) {
            const struct segment *segment = oldest[ring]->pdata[i];
            holds_start = memcmp(&segment->boot, &run->boot, sizeof run->boot) == 0 && segment->start_ns <= start_ns &&
                          segment->end_ns >= run->start_ns;
        }
        if (!holds_start)
            return false;
        has_any |= oldest[ring] && oldest[ring]->len;
    }
    return has_any;
}

void ring_indexes_clear(struct ring_indexes *indexes) {
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        g_clear_pointer(&indexes->segments[ring], g_ptr_array_unref);
}

struct ring_indexes ring_indexes_read(const struct store *store, unsigned rings) {
    struct ring_indexes indexes = {0};
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        indexes.segments[ring] = rings & RING_BIT(ring) ? segment_list_generations(store, ring) : NULL;
    return indexes;
}

static int choose_for_run(struct query_plan *plan, const struct request *request, struct rollup_needs needs,
                          GError **error) {
    g_autofree char *summary = store_summary_name(plan->run->id);
    if (doc_get(plan->run->doc, "import") || store_file_size(plan->store, summary) < 0)
        return plan_bundle_enter_import(plan, error);
    const char *lacking = needs.reads_summary && !request->is_raw_only ? find_lacking(plan, needs) : "this command";
    if (!lacking && request->prefers_summary) {
        plan->has_summary = true;
        return 0;
    }
    auto_ring_indexes struct ring_indexes indexes = ring_indexes_read(plan->store, plan->rings);
    if (run_is_in_rings(plan->run, indexes.segments))
        return 0;
    struct store *own = NULL;
    if (store_open_bundle(plan->store, plan->run->id, &own, NULL) == 0) {
        store_free(plan->store);
        plan->store = own;
    } else if (lacking) {
        answer_note(plan->answer, "this run has been thinned to a summary, which cannot answer %s", lacking);
    } else {
        plan->has_summary = true;
        answer_note(
            plan->answer,
            "this run has been thinned to a summary, which has no timeline, and only a sample of its rare stacks");
    }
    return 0;
}

/* Moves a time that lies inside a rollup to its start or its end, in the finest tier that has one. */
static int64_t round_to_rollup(const struct rollup_index *index, int64_t time_ns, bool upwards) {
    for (enum rollup_tier tier = 0; tier < TIER_COUNT; tier++)
        FOR_EACH_ROLLUP_FILE (file, index, tier)
            if (file->start_ns <= time_ns && time_ns <= file->end_ns)
                return time_ns == file->start_ns || time_ns == file->end_ns ? time_ns
                       : upwards ? MIN(step_ceil(time_ns, rollup_step_ns(tier)), file->end_ns)
                                 : MAX(step_floor(time_ns, rollup_step_ns(tier)), file->start_ns);
    return time_ns;
}

static int64_t start_of_tier(const struct rollup_index *index, enum rollup_tier tier) {
    return index->files[tier]->len ? g_array_index(index->files[tier], struct rollup_file, 0).start_ns : FAR_NS;
}

/* Adds the rollups of a tier that lie wholly in a range, and finer ones for the rest of it. */
static void cover(struct query_plan *plan, const struct rollup_index *index, enum rollup_tier tier, int64_t step_max_ns,
                  struct range range) {
    int64_t step_ns = rollup_step_ns(tier), until_ns = range.to_ns;
    if (tier > 0 && step_max_ns && step_ns > step_max_ns)
        until_ns = start_of_tier(index, tier - 1) <= MAX(range.from_ns, start_of_tier(index, tier))
                       ? range.from_ns
                       : MIN(until_ns, step_ceil(start_of_tier(index, tier - 1), step_ns));
    FOR_EACH_ROLLUP_FILE (file, index, tier) {
        struct rollup_range part = {
            *file, range.from_ns <= file->start_ns ? file->start_ns : step_ceil(range.from_ns, step_ns),
            until_ns >= file->end_ns ? file->end_ns : step_floor(until_ns, step_ns)};
        if (part.from_ns >= part.to_ns)
            continue;
        if (tier > 0)
            cover(plan, index, tier - 1, step_max_ns, (struct range){range.from_ns, part.from_ns});
        g_array_append_val(plan->rollup_ranges, part);
        range.from_ns = part.to_ns;
    }
    if (tier > 0 && range.from_ns < range.to_ns)
        cover(plan, index, tier - 1, step_max_ns, range);
}

/* The raw data that a plan could read instead. */
struct raw_extent {
    int64_t start_ns; /* from which all its rings have data */
    double bytes;     /* about how much lies in a range */
};

static struct raw_extent measure_raw(const struct query_plan *plan, unsigned rings, struct range range) {
    auto_ring_indexes struct ring_indexes indexes = ring_indexes_read(plan->store, rings);
    g_autoptr(idset) shards = store_list_shards(plan->store);
    struct raw_extent raw = {0};
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
        const GPtrArray *segments = indexes.segments[ring];
        int64_t oldest_ns = segments ? FAR_NS : 0;
        for (unsigned i = 0; segments && i < segments->len; i++) {
            const struct segment *segment = segments->pdata[i];
            double start = (double)segment->start_ns + (double)segment->wall_offset_ns,
                   length = (double)segment->end_ns - (double)segment->start_ns + 1;
            double part = MIN(start + length, (double)range.to_ns) - MAX(start, (double)range.from_ns);
            raw.bytes += MAX(part, 0) / length * (double)segment->size * shards->count;
            oldest_ns = MIN(oldest_ns, (int64_t)CLAMP(start, 0, (double)FAR_NS));
        }
        raw.start_ns = MAX(raw.start_ns, oldest_ns);
    }
    return raw;
}

static struct range extent_of(const struct rollup_index *index) {
    struct range all = {FAR_NS, 0};
    for (enum rollup_tier tier = 0; tier < TIER_COUNT; tier++)
        FOR_EACH_ROLLUP_FILE (file, index, tier)
            all = (struct range){MIN(all.from_ns, file->start_ns), MAX(all.to_ns, file->end_ns)};
    return all;
}

static void choose_history(struct query_plan *plan, struct rollup_needs needs) {
    auto_rollup_index struct rollup_index index = rollup_index_read(plan->store);
    struct range all = extent_of(&index);
    struct range wanted = {MAX(plan->selection.since_ns, all.from_ns), MIN(plan->selection.until_ns, all.to_ns)};
    if (wanted.from_ns >= wanted.to_ns)
        return;
    struct raw_extent raw = measure_raw(plan, needs.rings ?: plan->rings, wanted);
    bool has_raw_start = raw.start_ns <= wanted.from_ns + START_SLACK_NS;
    const char *lacking = needs.reads_history ? find_lacking(plan, needs) : "this command";
    needs.prefers_raw |= plan->selection.comm != NULL;
    if (has_raw_start &&
        (lacking || (!needs.prefers_rollups && (needs.prefers_raw || raw.bytes < RAW_PREFERRED_BYTES))))
        return;
    if (lacking) {
        answer_note(plan->answer, "older data is only in rollups, which cannot answer %s", lacking);
        return;
    }

    /* An edge is read from the raw data if that still exists, and is else widened to a whole rollup. */
    if (needs.prefers_raw && !needs.prefers_rollups && raw.start_ns < wanted.to_ns)
        wanted.to_ns = MIN(wanted.to_ns, round_to_rollup(&index, raw.start_ns, true));
    int64_t inner_end_ns = round_to_rollup(&index, wanted.to_ns, false);
    struct range range = {round_to_rollup(&index, wanted.from_ns, has_raw_start),
                          raw.start_ns <= inner_end_ns + START_SLACK_NS ? inner_end_ns
                                                                        : round_to_rollup(&index, wanted.to_ns, true)};
    cover(plan, &index, TIER_COUNT - 1, needs.step_max_ns, range);
    const struct rollup_range *ranges = (const void *)plan->rollup_ranges->data;
    if (!plan->rollup_ranges->len)
        return;
    plan->rolled_up = (struct range){ranges[0].from_ns, ranges[plan->rollup_ranges->len - 1].to_ns};
    plan->start_ns = plan->rolled_up.from_ns;
    plan->end_ns = plan->rolled_up.to_ns;
    plan->history_start_ns = all.from_ns;
}

int plan_choose_sources(struct query_plan *plan, const struct request *request, struct rollup_needs needs,
                        GError **error) {
    if (plan->run)
        return choose_for_run(plan, request, needs, error);
    if (!request->is_raw_only && !request->is_whole_store)
        choose_history(plan, needs);
    return 0;
}
