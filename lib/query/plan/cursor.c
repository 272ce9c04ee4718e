#include "query/plan/cursor.h"

#include "base/cpu_count.h"
#include "base/fd.h"
#include "base/units.h"

/* Rings of a running daemon reach the disk at different moments, up to this far apart. */
#define UNFLUSHED_NS (1100 * NS_PER_MS)

/* A segment that has not grown for this long is no longer being written. */
#define ABANDONED_NS (5 * NS_PER_S)

/* Each daemon measures the offset between the clocks anew, so a window and its data can differ by this much. */
#define SLACK_NS (100 * NS_PER_US)

/* cursor_skip_rest still reads this many bytes, to detect damage. */
#define SKIPPED_CHECK_MAX (16 * MIB)

/* Estimates how many bytes of a segment range lie before a time on the time axis. */
static uint64_t bytes_before(const struct segment_range *range, int64_t time_ns) {
    const struct segment *segment = range->segment;
    double start = (double)segment->start_ns + (double)range->shift_ns,
           end = (double)segment->end_ns + (double)range->shift_ns;
    double part = MIN((double)MIN(time_ns, range->to_ns), end) - MAX((double)range->from_ns, start);
    return part > 0 ? (uint64_t)((double)segment->size * part / (end - start)) : 0;
}

static uint64_t bytes_to_read(const struct shard *shard, enum ring_kind ring, bool unbroken) {
    const GArray *ranges = unbroken ? shard->full_ranges[ring] : shard->segment_ranges[ring];
    uint64_t bytes = 0;
    for (unsigned i = 0; i < ranges->len; i++)
        bytes += bytes_before(&g_array_index(ranges, struct segment_range, i), FAR_NS);
    return bytes;
}

/* An analysis reads a ring on all selected shards, so the first cursor of each pass announces the total. */
static struct cursor *start_progress(struct cursor *cursor, bool unbroken) {
    struct query_plan *plan = cursor->plan;
    if (!plan->answer->progress || !cursor->shard->selected)
        return cursor;
    uint64_t total = 0;
    unsigned selected = 0;
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++)
        selected += shard->selected;
    bool is_first = selected && plan->cursors[cursor->ring]++ % selected == 0;
    for (const struct shard *shard = plan->shards; is_first && shard < plan->shards + plan->shard_count; shard++)
        total += shard->selected ? bytes_to_read(shard, cursor->ring, unbroken) : 0;
    cursor->progress = plan->answer->progress;
    cursor->bytes_left = bytes_to_read(cursor->shard, cursor->ring, unbroken);
    progress_expect(cursor->progress, total);
    return cursor;
}

static void report_progress(struct cursor *cursor, int64_t time_ns) {
    uint64_t reached = MAX(bytes_before(cursor->segment_range, time_ns), cursor->range_bytes_done);
    uint64_t amount = MIN(reached - cursor->range_bytes_done, cursor->bytes_left);
    cursor->range_bytes_done = reached;
    cursor->bytes_left -= amount;
    progress_advance(cursor->progress, amount);
}

static struct cursor *make_cursor(struct query_plan *plan, const struct shard *shard, enum ring_kind ring,
                                  bool unbroken) {
    struct cursor cursor = {.plan = plan,
                            .shard = shard,
                            .segment_ranges = unbroken ? shard->full_ranges[ring] : shard->segment_ranges[ring],
                            .cpu = shard->cpu,
                            .ring = ring,
                            .fd = -1,
                            .covered_ns = plan->start_ns,
                            .zstd = ZSTD_createDCtx(),
                            .refs = g_ptr_array_new()};
    return start_progress(copy_cache_aligned(&cursor, sizeof cursor), unbroken);
}

struct cursor *cursor_new(struct query_plan *plan, const struct shard *shard, enum ring_kind ring) {
    return make_cursor(plan, shard, ring, false);
}

struct cursor *cursor_new_whole(struct query_plan *plan, const struct shard *shard, enum ring_kind ring) {
    return make_cursor(plan, shard, ring, true);
}

void cursor_free(struct cursor *cursor) {
    if (!cursor)
        return;
    progress_advance(cursor->progress, cursor->bytes_left);
    fd_close(&cursor->fd);
    task_cache_clear_dictionary(&cursor->dictionary);
    decoder_clear(&cursor->decoder);
    bytes_clear(&cursor->payload);
    ZSTD_freeDCtx(cursor->zstd);
    g_ptr_array_unref(cursor->refs);
    g_aligned_free(cursor);
}

