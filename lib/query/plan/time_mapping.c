#include "query/plan/time_mapping.h"

#include "query/plan/selection_validate.h"

#define SAME_OFFSET_NS (100 * NS_PER_US)

/* More than the segments of one generation differ by. */
#define GENERATION_SLACK_NS (2 * NS_PER_S)

/* An interval in which the offset between the recording clock and the wall clock is constant, within SAME_OFFSET_NS. */
struct clock_epoch {
    struct boot_id boot;
    uint32_t boot_number;
    uint64_t generation;
    int64_t wall_offset_ns, start_ns, end_ns, shift_ns;
    bool is_superseded; /* the wall clock passes --since again in a later epoch */
};

static bool same_boot(const struct boot_id *a, const struct boot_id *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

static const struct clock_epoch *find_epoch(const GArray *epochs, const struct segment *segment) {
    unsigned at = epochs->len - 1;
    while (g_array_index(epochs, struct clock_epoch, at).generation > segment->generation)
        at--;
    return &g_array_index(epochs, struct clock_epoch, at);
}

/* Segments come in the order of their generations. */
static void add_to_epochs(GArray *epochs, const struct segment *segment) {
    struct clock_epoch *epoch = epochs->len ? &g_array_index(epochs, struct clock_epoch, epochs->len - 1) : NULL;
    if (!epoch || !same_boot(&epoch->boot, &segment->boot) ||
        ABS(epoch->wall_offset_ns / 2 - segment->wall_offset_ns / 2) > SAME_OFFSET_NS / 2) {
        struct clock_epoch first = {segment->boot,  0, segment->generation, segment->wall_offset_ns, segment->start_ns,
                                    segment->end_ns};
        g_array_append_val(epochs, first);
        return;
    }
    epoch->start_ns = MIN(epoch->start_ns, segment->start_ns);
    epoch->end_ns = MAX(epoch->end_ns, segment->end_ns);
}

/* Clips a range to --since and --until, on the clock of an epoch. The result is empty if it ends before it starts. */
static struct range clip_range(const struct query_plan *plan, const struct clock_epoch *epoch, struct range range) {
    if (epoch->is_superseded || (plan->only_era && !clock_era_has(plan->only_era, epoch->generation)) ||
        (plan->run && !same_boot(&plan->run->boot, &epoch->boot)))
        return (struct range){FAR_NS, 0};
    int64_t from_ns = CLAMP(plan->selection.since_ns, 0, FAR_NS) - epoch->wall_offset_ns;
    int64_t to_ns = CLAMP(plan->selection.until_ns, 0, FAR_NS) - epoch->wall_offset_ns;
    return (struct range){MAX(from_ns, range.from_ns), MIN(to_ns, range.to_ns)};
}

/* After the clock was set back, "since a minute ago" must not select older data that has later timestamps. */
static void supersede_epochs(GArray *epochs, int64_t since_ns, struct answer *answer) {
    bool has_passed = false;
    for (unsigned i = epochs->len; i-- > 0;) {
        struct clock_epoch *epoch = &g_array_index(epochs, struct clock_epoch, i);
        epoch->is_superseded = has_passed;
        if (has_passed && epoch->end_ns + epoch->wall_offset_ns - NS_PER_S > since_ns)
            answer_note(answer, NOTE_CLOCK_SUPERSEDED);
        /* A loss that is written late can reach back into the epoch before. */
        int64_t start_ns =
            i && same_boot(&epoch[-1].boot, &epoch->boot) ? MAX(epoch->start_ns, epoch[-1].end_ns) : epoch->start_ns;
        /* A clock that was behind, as after a boot, and then stepped over --since does not count as passing it. */
        bool has_reached = i == epochs->len - 1 || epoch->end_ns + epoch->wall_offset_ns >= since_ns;
        has_passed |= start_ns + epoch->wall_offset_ns <= since_ns && has_reached;
    }
}

/* Whether raw data may be read from a segment, or from one of its generation on another CPU. */
static bool may_be_read(const struct query_plan *plan, const struct segment *segment) {
    if (plan->run)
        return same_boot(&plan->run->boot, &segment->boot) &&
               segment->start_ns - GENERATION_SLACK_NS <= plan->whole.to_ns &&
               segment->end_ns >= plan->whole.from_ns - GENERATION_SLACK_NS;
    double start = (double)segment->start_ns + (double)segment->wall_offset_ns - GENERATION_SLACK_NS;
    double end = (double)segment->end_ns + (double)segment->wall_offset_ns + GENERATION_SLACK_NS;
    struct range rolled_up =
        plan->rollup_ranges->len ? plan_era_of(plan, segment->generation)->rolled_up : (struct range){0};
    return start <= (double)plan->selection.until_ns && end >= (double)plan->selection.since_ns &&
           (start < (double)rolled_up.from_ns || end >= (double)rolled_up.to_ns);
}

/* The generations that need not be opened, by number. One that follows a wanted one may hold its late losses. */
static GHashTable *find_unwanted(const struct query_plan *plan, const GPtrArray *segments) {
    GHashTable *unwanted = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (unsigned i = 0; i < segments->len; i++) {
        struct segment *segment = segments->pdata[i];
        if (segment->index_offset && !may_be_read(plan, segment) &&
            (i == 0 || !may_be_read(plan, segments->pdata[i - 1])))
            g_hash_table_insert(unwanted, &segment->generation, segment);
    }
    return unwanted;
}

/* Only the first shard's segments are all opened. They give the time of each generation. */
static void list_segments(struct query_plan *plan, enum ring_kind ring, bool is_listed) {
    g_autoptr(GHashTable) unwanted = NULL;
    for (struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++) {
        bool is_needed = is_listed && (shard->selected || selection_needs_validation(plan));
        shard->segments[ring] =
            is_needed ? segment_list_except(plan->store, shard->cpu, ring, unwanted) : g_ptr_array_new();
        if (!unwanted && shard->segments[ring]->len)
            unwanted = find_unwanted(plan, shard->segments[ring]);
    }
}

/* Lists the segments, and places the selected epochs on the time axis. */
static GArray *list_epochs(struct query_plan *plan, unsigned rings) {
    GArray *epochs = g_array_new(FALSE, FALSE, sizeof(struct clock_epoch));
    g_autoptr(GPtrArray) all = g_ptr_array_new();
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
        list_segments(plan, ring, rings & RING_BIT(ring));
        for (unsigned i = 0; i < plan->shard_count; i++)
            g_ptr_array_extend(all, plan->shards[i].segments[ring], NULL, NULL);
    }
    g_ptr_array_sort(all, segment_compare_generations);
    for (unsigned i = 0; i < all->len; i++)
        add_to_epochs(epochs, all->pdata[i]);
    if (!plan->run && plan->selection.until_ns == INT64_MAX)
        supersede_epochs(epochs, plan->selection.since_ns, plan->answer);
    const struct clock_epoch *previous = NULL;
    for (unsigned i = 0; i < epochs->len; i++) {
        struct clock_epoch *epoch = &g_array_index(epochs, struct clock_epoch, i);
        struct range wanted = clip_range(plan, epoch, plan_all_ranges(plan));
        epoch->shift_ns =
            epoch->wall_offset_ns + (plan->rollup_ranges->len ? plan_era_of(plan, epoch->generation)->shift_ns : 0);
        if (wanted.from_ns > epoch->end_ns || wanted.to_ns < epoch->start_ns)
            continue;
        if (previous && plan->run) {
            /* A run's iterations and marks are times of the recording clock, so all of it has one shift. */
            epoch->shift_ns = previous->shift_ns;
        } else if (previous) {
            epoch->boot_number = previous->boot_number + !same_boot(&previous->boot, &epoch->boot);
            epoch->shift_ns = MAX(epoch->shift_ns, previous->end_ns + previous->shift_ns - epoch->start_ns);
        }
        if (epoch->wall_offset_ns - epoch->shift_ns > NS_PER_S)
            answer_note(plan->answer, "the wall clock was set forward in this run, or the host was suspended; "
                                      "time_ns leaves that time out");
        if (epoch->shift_ns - epoch->wall_offset_ns > NS_PER_S)
            answer_note(plan->answer, NOTE_CLOCK_SET_BACK);
        previous = epoch;
    }
    return epochs;
}

