/* Writes records into a store's rings. One thread uses it, and adds records in time order across all CPUs; but see
 * store_writer_group_samples. A write that fails is not an error to the caller: it becomes a LOST record once the disk
 * works again. */
#pragma once

#include "base/clock.h"
#include "format/entry_table.h"
#include "writer/retention.h"

struct store_writer;

/* One ring of one shard. */
struct ring_writer;

/* Called before the first record of each block, to add a checkpoint: records of the state at `time_ns`. */
typedef void checkpoint_fn(void *context, int64_t time_ns);

/* The store and the retention must outlive the writer. */
struct store_writer *store_writer_new(const struct store *store, struct retention *retention, struct boot_id boot,
                                      int64_t wall_offset_ns);

/* Sets a callback for each object that a segment starts to refer to, so that the object can be archived. */
void store_writer_watch_objects(struct store_writer *writer, void (*on_object)(void *context, const char *key),
                                void *context);

/* Keeps an object with the current samples, and calls that callback, as if a record had referred to it. */
void store_writer_need_object(struct store_writer *writer, const char *key);

/* Divides the rings of samples into so many groups, up to SAMPLE_GROUPS_MAX; 0 undoes that. Another thread for each
 * group may add its records and losses, between the other calls that touch those rings. The callback for objects is
 * then called on those threads. */
void store_writer_group_samples(struct store_writer *writer, unsigned groups, int64_t time_ns);

enum {
    SAMPLE_GROUPS_MAX = 8
};

/* Adjacent CPUs are in different groups, since a benchmark often has adjacent ones. */
static inline unsigned sample_group_of(uint32_t cpu, unsigned groups) {
    return cpu % groups;
}

/* Closes every segment. Rings should have been ended. */
void store_writer_free(struct store_writer *writer);

/* A ring, which lives as long as the writer. */
struct ring_writer *store_writer_ring(struct store_writer *writer, uint32_t cpu, enum ring_kind kind);

/* Starts recording at `time_ns`. From then until the ring is ended, no records means that nothing happened. */
void ring_writer_begin(struct ring_writer *ring, int64_t time_ns);

/* Sets the CPU list of SMT siblings that each segment's header records. */
void ring_writer_set_siblings(struct ring_writer *ring, const char *siblings);

void ring_writer_set_checkpoint(struct ring_writer *ring, checkpoint_fn *checkpoint, void *context);

/* The type must be one of that ring. Nothing that the record points to is needed afterwards. */
void ring_writer_add(struct ring_writer *ring, const struct record *record);

/* Records that `count` events, or an unknown number if 0, are missing from an interval, which may be long past. */
void ring_writer_add_loss(struct ring_writer *ring, enum lost_kind kind, uint64_t count, int64_t start_ns,
                          int64_t end_ns);

/* Writes what is left, up to `time_ns`. Accepts NULL. */
void ring_writer_end(struct ring_writer *ring, int64_t time_ns);

/* Writes every ring up to `time_ns`. Unless `everything` is set, a ring without new records may be deferred for a
 * second, and under load the writes may complete shortly after the call returns. */
void store_writer_flush(struct store_writer *writer, int64_t time_ns, bool everything);

/* Waits until the records so far are encoded, and the blocks that have ended are written. */
void store_writer_wait(struct store_writer *writer);

/* Starts new segments after the wall clock was stepped or the host slept: a segment has one offset. */
void store_writer_set_wall_offset(struct store_writer *writer, int64_t time_ns, int64_t wall_offset_ns);

/* A negative errno if the last write of a ring failed, else 0. Rings that have ended count only if all have. */
int store_writer_failure(const struct store_writer *writer);

/* Appends the losses that failed writes have caused and that are not yet on the disk themselves, each with `ring`,
 * `cpu`, `count` and `since_ns`, a Unix time. */
void store_writer_describe_unwritten(const struct store_writer *writer, json_object *list);