static void add_gap(struct cursor *cursor, int64_t start_ns, int64_t end_ns, const char *reason, uint64_t lost) {
    struct query_plan *plan = cursor->plan;
    struct gap gap = {
        MAX(start_ns, plan->start_ns), MIN(end_ns, plan->end_ns), reason, cursor->cpu, cursor->ring, lost};
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
    GArray *gaps = plan->gaps;
    if (cursor->quiet || gap.start_ns > gap.end_ns)
        return;
    if (!plan->rollup_ranges->len || gap.end_ns < plan->rolled_up.from_ns || gap.start_ns > plan->rolled_up.to_ns) {
        g_array_append_val(gaps, gap);
        return;
    }

    /* The time of the rollups is no gap. */
    struct gap head = gap, tail = gap;
    head.end_ns = plan->rolled_up.from_ns;
    tail.start_ns = plan->rolled_up.to_ns;
    if (head.end_ns - head.start_ns > SLACK_NS) {
        g_array_append_val(gaps, head);
        tail.lost = 0;
    }
    if (tail.end_ns - tail.start_ns > SLACK_NS)
        g_array_append_val(gaps, tail);
}

/* Adds a gap, clipped to the plan's ranges. */
static void add_missing(struct cursor *cursor, int64_t start_ns, int64_t end_ns, const char *reason) {
    const struct query_plan *plan = cursor->plan;
    if (plan->ranges->len == 1) {
        add_gap(cursor, start_ns, end_ns, reason, 0);
        return;
    }
    int64_t shift_ns = cursor->segment_range ? cursor->segment_range->shift_ns : plan->run->wall_offset_ns;
    for (unsigned i = 0; i < plan->ranges->len; i++) {
        const struct range *range = &g_array_index(plan->ranges, struct range, i);
        int64_t from_ns = MAX(start_ns, range->from_ns + shift_ns), to_ns = MIN(end_ns, range->to_ns + shift_ns);
        if (from_ns < to_ns)
            add_gap(cursor, from_ns, to_ns, reason, 0);
    }
}

/* A loss that overlaps several ranges is read in each, but counted only in the first. */
static void add_loss(struct cursor *cursor, int64_t start_ns, int64_t end_ns, const char *reason, uint64_t lost) {
    const struct segment_range *range = cursor->segment_range;
    const struct range *selected = (const void *)cursor->plan->ranges->data;
    bool is_counted =
        range->range > 0 && (cursor->plan->run ? start_ns <= selected[range->range - 1].to_ns + range->shift_ns
                                               : start_ns < range->from_ns);
    is_counted |= cursor->plan->counts_losses_at_start && start_ns < range->from_ns;
    add_gap(cursor, MAX(start_ns, range->from_ns), MIN(end_ns, range->to_ns), reason, is_counted ? 0 : lost);
}

static void note_damaged_names(struct cursor *cursor, bool is_certain) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&cursor->plan->mutex);
    answer_note(cursor->plan->answer,
                "a dictionary of CPU %u %s damaged: tasks, stacks or counters can have lost their names%s", cursor->cpu,
                is_certain ? "is" : "may be", cursor->plan->filters_tasks ? ", and such tasks are left out" : "");
}

/* Tasks without dictionary entries cannot be matched to the selection, so any part of the segment may be missing. */
static void report_lost_tasks(struct cursor *cursor, bool is_certain) {
    if (cursor->has_lost_tasks)
        return;
    cursor->has_lost_tasks = true;
    note_damaged_names(cursor, is_certain);
    const struct segment_range *range = cursor->segment_range;
    if (cursor->plan->filters_tasks)
        add_missing(cursor, range->segment->start_ns + range->shift_ns, range->segment->end_ns + range->shift_ns,
                    "damaged");
}

/* Scheduler records need only task entries, whose loss cursor_ref detects. */
static void report_lost_dictionary(struct cursor *cursor, bool is_certain) {
    if (cursor->ring == RING_SCHED)
        note_damaged_names(cursor, is_certain);
    else
        report_lost_tasks(cursor, is_certain);
}

/* Eviction deletes a generation from all CPUs at once, but a running daemon may be halfway through that. */
static bool others_have_older(const struct cursor *cursor, uint64_t generation) {
    const struct query_plan *plan = cursor->plan;
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++) {
        const GPtrArray *segments = shard->segments[cursor->ring];
        if (segments->len && ((const struct segment *)segments->pdata[0])->generation < generation)
            return !plan->live_ns;
    }
    return false;
}

/* A ring that begins later than a run, or than another ring, has had that part evicted. */
static bool has_aged_out(const struct cursor *cursor) {
    const struct run *run = cursor->plan->run;
    const GPtrArray *segments = cursor->shard->segments[cursor->ring];
    const struct segment *oldest = segments->len ? segments->pdata[0] : NULL;
    g_autoptr(idset) recorded = run && !oldest ? run_recorded_cpus(run) : NULL;
    bool was_recorded = run && (oldest || (recorded && idset_contains(recorded, cursor->cpu)));
    for (enum ring_kind ring = 0; !run && cursor->ring != RING_SUMMARY && ring < RING_COUNT; ring++)
        was_recorded |= ring != cursor->ring && cursor->shard->segments[ring]->len;
    return was_recorded && (!oldest || oldest->start_ns + oldest->wall_offset_ns > cursor->covered_ns) &&
           !others_have_older(cursor, oldest ? oldest->generation : UINT64_MAX);
}

