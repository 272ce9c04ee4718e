#include "query/plan/cursor.h"

#include "base/cpu_count.h"
#include "base/fd.h"
#include "base/units.h"

/* Rings of a running daemon reach the disk at different moments, up to this far apart. */
#define UNFLUSHED_NS (1100 * NS_PER_MS)

/* A segment that has not grown for this long has lost its daemon. */
#define ABANDONED_NS (5 * NS_PER_S)

/* Each daemon measures the offset between the clocks anew, so windows and data can be this far out of step. */
#define SLACK_NS (100 * NS_PER_US)

/* When the rest is skipped, so much of it is still read, to find damage. */
#define SKIPPED_CHECK_MAX (16 * MIB)

/* How things stand after a record. */
struct standing {
    unsigned next_piece, next_block;
    uint64_t size_left, after_damage;
    int64_t stretch_ns, covered_ns;
};

struct meeting {
    uint32_t id;
    const struct actor *actor;
    int64_t time_ns;
};

/* What a cursor holds back while it is ahead of another. */
struct lead {
    struct cursor_place place;
    struct standing offer;
    uint64_t work; /* that was left at its start */
    GArray *gaps;
    GArray *meetings; /* in the segment of the offer, where the other may have met the same tasks earlier */
};

static void lead_free(struct lead *lead) {
    g_array_unref(lead->gaps);
    g_array_unref(lead->meetings);
    g_free(lead);
}

/* About how many of a piece's bytes lie before a time on the axis. */
static uint64_t work_before(const struct piece *piece, int64_t time_ns) {
    const struct segment *segment = piece->segment;
    double start = (double)segment->start_ns + (double)piece->shift_ns,
           end = (double)segment->end_ns + (double)piece->shift_ns;
    double part = MIN((double)MIN(time_ns, piece->to_ns), end) - MAX((double)piece->from_ns, start);
    return part > 0 ? (uint64_t)((double)segment->size * part / (end - start)) : 0;
}

static uint64_t work_of(const struct shard *shard, enum ring_kind ring, bool unbroken) {
    const GArray *pieces = unbroken ? shard->wholes[ring] : shard->pieces[ring];
    uint64_t work = 0;
    for (unsigned i = 0; i < pieces->len; i++)
        work += work_before(&g_array_index(pieces, struct piece, i), FAR_NS);
    return work;
}

uint64_t cursor_unbroken_size(const struct shard *shard, enum ring_kind ring) {
    return work_of(shard, ring, true);
}

/* An analysis reads a ring on all selected shards, so the first cursor of each such pass announces the whole. */
static void announce_work(struct cursor *cursor, bool unbroken) {
    struct scope *scope = cursor->scope;
    uint64_t total = 0;
    unsigned selected = 0;
    for (const struct shard *shard = scope->shards; shard < scope->shards + scope->shard_count; shard++)
        selected += shard->selected;
    bool is_first = selected && scope->cursors[cursor->ring]++ % selected == 0;
    for (const struct shard *shard = scope->shards; is_first && shard < scope->shards + scope->shard_count; shard++)
        total += shard->selected ? work_of(shard, cursor->ring, unbroken) : 0;
    cursor->progress = scope->answer->progress;
    cursor->work_left = work_of(cursor->shard, cursor->ring, unbroken);
    progress_expect(cursor->progress, total);
}

static void report_work(struct cursor *cursor, int64_t time_ns) {
    uint64_t reached = MAX(work_before(cursor->piece, time_ns), cursor->piece_work);
    uint64_t amount = MIN(reached - cursor->piece_work, cursor->work_left);
    cursor->piece_work = reached;
    cursor->work_left -= amount;
    progress_advance(cursor->progress, amount);
}

static struct cursor *make_cursor(struct scope *scope, const struct shard *shard, enum ring_kind ring, bool unbroken) {
    struct cursor cursor = {.scope = scope,
                            .shard = shard,
                            .pieces = unbroken ? shard->wholes[ring] : shard->pieces[ring],
                            .cpu = shard->cpu,
                            .ring = ring,
                            .fd = -1,
                            .covered_ns = scope->start_ns,
                            .zstd = ZSTD_createDCtx(),
                            .actors = g_ptr_array_new()};
    return copy_apart(&cursor, sizeof cursor);
}

static struct cursor *announce(struct cursor *cursor, bool unbroken) {
    if (cursor->scope->answer->progress && cursor->shard->selected)
        announce_work(cursor, unbroken);
    return cursor;
}

