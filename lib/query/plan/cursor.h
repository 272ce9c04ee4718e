/* Reads one ring of one shard over a plan's window, and reports every gap to the plan.
 * Each of the plan's ranges is read separately, after a CURSOR_BREAK, so records from before a range may repeat. */
#pragma once

#include "format/decoder.h"
#include "query/plan/query_plan.h"

enum cursor_step {
    CURSOR_END,
    CURSOR_RECORD,
    CURSOR_BREAK,       /* the next records are not contiguous with `covered_ns`; also precedes CURSOR_END */
    CURSOR_SEGMENT_END, /* dictionary entries and stack nodes are about to become invalid */
};

struct cursor {
    struct record record; /* its time is on the time axis, and may be before the window but not after it */
    const struct segment_range *segment_range;
    struct dictionary dictionary;
    int64_t contiguous_ns, covered_ns; /* the start and end of the contiguous time being read */
    uint32_t cpu;
    bool quiet;           /* set on a second pass, so that gaps are not reported twice */
    int64_t lookahead_ns; /* set to read this far past the window, for intervals that cross its end */

    /* Private. */
    struct query_plan *plan;
    const struct shard *shard;
    const GArray *segment_ranges;
    enum ring_kind ring;
    unsigned next_range, next_block;
    unsigned dictionary_end; /* the segment's dictionary blocks before this one have been loaded */
    int fd;
    bool decoding, is_contiguous, after_damage, ended;
    bool is_skipping;
    uint64_t skipped_size;
    bool has_lost_tasks;    /* in this segment */
    const char *gap_reason; /* why a listed segment could not be opened, as when it was just evicted */
    struct decoder decoder;
    int64_t shift_ns, until_ns; /* the segment range's shift, and its end on the segment's clock */
    size_t undecoded_size;      /* before the record */
    struct bytes payload;
    ZSTD_DCtx *zstd;
    GPtrArray *refs; /* by task id */
    struct progress *progress;
    uint64_t bytes_left, range_bytes_done; /* progress in bytes: unreported; reported of this segment range */
};

struct cursor *cursor_new(struct query_plan *plan, const struct shard *shard, enum ring_kind ring);

/* Reads the plan's `whole` as one range, to include intervals that begin before a range or end after it. */
struct cursor *cursor_new_whole(struct query_plan *plan, const struct shard *shard, enum ring_kind ring);

void cursor_free(struct cursor *cursor);
DEFINE_AUTOPTR(cursor, cursor_free);

enum cursor_step cursor_next(struct cursor *cursor);

/* Goes to the end without decoding records, so that the gaps are still reported. */
void cursor_skip_rest(struct cursor *cursor);

/* A faster cursor_next for consecutive switches and wake-ups. Of the cursor's own record it sets only the time.
 * If it returns false, call cursor_next. */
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

/* The task ref for a task of the current segment; NULL for the idle task. */
const struct task_ref *cursor_ref(struct cursor *cursor, const struct task_info *task);

/* The same by the task's id. */
static inline const struct task_ref *cursor_ref_with_id(struct cursor *cursor, uint32_t id) {
    if (G_LIKELY(id < cursor->refs->len && cursor->refs->pdata[id]) || !id)
        return id ? cursor->refs->pdata[id] : NULL;
    return cursor_ref(cursor, (const struct task_info *)dictionary_entry(&cursor->dictionary, ENTRY_TASK, id));
}

/* The record's task ref, if the record is in the window and the task is selected; else NULL. */
const struct task_ref *cursor_selected_ref(struct cursor *cursor);