static void add_gap_until(struct cursor *cursor, int64_t until_ns) {
    until_ns = MIN(until_ns, cursor->plan->end_ns);
    if (until_ns - cursor->covered_ns > SLACK_NS || (cursor->after_damage && until_ns > cursor->covered_ns))
        add_missing(cursor, cursor->covered_ns, until_ns,
                    cursor->after_damage   ? "damaged"
                    : cursor->gap_reason   ? cursor->gap_reason
                    : has_aged_out(cursor) ? "aged out"
                                           : "not recorded");
    cursor->after_damage = false;
    cursor->gap_reason = NULL;
}

static bool read_payload(struct cursor *cursor, const struct block_place *block) {
    cursor->payload.size = 0;
    return block_read(cursor->fd, block->offset, cursor->zstd, &cursor->payload, NULL) == 0;
}

/* Loads the segment's next block. Returns false, without consuming it, if a CURSOR_BREAK must come first. */
static bool enter_block(struct cursor *cursor) {
    const struct segment_range *range = cursor->segment_range;
    const struct block_place *block = &g_array_index(range->segment->blocks, struct block_place, cursor->next_block);
    int64_t start_ns = block->start_ns + range->shift_ns, end_ns = block->end_ns + range->shift_ns;
    bool has_records = block->type == BLOCK_RECORDS || block->type == BLOCK_LOSS;
    bool wanted = start_ns - cursor->lookahead_ns <= range->to_ns &&
                  (has_records ? end_ns >= range->from_ns
                               : block->type == BLOCK_DICTIONARY && cursor->next_block >= cursor->dictionary_end);
    if (wanted && block->type == BLOCK_RECORDS && cursor->is_contiguous && start_ns > cursor->covered_ns)
        return false;
    cursor->after_damage |= cursor->next_block > 0 && block[-1].offset + block[-1].size != block->offset;
    if (start_ns <= range->to_ns && segment_may_lack_dictionary(range->segment, cursor->next_block))
        report_lost_dictionary(cursor, false);
    cursor->next_block++;
    if (!wanted)
        return true;
    cursor->skipped_size += cursor->is_skipping ? block->size : 0;
    bool readable =
        (cursor->skipped_size > SKIPPED_CHECK_MAX && block->type != BLOCK_LOSS) || read_payload(cursor, block);
    struct span payload = span_of(cursor->payload.data, cursor->payload.size);
    if (!has_records) {
        cursor->dictionary_end = cursor->next_block;
        if (!readable || (!cursor->is_skipping && task_cache_load(task_registry_cache(cursor->plan->registry),
                                                                  &cursor->dictionary, payload) < 0))
            report_lost_dictionary(cursor, true);
        return true;
    }
    if (!readable && block->type == BLOCK_LOSS)
        add_loss(cursor, start_ns, end_ns, "lost", 0);
    cursor->after_damage |= !readable && block->type == BLOCK_RECORDS;
    if (!readable)
        return true;
    if (block->type == BLOCK_RECORDS) {
        add_gap_until(cursor, MIN(start_ns, range->to_ns));
        cursor->contiguous_ns = cursor->is_contiguous ? cursor->contiguous_ns : MAX(start_ns, range->from_ns);
        cursor->covered_ns = MIN(end_ns, range->to_ns);
        cursor->is_contiguous = true;
        if (cursor->progress)
            report_progress(cursor, end_ns);
        if (cursor->is_skipping)
            return true;
    }
    decoder_begin(&cursor->decoder, &cursor->dictionary, block->start_ns, payload);
    cursor->shift_ns = range->shift_ns;
    cursor->until_ns = range->to_ns - range->shift_ns;
    cursor->decoding = true;
    return true;
}

static G_GNUC_NO_INLINE void report_loss(struct cursor *cursor, int r) {
    const struct record *record = &cursor->record;
    if (r < 0)
        add_loss(cursor, cursor->decoder.delta.time_ns + cursor->segment_range->shift_ns, cursor->covered_ns, "damaged",
                 0);
    else
        add_loss(cursor, record->time_ns - record->duration_ns, record->time_ns, lost_kind_name(record->lost.kind),
                 record->lost.count);
}