struct cursor *cursor_new(struct scope *scope, const struct shard *shard, enum ring_kind ring) {
    return announce(make_cursor(scope, shard, ring, false), false);
}

struct cursor *cursor_new_unbroken(struct scope *scope, const struct shard *shard, enum ring_kind ring) {
    return announce(make_cursor(scope, shard, ring, true), true);
}

void cursor_free(struct cursor *cursor) {
    if (!cursor)
        return;
    progress_advance(cursor->progress, cursor->lead ? 0 : cursor->work_left);
    g_clear_pointer(&cursor->lead, lead_free);
    fd_close(&cursor->fd);
    task_pool_clear_dictionary(&cursor->dictionary);
    decoder_clear(&cursor->decoder);
    bytes_clear(&cursor->payload);
    ZSTD_freeDCtx(cursor->zstd);
    g_ptr_array_unref(cursor->actors);
    g_aligned_free(cursor);
}

static void add_gap(struct cursor *cursor, int64_t start_ns, int64_t end_ns, const char *reason, uint64_t lost) {
    struct scope *scope = cursor->scope;
    struct gap gap = {
        MAX(start_ns, scope->start_ns), MIN(end_ns, scope->end_ns), reason, cursor->cpu, cursor->ring, lost};
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&scope->mutex);
    if (!cursor->quiet && gap.start_ns <= gap.end_ns)
        g_array_append_val(cursor->lead ? cursor->lead->gaps : scope->gaps, gap);
}

/* Time between the ranges is not missing. */
static void add_missing(struct cursor *cursor, int64_t start_ns, int64_t end_ns, const char *reason) {
    const struct scope *scope = cursor->scope;
    if (scope->ranges->len == 1) {
        add_gap(cursor, start_ns, end_ns, reason, 0);
        return;
    }
    int64_t shift_ns = cursor->piece ? cursor->piece->shift_ns : scope->run->wall_offset_ns;
    for (unsigned i = 0; i < scope->ranges->len; i++) {
        const struct range *range = &g_array_index(scope->ranges, struct range, i);
        int64_t from_ns = MAX(start_ns, range->from_ns + shift_ns), to_ns = MIN(end_ns, range->to_ns + shift_ns);
        if (from_ns < to_ns)
            add_gap(cursor, from_ns, to_ns, reason, 0);
    }
}

/* A loss that reaches into several ranges is met in each, and counted in the first. */
static void add_loss(struct cursor *cursor, int64_t start_ns, int64_t end_ns, const char *reason, uint64_t lost) {
    const struct piece *piece = cursor->piece;
    const struct range *ranges = (const void *)cursor->scope->ranges->data;
    bool is_counted = piece->range > 0 && start_ns <= ranges[piece->range - 1].to_ns + piece->shift_ns;
    add_gap(cursor, MAX(start_ns, piece->from_ns), MIN(end_ns, piece->to_ns), reason, is_counted ? 0 : lost);
}

static void note_damaged_names(struct cursor *cursor, bool is_certain) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&cursor->scope->mutex);
    answer_note(cursor->scope->answer,
                "a dictionary of CPU %u %s damaged: tasks, stacks or counters can have lost their names%s", cursor->cpu,
                is_certain ? "is" : "may be", cursor->scope->filters_tasks ? ", and such tasks are left out" : "");
}

/* Nobody can tell whether tasks without names belong to the selection, so it may lack any part of the segment. */
static void lose_tasks(struct cursor *cursor, bool is_certain) {
    if (cursor->has_lost_tasks)
        return;
    cursor->has_lost_tasks = true;
    note_damaged_names(cursor, is_certain);
    const struct piece *piece = cursor->piece;
    if (cursor->scope->filters_tasks)
        add_missing(cursor, piece->segment->start_ns + piece->shift_ns, piece->segment->end_ns + piece->shift_ns,
                    "damaged");
}

/* The scheduler's records need only tasks, whose loss shows when they are met. */
static void lose_dictionary(struct cursor *cursor, bool is_certain) {
    if (cursor->ring == RING_SCHED)
        note_damaged_names(cursor, is_certain);
    else
        lose_tasks(cursor, is_certain);
}

/* The budget takes a generation from all cores at once. A daemon may be halfway through that. */
static bool others_reach_further(const struct cursor *cursor, uint64_t generation) {
    const struct scope *scope = cursor->scope;
    for (const struct shard *shard = scope->shards; shard < scope->shards + scope->shard_count; shard++) {
        const GPtrArray *segments = shard->segments[cursor->ring];
        if (segments->len && ((const struct segment *)segments->pdata[0])->generation < generation)
            return !scope->live_ns;
    }
    return false;
}

