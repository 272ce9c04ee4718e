/* Work for segment writers that waits to be done in batches, a shard at a time, so that what a shard needs is in the
 * cache meanwhile. One thread adds to it. On a large host under load, threads do one batch while the next fills.
 * There are only those two, so that a slow disk holds up the caller and takes no more memory. */
#pragma once

#include "writer/segment_writer.h"

/* Besides records, a lane takes these. Each stands for the call of that name, and has the block's end or start, or the
 * loss's end, as its time. */
enum backlog_command {
    BACKLOG_BEGIN_BLOCK = RECORD_TYPE_COUNT,
    BACKLOG_END_BLOCK, /* value: the count of records */
    BACKLOG_ADD_LOSS,  /* detail: the kind; duration_ns; value: the count */
    BACKLOG_CLOSE,
};

/* Carries out a command at once. */
void backlog_obey(struct segment_writer *writer, struct workbench *bench, const struct flat_record *command);

struct backlog;

/* The work for one segment writer. All zeros is one that is in no backlog. */
struct backlog_lane {
    struct flat_record *next, *end;
    struct backlog *backlog;
    unsigned index;
};

/* `catalog` is published before each batch. */
struct backlog *backlog_new(struct catalog *catalog);

/* Drops work that has not been submitted. */
void backlog_free(struct backlog *backlog);

/* The lane and the writer must stay where they are. From now on, the caller may touch the writer only between
 * backlog_finish and the next piece of work. */
void backlog_add_lane(struct backlog *backlog, struct backlog_lane *lane, struct segment_writer *writer);

/* The slow part of backlog_append. */
void backlog_extend(struct backlog_lane *lane);

/* The place for a lane's next record or command, to be filled before any other call. */
static inline struct flat_record *backlog_append(struct backlog_lane *lane) {
    if (G_UNLIKELY(lane->next == lane->end))
        backlog_extend(lane);
    /* There are more lanes than the processor follows by itself. */
    __builtin_prefetch(lane->next + 2, 1);
    return lane->next++;
}

/* Has all that waits done: soon if the load is high, else before it returns. */
void backlog_submit(struct backlog *backlog);

/* Returns once all has been done. */
void backlog_finish(struct backlog *backlog);