static inline bool decode(struct cursor *cursor) {
    struct record *record = &cursor->record;
    cursor->undecoded_size = decoder_size_left(&cursor->decoder);
    int r = decoder_next(&cursor->decoder, record);
    if (G_LIKELY(r > 0))
        record->time_ns += cursor->segment_range->shift_ns;
    if (G_LIKELY(r > 0 && record->type != RECORD_LOST))
        return record->time_ns - cursor->lookahead_ns <= cursor->segment_range->to_ns;
    if (r != 0)
        report_loss(cursor, r);
    return r > 0;
}

static const struct segment_range *upcoming_range(const struct cursor *cursor) {
    const struct segment_range *ranges = (const void *)cursor->segment_ranges->data;
    return cursor->next_range < cursor->segment_ranges->len ? &ranges[cursor->next_range] : NULL;
}

static void open_next_range(struct cursor *cursor) {
    cursor->segment_range = upcoming_range(cursor);
    cursor->next_range++;
    cursor->next_block = 0;
    cursor->range_bytes_done = 0;
    if (cursor->fd >= 0)
        return;
    task_cache_clear_dictionary(&cursor->dictionary);
    cursor->dictionary_end = 0;
    cursor->has_lost_tasks = false;
    g_ptr_array_set_size(cursor->refs, 0);
    struct segment *segment = cursor->segment_range->segment;
    cursor->fd = segment_open(cursor->plan->store, segment);
    if (cursor->fd >= 0)
        return;
    cursor->gap_reason = cursor->fd == -ENOENT ? "aged out" : "unreadable";
    if (cursor->is_contiguous)
        return;
    int64_t end_ns = segment->end_ns + cursor->segment_range->shift_ns;
    add_missing(cursor, cursor->covered_ns, end_ns, g_steal_pointer(&cursor->gap_reason));
    cursor->covered_ns = MAX(cursor->covered_ns, end_ns);
}

static bool may_grow(const struct query_plan *plan, const struct segment *segment) {
    return !segment->index_offset && !(plan->run && plan->run->end_ns) && plan->live_ns &&
           plan->live_ns - segment->wall_offset_ns - segment->end_ns < ABANDONED_NS;
}

static void finish(struct cursor *cursor) {
    const struct query_plan *plan = cursor->plan;
    if (cursor->after_damage || cursor->gap_reason || !cursor->segment_range ||
        !may_grow(plan, cursor->segment_range->segment) || plan->end_ns - cursor->covered_ns > UNFLUSHED_NS)
        add_gap_until(cursor, plan->end_ns);
    cursor->ended = true;
}

static enum cursor_step end_contiguous(struct cursor *cursor) {
    cursor->is_contiguous = false;
    return CURSOR_BREAK;
}

static G_GNUC_NO_INLINE enum cursor_step next_block(struct cursor *cursor) {
    for (cursor->decoding = false;;) {
        if (cursor->decoding && (cursor->decoding = decode(cursor)))
            return CURSOR_RECORD;
        const struct segment_range *upcoming = upcoming_range(cursor);
        if (cursor->fd >= 0 && cursor->next_block < cursor->segment_range->segment->blocks->len) {
            if (!enter_block(cursor))
                return end_contiguous(cursor);
        } else if (cursor->fd >= 0 && (!upcoming || upcoming->segment != cursor->segment_range->segment)) {
            fd_close(&cursor->fd);
            return CURSOR_SEGMENT_END;
        } else if (cursor->is_contiguous && (!upcoming || upcoming->range != cursor->segment_range->range)) {
            return end_contiguous(cursor);
        } else if (upcoming) {
            open_next_range(cursor);
        } else {
            if (!cursor->ended)
                finish(cursor);
            return CURSOR_END;
        }
    }
}

enum cursor_step cursor_next(struct cursor *cursor) {
    return G_LIKELY(cursor->decoding && decode(cursor)) ? CURSOR_RECORD : next_block(cursor);
}

void cursor_skip_rest(struct cursor *cursor) {
    cursor->is_skipping = true;
    while (cursor_next(cursor)) {
    }
}

const struct task_ref *cursor_ref(struct cursor *cursor, const struct task_info *task) {
    if (!task)
        return NULL;
    if (G_UNLIKELY(task->entry.id >= cursor->refs->len))
        g_ptr_array_set_size(cursor->refs, (int)task->entry.id + 1);
    const struct task_ref **ref = (const struct task_ref **)&cursor->refs->pdata[task->entry.id];
    if (G_LIKELY(*ref))
        return *ref;
    if (task_is_unknown(task))
        report_lost_tasks(cursor, true);
    *ref = task_registry_get(cursor->plan->registry, task, cursor->segment_range->boot, cursor->record.time_ns);
    return *ref;
}

const struct task_ref *cursor_selected_ref(struct cursor *cursor) {
    const struct task_ref *ref = cursor_is_inside(cursor) ? cursor_ref(cursor, cursor->record.task) : NULL;
    return ref && ref->selected ? ref : NULL;
}
