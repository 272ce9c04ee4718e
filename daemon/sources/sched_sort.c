#include "daemon/sources/sched_sort.h"

#include <sys/prctl.h>

enum {
    BATCH_EVENTS = 1 << 14, /* the maximum; a batch's width in time adapts to give about a third of it */
    THREADED_SLICE_EVENTS = 4 * BATCH_EVENTS, /* of several batches, so that few hand-overs are needed */
    DIGIT_BITS = 11,
    DIGIT_VALUES = 1 << DIGIT_BITS,
    WIDTH_MAX_NS = 1 << 30,
    EVENTS_PER_LINE = 4,
    PREFETCHED_LINES = 6
};

struct sched_place {
    uint32_t offset_ns; /* from the start of the batch */
    uint16_t cpu, event;
};

struct ring_position {
    uint64_t tail;
    int64_t last_ns; /* the latest time before the tail */
    bool loss_taken; /* of the SYNC at the tail */
};

struct bpf_ring {
    struct sched_control *control;
    const struct sched_event *events;
    uint64_t head;
    int64_t next_ns; /* the sort time of the event at the tail */
    struct ring_position at, after_batch;
};

struct sched_sort {
    struct bpf_ring *rings;
    unsigned ring_count;
    uint32_t mask;
    int64_t width_ns;
    struct sched_event events[BATCH_EVENTS];
    struct sched_place places[2][BATCH_EVENTS];

    struct sched_slice slices[2];
    unsigned turn; /* the slice that is filled next */
    int64_t horizon_ns;
    GThreadPool *thread; /* or NULL */
    GAsyncQueue *done;
    bool is_ahead; /* the thread has been given that slice */
};

static bool starts_with_loss(const struct sched_event *event, const struct ring_position *at) {
    return G_UNLIKELY(event->task >> SCHED_ID_BITS == SCHED_EVENT_SYNC) && event->other && !at->loss_taken;
}

static int64_t sort_time_ns(const struct sched_event *event, const struct ring_position *at) {
    return starts_with_loss(event, at) ? at->last_ns : MAX((int64_t)event->time_ns, at->last_ns);
}

static void read_heads(struct sched_sort *sorter, struct sched_slice *slice) {
    slice->next_ns = INT64_MAX;
    for (struct bpf_ring *ring = sorter->rings; ring < sorter->rings + sorter->ring_count; ring++) {
        /* Orders our reads of the events after the CPU's writes of them. */
        ring->head = __atomic_load_n(&ring->control->head, __ATOMIC_ACQUIRE);
        ring->next_ns = ring->head == ring->at.tail
                            ? INT64_MAX
                            : sort_time_ns(&ring->events[ring->at.tail & sorter->mask], &ring->at);
        slice->next_ns = MIN(slice->next_ns, ring->next_ns);
        slice->is_filling |= ring->head - ring->at.tail > sorter->mask / 4;
    }
}

/* Copies events up to `end_ns`, CPU by CPU, until there is no more room. The rings keep them. */
static unsigned gather(struct sched_sort *sorter, int64_t start_ns, int64_t end_ns) {
    unsigned count = 0;
    for (unsigned cpu_index = 0; cpu_index < sorter->ring_count; cpu_index++) {
        struct bpf_ring *ring = &sorter->rings[cpu_index],
                        *ahead = &sorter->rings[MIN(cpu_index + 2, sorter->ring_count - 1)];
        for (uint64_t line = 1; line <= PREFETCHED_LINES && ahead->next_ns <= end_ns; line++)
            __builtin_prefetch(&ahead->events[(ahead->at.tail + line * EVENTS_PER_LINE) & sorter->mask]);
        struct ring_position at = ring->at;
        for (; at.tail != ring->head && count < BATCH_EVENTS; count++) {
            struct sched_event event = ring->events[at.tail & sorter->mask];
            int64_t time_ns = sort_time_ns(&event, &at);
            if (time_ns > end_ns)
                break;
            bool is_loss = starts_with_loss(&event, &at);
            if (is_loss)
                event.task = SCHED_EVENT_LOSS << SCHED_ID_BITS;
            sorter->events[count] = event;
            sorter->places[0][count] =
                (struct sched_place){(uint32_t)(time_ns - start_ns), (uint16_t)cpu_index, (uint16_t)count};
            at = (struct ring_position){at.tail + !is_loss, time_ns, is_loss};
        }
        ring->after_batch = at;
    }
    return count;
}

static void release(struct sched_sort *sorter) {
    for (struct bpf_ring *ring = sorter->rings; ring < sorter->rings + sorter->ring_count; ring++) {
        /* Orders our reads of the events before the CPU's overwriting of them. */
        if (ring->after_batch.tail != ring->at.tail)
            __atomic_store_n(&ring->control->tail, ring->after_batch.tail, __ATOMIC_RELEASE);
        ring->at = ring->after_batch;
    }
}

