/* The inside of a ring_writer, so that switches and wake-ups can be added inline: they come by the million. */
#pragma once

#include "writer/write_queue.h"

enum {
    QUEUED_RECORD_SIZE = 8 /* estimated encoded bytes */
};

/* The inline functions use only the first cache line. */
struct ring_writer {
    struct write_queue_stream stream;
    struct entry_table *entries; /* of its group */
    int64_t latest_ns;
    uint32_t block_size, block_records;
    uint32_t block_limit; /* the size at which the block ends; 0 while none is open */
    bool recording;

    int64_t block_start_ns;
    struct ring_set *set;
    struct ring_group *group;
    void (*checkpoint)(void *context, int64_t time_ns);
    void *checkpoint_context;
    struct segment_writer *segment; /* allocated separately, since another thread may be writing to it */
};

/* Ends a block that is full, and opens one if none is open. */
void ring_writer_prepare_block(struct ring_writer *ring, int64_t time_ns);

/* Adds a record to a scheduler ring. The caller sets the fields that its type uses, before it adds another. */
static inline struct queued_record *ring_writer_append(struct ring_writer *ring, enum record_type type,
                                                       int64_t time_ns) {
    if (G_UNLIKELY(ring->block_size >= ring->block_limit))
        ring_writer_prepare_block(ring, time_ns);
    ring->block_size += QUEUED_RECORD_SIZE;
    ring->block_records++;
    ring->latest_ns = MAX(ring->latest_ns, time_ns);
    struct queued_record *queued = write_queue_append(&ring->stream);
    queued->time_ns = time_ns;
    queued->type = (uint8_t)type;
    return queued;
}

/* The slow path of ring_writer_task_handle. */
uint32_t ring_writer_add_task(struct ring_writer *ring, const struct task_info *task);

/* For the record that was appended last; 0 for NULL. */
static inline uint32_t ring_writer_task_handle(struct ring_writer *ring, const struct task_info *task) {
    return task ? entry_table_recent_task(ring->entries, task) ?: ring_writer_add_task(ring, task) : 0;
}