/* A ring that begins later than a run, or than another ring, has lost that part to the budget. */
static bool has_aged_out(const struct cursor *cursor) {
    const struct run *run = cursor->scope->run;
    const GPtrArray *segments = cursor->shard->segments[cursor->ring];
    const struct segment *oldest = segments->len ? segments->pdata[0] : NULL;
    g_autoptr(idset) recorded = run && !oldest ? run_recorded_cpus(run) : NULL;
    bool was_recorded = run && (oldest || (recorded && idset_contains(recorded, cursor->cpu)));
    for (enum ring_kind ring = 0; !run && cursor->ring != RING_SUMMARY && ring < RING_COUNT; ring++)
        was_recorded |= ring != cursor->ring && cursor->shard->segments[ring]->len;
    return was_recorded && (!oldest || oldest->start_ns + oldest->wall_offset_ns > cursor->covered_ns) &&
           !others_reach_further(cursor, oldest ? oldest->generation : UINT64_MAX);
}

static void add_hole(struct cursor *cursor, int64_t until_ns) {
    until_ns = MIN(until_ns, cursor->scope->end_ns);
    if (until_ns - cursor->covered_ns > SLACK_NS || (cursor->after_damage && until_ns > cursor->covered_ns))
        add_missing(cursor, cursor->covered_ns, until_ns,
                    cursor->after_damage   ? "damaged"
                    : cursor->hole_reason  ? cursor->hole_reason
                    : has_aged_out(cursor) ? "aged out"
                                           : "not recorded");
    cursor->after_damage = false;
    cursor->hole_reason = NULL;
}

static bool read_payload(struct cursor *cursor, const struct block_place *block) {
    cursor->payload.size = 0;
    return block_read(cursor->fd, block->offset, cursor->zstd, &cursor->payload, NULL) == 0;
}

/* Takes in the next block of the segment. Returns false, and leaves it for next time, if a break must come first. */
static bool enter_block(struct cursor *cursor) {
    const struct piece *piece = cursor->piece;
    const struct block_place *block = &g_array_index(piece->segment->blocks, struct block_place, cursor->next_block);
    int64_t start_ns = block->start_ns + piece->shift_ns, end_ns = block->end_ns + piece->shift_ns;
    bool has_records = block->type == BLOCK_RECORDS || block->type == BLOCK_LOSS;
    bool wanted = start_ns - cursor->lookahead_ns <= piece->to_ns &&
                  (has_records ? end_ns >= piece->from_ns
                               : block->type == BLOCK_DICTIONARY && cursor->next_block >= cursor->dictionary_end);
    const struct cursor_place *place = cursor->lead ? &cursor->lead->place : NULL;
    wanted &= !has_records || !place || cursor->next_piece > place->piece + 1 || cursor->next_block >= place->block;
    if (wanted && block->type == BLOCK_RECORDS && cursor->in_stretch && start_ns > cursor->covered_ns)
        return false;
    cursor->after_damage |= cursor->next_block > 0 && block[-1].offset + block[-1].size != block->offset;
    if (start_ns <= piece->to_ns && segment_may_lack_dictionary(piece->segment, cursor->next_block))
        lose_dictionary(cursor, false);
    cursor->next_block++;
    if (!wanted)
        return true;
    cursor->skipped_size += cursor->skips ? block->size : 0;
    bool readable =
        (cursor->skipped_size > SKIPPED_CHECK_MAX && block->type != BLOCK_LOSS) || read_payload(cursor, block);
    struct span payload = span_of(cursor->payload.data, cursor->payload.size);
    if (!has_records) {
        cursor->dictionary_end = cursor->next_block;
        if (!readable ||
            (!cursor->skips && task_pool_load(roster_pool(cursor->scope->roster), &cursor->dictionary, payload) < 0))
            lose_dictionary(cursor, true);
        return true;
    }
    if (!readable && block->type == BLOCK_LOSS)
        add_loss(cursor, start_ns, end_ns, "lost", 0);
    cursor->after_damage |= !readable && block->type == BLOCK_RECORDS;
    if (!readable)
        return true;
    if (block->type == BLOCK_RECORDS) {
        add_hole(cursor, MIN(start_ns, piece->to_ns));
        cursor->stretch_ns = cursor->in_stretch ? cursor->stretch_ns : MAX(start_ns, piece->from_ns);
        cursor->covered_ns = MIN(end_ns, piece->to_ns);
        cursor->in_stretch = true;
        if (cursor->progress)
            report_work(cursor, end_ns);
        if (cursor->skips)
            return true;
    }
    decoder_begin(&cursor->decoder, &cursor->dictionary, block->start_ns, payload);
    cursor->shift_ns = piece->shift_ns;
    cursor->until_ns = piece->to_ns - piece->shift_ns;
    cursor->decoding = true;
    return true;
}