static void set_host(struct query_plan *plan, const struct segment *segment) {
    g_autofree char *name = store_segment_name(segment->cpu, segment->ring, segment->generation);
    g_autoptr(json_object) header = NULL;
    if (store_read_document(plan->store, name, &header, NULL) == 0)
        doc_set_string(plan->answer->window, "host", doc_string(header, "host"));
}

static bool overlaps(const struct segment *segment, struct range range) {
    return range.from_ns <= range.to_ns && range.from_ns <= segment->end_ns && range.to_ns >= segment->start_ns;
}

/* Selects what lies before the rollups of its era as range 0, and what lies after them as range 1. */
static void add_edges(struct query_plan *plan, struct shard *shard, struct segment *segment,
                      const struct clock_epoch *epoch, bool sets_window) {
    struct range all = clip_range(plan, epoch, plan_all_ranges(plan));
    int64_t shift_ns = epoch->shift_ns;
    struct range rolled_up = plan_era_of(plan, segment->generation)->rolled_up;
    const struct range edges[] = {{all.from_ns, MIN(all.to_ns, rolled_up.from_ns - epoch->wall_offset_ns - 1)},
                                  {MAX(all.from_ns, rolled_up.to_ns - epoch->wall_offset_ns), all.to_ns}};
    for (unsigned i = 0; i < G_N_ELEMENTS(edges); i++) {
        struct segment_range range = {
            segment, epoch->boot_number, shift_ns, edges[i].from_ns + shift_ns, edges[i].to_ns + shift_ns, i};
        if (!overlaps(segment, edges[i]) || edges[i].from_ns == edges[i].to_ns)
            continue;
        g_array_append_val(shard->segment_ranges[segment->ring], range);
        g_array_append_val(shard->full_ranges[segment->ring], range);
        if (sets_window) {
            plan->start_ns = MIN(plan->start_ns, MAX(edges[i].from_ns, segment->start_ns) + shift_ns);
            plan->end_ns = MAX(plan->end_ns, MIN(edges[i].to_ns, segment->end_ns) + shift_ns);
        }
    }
}

