/* A perf event on one CPU together with the ring that the kernel writes its records to. */
#pragma once

#include "base/autoptr.h"
#include "perf/record.h"

struct perf_ring;

/* Opens an event for all tasks on `cpu`, with a ring of `size` bytes, a power of two. Records get task ids and
 * CLOCK_MONOTONIC times. The descriptor polls readable each time that `wake_bytes` more have been written. */
int perf_ring_open(struct perf_event_attr attr, uint32_t cpu, size_t size, size_t wake_bytes,
                   struct perf_ring **ret_ring, GError **error);

/* The same in the group of `leader_fd`, which must use that clock too. */
int perf_ring_open_member(struct perf_event_attr attr, uint32_t cpu, int leader_fd, size_t size, size_t wake_bytes,
                          struct perf_ring **ret_ring, GError **error);

/* Like perf_ring_open, but the ring gets only the records of threads added with perf_ring_follow. */
int perf_ring_open_shared(struct perf_event_attr attr, uint32_t cpu, size_t size, size_t wake_bytes,
                          struct perf_ring **ret_ring, GError **error);

/* Adds a thread and its future descendants to a shared ring. */
int perf_ring_follow(struct perf_ring *ring, int tid);

/* Opens an event on one thread, with `attr` unchanged. */
int perf_ring_open_thread(struct perf_event_attr attr, int tid, size_t size, struct perf_ring **ret_ring);

void perf_ring_free(struct perf_ring *ring);
DEFINE_AUTOPTR(perf_ring, perf_ring_free);

int perf_ring_fd(const struct perf_ring *ring);

/* Stops the event. What the ring holds can still be read. */
void perf_ring_stop(struct perf_ring *ring);

/* Enables the event again, with the remainder of its period. */
void perf_ring_resume(struct perf_ring *ring);

/* The oldest record, which stays valid until it is popped; NULL if there is none. */
const struct perf_record *perf_ring_peek(struct perf_ring *ring);

/* The bytes of the record that was peeked. */
struct span perf_ring_raw(struct perf_ring *ring);

/* Gives the space of the peeked record back to the kernel. */
void perf_ring_pop(struct perf_ring *ring);

/* From now on, the space of a popped record goes back to the kernel only once its end is stored in the result. */
__u64 *perf_ring_defer_release(struct perf_ring *ring);

/* The end of the last record that was popped. */
uint64_t perf_ring_popped_until(const struct perf_ring *ring);

/* Calls `visit` for each record of executable mappings that is in the ring and has not been visited. Pops nothing. */
void perf_ring_visit_code(struct perf_ring *ring, void (*visit)(void *context, const struct perf_record *record),
                          void *context);

/* Whether the ring has been too full for another record since the last call or LOST record. The kernel writes a LOST
 * record only before the next record, which on an idle CPU may come much later. */
bool perf_ring_take_overflow(struct perf_ring *ring);

/* How many records perf_ring_peek has skipped since the last call, because they could not be parsed. */
uint64_t perf_ring_take_malformed(struct perf_ring *ring);

/* The number of lost records that no earlier call has returned. It comes from `lost_record`, or if that is NULL from
 * reading the event, which interrupts the CPU and needs Linux 6.0. */
uint64_t perf_ring_take_lost(struct perf_ring *ring, const struct perf_record *lost_record);