static G_GNUC_NO_INLINE void report_trouble(struct cursor *cursor, int r) {
    const struct record *record = &cursor->record;
    if (r < 0)
        add_loss(cursor, cursor->decoder.codec.time_ns + cursor->piece->shift_ns, cursor->covered_ns, "damaged", 0);
    else
        add_loss(cursor, record->time_ns - record->duration_ns, record->time_ns, lost_kind_name(record->lost.kind),
                 record->lost.count);
}

static inline bool decode(struct cursor *cursor) {
    struct record *record = &cursor->record;
    cursor->undecoded_size = decoder_size_left(&cursor->decoder);
    int r = decoder_next(&cursor->decoder, record);
    if (G_LIKELY(r > 0))
        record->time_ns += cursor->piece->shift_ns;
    if (G_LIKELY(r > 0 && record->type != RECORD_LOST))
        return record->time_ns - cursor->lookahead_ns <= cursor->piece->to_ns;
    if (r != 0)
        report_trouble(cursor, r);
    return r > 0;
}

static const struct piece *upcoming_piece(const struct cursor *cursor) {
    const GArray *pieces = cursor->pieces;
    return cursor->next_piece < pieces->len ? &g_array_index(pieces, struct piece, cursor->next_piece) : NULL;
}

static void open_piece(struct cursor *cursor) {
    cursor->piece = upcoming_piece(cursor);
    cursor->next_piece++;
    cursor->next_block = 0;
    cursor->piece_work = 0;
    if (cursor->fd >= 0)
        return;
    task_pool_clear_dictionary(&cursor->dictionary);
    cursor->dictionary_end = 0;
    cursor->has_lost_tasks = false;
    g_ptr_array_set_size(cursor->actors, 0);
    const struct segment *segment = cursor->piece->segment;
    cursor->fd = segment_open(cursor->scope->store, cursor->piece->segment);
    if (cursor->fd >= 0)
        return;
    cursor->hole_reason = cursor->fd == -ENOENT ? "aged out" : "unreadable";
    if (cursor->in_stretch)
        return;
    int64_t end_ns = segment->end_ns + cursor->piece->shift_ns;
    add_missing(cursor, cursor->covered_ns, end_ns, g_steal_pointer(&cursor->hole_reason));
    cursor->covered_ns = MAX(cursor->covered_ns, end_ns);
}

static bool may_grow(const struct scope *scope, const struct segment *segment) {
    return !segment->index_offset && !(scope->run && scope->run->end_ns) && scope->live_ns &&
           scope->live_ns - segment->wall_offset_ns - segment->end_ns < ABANDONED_NS;
}

static void finish(struct cursor *cursor) {
    const struct scope *scope = cursor->scope;
    if (cursor->after_damage || cursor->hole_reason || !cursor->piece || !may_grow(scope, cursor->piece->segment) ||
        scope->end_ns - cursor->covered_ns > UNFLUSHED_NS)
        add_hole(cursor, scope->end_ns);
    cursor->ended = true;
}

static enum cursor_step take_break(struct cursor *cursor) {
    cursor->in_stretch = false;
    return CURSOR_BREAK;
}