static void add_segment_ranges(struct query_plan *plan, struct shard *shard, struct segment *segment,
                               const struct clock_epoch *epoch, bool sets_window) {
    struct range all = clip_range(plan, epoch, plan_all_ranges(plan));
    struct range whole = plan->run && all.from_ns <= all.to_ns ? plan->whole : all;
    int64_t shift_ns = epoch->shift_ns;
    struct segment_range unbroken = {segment, epoch->boot_number, shift_ns, whole.from_ns + shift_ns,
                                     whole.to_ns + shift_ns};
    if (overlaps(segment, whole))
        g_array_append_val(shard->full_ranges[segment->ring], unbroken);
    if (!overlaps(segment, all))
        return;
    for (unsigned i = 0; i < plan->ranges->len; i++) {
        struct range part = clip_range(plan, epoch, g_array_index(plan->ranges, struct range, i));
        struct segment_range range = {
            segment, epoch->boot_number, shift_ns, part.from_ns + shift_ns, part.to_ns + shift_ns, i};
        if (overlaps(segment, part))
            g_array_append_val(shard->segment_ranges[segment->ring], range);
    }
    if (!sets_window)
        return;
    if (!doc_get(plan->answer->window, "host"))
        set_host(plan, segment);
    /* A run's window is the whole run, so that missing parts show as gaps. */
    plan->start_ns = MIN(plan->start_ns, (plan->run ? all.from_ns : MAX(all.from_ns, segment->start_ns)) + shift_ns);
    bool has_end = plan->run && plan->run->end_ns;
    plan->end_ns = MAX(plan->end_ns, (has_end ? all.to_ns : MIN(all.to_ns, segment->end_ns)) + shift_ns);
}

static void finish_window(struct query_plan *plan, const GArray *epochs) {
    const struct run *run = plan->run;
    const struct selection *selection = &plan->selection;
    if (plan->start_ns > plan->end_ns && run) {
        struct range all = plan_all_ranges(plan);
        plan->start_ns = MAX(all.from_ns + run->wall_offset_ns, selection->since_ns);
        plan->end_ns = MIN((run->end_ns ? all.to_ns : all.from_ns) + run->wall_offset_ns, selection->until_ns);
    }
    g_autofree char *oldest = NULL;
    int64_t oldest_ns = INT64_MIN;
    if (plan->rollup_ranges->len) {
        oldest = clock_format_rfc3339(oldest_ns = plan->history_start_ns);
    } else if (epochs->len) {
        const struct clock_epoch *first = &g_array_index(epochs, struct clock_epoch, 0);
        oldest = clock_format_rfc3339(oldest_ns = first->start_ns + first->wall_offset_ns);
    }
    if (plan->start_ns > plan->end_ns) {
        if (run)
            answer_note(plan->answer, "the run lies outside --since and --until");
        else if (!plan->is_for_rollup)
            answer_note(plan->answer, "nothing was recorded in the selected time%s%s",
                        oldest ? "; history starts at " : "", oldest ?: "");
        plan->start_ns = plan->end_ns = 0;
        return;
    }
    if (!run && !plan->is_for_rollup && selection->since_ns != INT64_MIN && selection->since_ns < oldest_ns)
        answer_note(plan->answer, "history starts at %s, which is later than --since", oldest);
    answer_set_window(plan->answer, plan->start_ns, plan->end_ns);
    if (run && plan->ranges->len > 1)
        doc_set_int(plan->answer->window, "selected_ns", plan_selected_ns(plan, plan->start_ns, plan->end_ns));
}

void time_mapping_build(struct query_plan *plan) {
    unsigned rings = plan->rings;
    unsigned listed = rings | (selection_needs_validation(plan) ? RING_BIT(RING_SCHED) | RING_BIT(RING_SAMPLES) : 0);
    g_autoptr(GArray) epochs = list_epochs(plan, listed);
    for (struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++) {
        for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
            for (unsigned i = 0; i < shard->segments[ring]->len; i++) {
                struct segment *segment = shard->segments[ring]->pdata[i];
                (plan->rollup_ranges->len ? add_edges : add_segment_ranges)(
                    plan, shard, segment, find_epoch(epochs, segment), shard->selected && rings & RING_BIT(ring));
            }
        }
    }
    if (rings)
        finish_window(plan, epochs);
}