/* A radix sort, which is stable. */
static const struct sched_place *sort(struct sched_sort *sorter, unsigned count, int64_t width_ns) {
    struct sched_place *from = sorter->places[0], *to = sorter->places[1];
    if (from[0].cpu == from[count - 1].cpu)
        return from;
    for (unsigned shift = 0; width_ns >> shift; shift += DIGIT_BITS) {
        uint16_t starts[DIGIT_VALUES] = {0};
        for (unsigned i = 0; i < count; i++)
            starts[(from[i].offset_ns >> shift) % DIGIT_VALUES]++;
        for (unsigned digit = 0, sum = 0; digit < DIGIT_VALUES; digit++) {
            unsigned size = starts[digit];
            starts[digit] = (uint16_t)sum;
            sum += size;
        }
        for (unsigned i = 0; i < count; i++)
            to[starts[(from[i].offset_ns >> shift) % DIGIT_VALUES]++] = from[i];
        struct sched_place *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

/* Returns whether there were events to add. */
static bool add_batch(struct sched_sort *sorter, struct sched_slice *slice) {
    read_heads(sorter, slice);
    int64_t start_ns = slice->next_ns;
    if (start_ns > sorter->horizon_ns)
        return false;
    int64_t width_ns = MIN(sorter->width_ns, sorter->horizon_ns - start_ns);
    unsigned count;
    /* A full batch may lack early events of later CPUs, so it is narrowed, unless its width is already 0. */
    while ((count = gather(sorter, start_ns, start_ns + width_ns)) == BATCH_EVENTS && width_ns > 0)
        sorter->width_ns = width_ns /= 4;
    release(sorter);
    if (count > BATCH_EVENTS / 2)
        sorter->width_ns = width_ns / 2;
    else if (count < BATCH_EVENTS / 5 && width_ns == sorter->width_ns)
        sorter->width_ns = MIN(2 * width_ns + 1, WIDTH_MAX_NS);
    struct ordered_event *out = slice->events + slice->count;
    for (const struct sched_place *place = sort(sorter, count, width_ns), *end = place + count; place < end; place++) {
        const struct sched_event *event = &sorter->events[place->event];
        int64_t due_ns = start_ns + place->offset_ns;
        *out++ =
            (struct ordered_event){due_ns, event->task, event->other, place->cpu,
                                   G_LIKELY((int64_t)event->time_ns <= due_ns)
                                       ? 0
                                       : (uint32_t)MIN(((int64_t)event->time_ns - due_ns) / NS_PER_US, UINT32_MAX)};
    }
    slice->count += count;
    return true;
}

static void fill_ahead(void *pointer, void *context) {
    struct sched_slice *slice = pointer;
    struct sched_sort *sorter = context;
    prctl(PR_SET_NAME, "sort");
    while (slice->count + BATCH_EVENTS <= THREADED_SLICE_EVENTS && add_batch(sorter, slice)) {
    }
    g_async_queue_push(sorter->done, slice);
}

static struct sched_slice *begin_slice(struct sched_sort *sorter) {
    struct sched_slice *slice = &sorter->slices[sorter->thread ? sorter->turn ^= 1 : 0];
    *slice = (struct sched_slice){.events = slice->events};
    return slice;
}

struct sched_slice sched_sort_take(struct sched_sort *sorter, int64_t horizon_ns) {
    struct sched_slice *slice = sorter->is_ahead ? g_async_queue_pop(sorter->done) : begin_slice(sorter);
    sorter->horizon_ns = horizon_ns;
    if (!slice->count)
        add_batch(sorter, slice);
    sorter->is_ahead = sorter->thread && slice->count;
    if (sorter->is_ahead)
        g_thread_pool_push(sorter->thread, begin_slice(sorter), NULL);
    return *slice;
}

struct sched_sort *sched_sort_new(struct sched_rings rings, const struct cpu_state *cpus, unsigned cpu_count,
                                  bool has_thread) {
    struct sched_sort *sorter = g_new0(struct sched_sort, 1);
    for (unsigned i = 0; i <= has_thread; i++)
        sorter->slices[i].events = g_new(struct ordered_event, has_thread ? THREADED_SLICE_EVENTS : BATCH_EVENTS);
    sorter->thread = has_thread ? g_thread_pool_new(fill_ahead, sorter, 1, TRUE, NULL) : NULL;
    sorter->done = g_async_queue_new();
    sorter->rings = g_new(struct bpf_ring, cpu_count);
    sorter->ring_count = cpu_count;
    sorter->mask = rings.slots - 1;
    sorter->width_ns = WIDTH_MAX_NS;
    for (unsigned i = 0; i < cpu_count; i++)
        sorter->rings[i] =
            (struct bpf_ring){rings.controls + cpus[i].cpu, rings.events + (size_t)cpus[i].cpu * rings.slots};
    return sorter;
}

void sched_sort_free(struct sched_sort *sorter) {
    if (!sorter)
        return;
    if (sorter->thread)
        g_thread_pool_free(sorter->thread, FALSE, TRUE);
    g_async_queue_unref(sorter->done);
    g_free(sorter->slices[0].events);
    g_free(sorter->slices[1].events);
    g_free(sorter->rings);
    g_free(sorter);
}