static G_GNUC_NO_INLINE enum cursor_step next_block(struct cursor *cursor) {
    for (cursor->decoding = false;;) {
        if (cursor->decoding && (cursor->decoding = decode(cursor)))
            return CURSOR_RECORD;
        const struct piece *upcoming = upcoming_piece(cursor);
        if (cursor->fd >= 0 && cursor->next_block < cursor->piece->segment->blocks->len) {
            if (!enter_block(cursor))
                return take_break(cursor);
        } else if (cursor->fd >= 0 && (!upcoming || upcoming->segment != cursor->piece->segment)) {
            fd_close(&cursor->fd);
            return CURSOR_SEGMENT_END;
        } else if (cursor->in_stretch && (!upcoming || upcoming->range != cursor->piece->range)) {
            return take_break(cursor);
        } else if (upcoming) {
            open_piece(cursor);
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
    cursor->skips = true;
    while (cursor_next(cursor)) {
    }
}

const struct actor *cursor_actor(struct cursor *cursor, const struct task_info *task) {
    if (!task)
        return NULL;
    if (G_UNLIKELY(task->entry.id >= cursor->actors->len))
        g_ptr_array_set_size(cursor->actors, (int)task->entry.id + 1);
    const struct actor **actor = (const struct actor **)&cursor->actors->pdata[task->entry.id];
    if (G_LIKELY(*actor))
        return *actor;
    if (task_is_unknown(task))
        lose_tasks(cursor, true);
    int64_t time_ns = cursor->record.time_ns;
    bool is_held_back = cursor->lead && cursor->lead->offer.next_piece == cursor->next_piece;
    *actor = roster_meet(cursor->scope->roster, task, cursor->piece->boot, is_held_back ? INT64_MIN : time_ns);
    if (is_held_back)
        g_array_append_vals(cursor->lead->meetings, &(struct meeting){(uint32_t)task->entry.id, *actor, time_ns}, 1);
    return *actor;
}

const struct actor *cursor_selected_actor(struct cursor *cursor) {
    const struct actor *actor = cursor_is_inside(cursor) ? cursor_actor(cursor, cursor->record.task) : NULL;
    return actor && actor->selected ? actor : NULL;
}

struct cursor *cursor_new_ahead(const struct cursor *behind, struct cursor_place place) {
    struct cursor *cursor = make_cursor(behind->scope, behind->shard, behind->ring, false);
    struct lead lead = {place, .work = behind->work_left, .gaps = g_array_new(FALSE, FALSE, sizeof(struct gap)),
                        .meetings = g_array_new(FALSE, FALSE, sizeof(struct meeting))};
    cursor->lead = g_memdup2(&lead, sizeof lead);
    cursor->pieces = behind->pieces;
    cursor->next_piece = place.piece;
    cursor->piece = upcoming_piece(cursor);
    cursor->in_stretch = true;
    cursor->stretch_ns = place.stretch_ns;
    cursor->covered_ns = FAR_NS;
    return cursor;
}

static struct standing standing_of(const struct cursor *cursor) {
    return (struct standing){cursor->next_piece,   cursor->next_block, decoder_size_left(&cursor->decoder),
                             cursor->after_damage, cursor->stretch_ns, cursor->covered_ns};
}

void cursor_offer(struct cursor *ahead) {
    ahead->lead->offer = standing_of(ahead);
    g_array_set_size(ahead->lead->gaps, 0);
    ahead->progress = ahead->scope->answer->progress;
    ahead->work_left = ahead->lead->work;
    ahead->piece_work = work_before(ahead->piece, ahead->covered_ns);
}

/* A task is dated by the first time that it is met in each segment. */
static void join_meetings(struct cursor *ahead, const struct cursor *behind) {
    const GPtrArray *met = behind->actors;
    for (unsigned i = 0; i < ahead->lead->meetings->len; i++) {
        const struct meeting *meeting = &g_array_index(ahead->lead->meetings, struct meeting, i);
        if (meeting->id >= met->len || !met->pdata[meeting->id])
            roster_date(ahead->scope->roster, meeting->actor, meeting->time_ns);
    }
    if (ahead->piece != behind->piece)
        return;
    g_ptr_array_set_size(ahead->actors, (int)MAX(ahead->actors->len, met->len));
    for (unsigned id = 0; id < met->len; id++)
        ahead->actors->pdata[id] = ahead->actors->pdata[id] ?: met->pdata[id];
}

bool cursor_take_over(struct cursor *ahead, struct cursor *behind) {
    const struct lead *lead = ahead->lead;
    struct standing standing = standing_of(behind);
    if (!behind->decoding || memcmp(&standing, &lead->offer, sizeof standing) != 0 ||
        ahead->piece->shift_ns != behind->piece->shift_ns)
        return false;
    join_meetings(ahead, behind);
    ahead->work_left = behind->work_left - MIN(lead->work - ahead->work_left, behind->work_left);
    behind->work_left = 0;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&ahead->scope->mutex);
    g_array_append_vals(ahead->scope->gaps, lead->gaps->data, lead->gaps->len);
    g_clear_pointer(&ahead->lead, lead_free);
    return true;
}
