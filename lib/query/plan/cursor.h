/* Reads one ring of one shard through a plan's window, and tells the plan of every gap on the way.
 * Each of the plan's ranges is read as a window of its own, after a break, so records before it may come again. */
#pragma once

#include "format/decoder.h"
#include "query/plan/query_plan.h"

enum cursor_step {
    CURSOR_END,
    CURSOR_RECORD,
    CURSOR_BREAK,       /* what follows does not join on to `covered_ns`; also comes before the end */
    CURSOR_SEGMENT_END, /* dictionary entries and stack nodes are about to become invalid */
};

/* A block of records, and the start of the unbroken time in which it lies. */
struct cursor_place {
    unsigned segment_range, block;
    int64_t stretch_ns;
};

struct cursor {
    struct record record; /* its time is on the axis, and may lie before the window but not after it */
    const struct segment_range *segment_range;
    struct dictionary dictionary;
    int64_t stretch_ns, covered_ns; /* the start and end of the unbroken time that is being read */
    uint32_t cpu;
    bool quiet; /* set it to keep a second reading from reporting gaps again */
    int64_t
        lookahead_ns; /* set it to get records for so long after the window, as those of intervals that cross its end */

    /* Its own. */
    struct query_plan *plan;
    const struct shard *shard;
    const GArray *segment_ranges;
    enum ring_kind ring;
    unsigned next_segment_range, next_block;
    unsigned dictionary_end; /* the segment's dictionary blocks before this one have been loaded */
    int fd;
    bool decoding, in_stretch, after_damage, ended;
    bool skips;
    uint64_t skipped_size;
    bool has_lost_tasks;     /* in this segment */
    const char *hole_reason; /* why a segment that was listed could not be opened, as when the ring has overtaken us */
    struct decoder decoder;
    int64_t shift_ns, until_ns; /* the piece's shift, and its end on the segment's clock */
    size_t undecoded_size;      /* before the record */
    struct bytes payload;
    ZSTD_DCtx *zstd;
    GPtrArray *refs; /* by task id */
    struct progress *progress;
    uint64_t work_left, segment_range_work; /* not yet reported; and reported of this piece */
    struct speculation *speculation;        /* while it is ahead of another */
};

struct cursor *cursor_new(struct query_plan *plan, const struct shard *shard, enum ring_kind ring);

/* Reads the plan's `whole` in one go, so that what began before a range, or ends after it, is seen to. */
struct cursor *cursor_new_unbroken(struct query_plan *plan, const struct shard *shard, enum ring_kind ring);

/* About how many bytes such a cursor reads. */
uint64_t cursor_unbroken_size(const struct shard *shard, enum ring_kind ring);

/* A second cursor on the same records, which starts at a later block. The plan learns nothing from it unless it takes
 * over. The pieces' segments must have been opened before, if the two are to be used at once. */
struct cursor *cursor_new_ahead(const struct cursor *behind, struct cursor_place place);

/* Says that a cursor that is ahead would take over after the present record. */
void cursor_offer(struct cursor *ahead);

/* If `behind` has come to that record, and agrees on how things stand there, makes `ahead` the cursor that `behind`
 * would have become by reading on. */
bool cursor_take_over(struct cursor *ahead, struct cursor *behind);

/* Whether the record lies in that block or a later one. */
static inline bool cursor_has_reached(const struct cursor *cursor, const struct cursor_place *place) {
    return cursor->next_segment_range > place->segment_range + 1 ||
           (cursor->next_segment_range == place->segment_range + 1 && cursor->next_block > place->block);
}

void cursor_free(struct cursor *cursor);
DEFINE_AUTOPTR(cursor, cursor_free);

enum cursor_step cursor_next(struct cursor *cursor);

/* Goes to the end without decoding records, so that the plan still hears of the gaps. */
void cursor_skip_rest(struct cursor *cursor);

/* A quicker cursor_next for as long as switches and wake-ups follow each other. It sets only the time of the cursor's
 * own record. If it returns false, cursor_next says what comes next. */
static inline bool cursor_next_coded(struct cursor *cursor, struct coded_record *record) {
    if (!cursor->decoding || !decoder_next_coded(&cursor->decoder, cursor->until_ns, record))
        return false;
    cursor->record.time_ns = record->time_ns + cursor->shift_ns;
    return true;
}

/* Whether the record lies in the window. */
static inline bool cursor_is_inside(const struct cursor *cursor) {
    return cursor->record.time_ns >= cursor->segment_range->from_ns;
}

/* The bytes that the record takes before compression. */
static inline size_t cursor_record_size(const struct cursor *cursor) {
    return cursor->undecoded_size - decoder_size_left(&cursor->decoder);
}

/* The actor for a task of the current segment; NULL for the idle task. */
const struct task_ref *cursor_ref(struct cursor *cursor, const struct task_info *task);

/* The same by the task's id. */
static inline const struct task_ref *cursor_ref_with_id(struct cursor *cursor, uint32_t id) {
    if (G_LIKELY(id < cursor->refs->len && cursor->refs->pdata[id]) || !id)
        return id ? cursor->refs->pdata[id] : NULL;
    return cursor_ref(cursor, (const struct task_info *)dictionary_entry(&cursor->dictionary, ENTRY_TASK, id));
}

/* The actor of the record if it is in the window and of a selected task; else NULL. */
const struct task_ref *cursor_selected_ref(struct cursor *cursor);
