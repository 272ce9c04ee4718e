#include "daemon/sources/sched_sort.h"

enum {
    SLICE_EVENTS = 1 << 14, /* the most; the width is steered to about a third of it */
    DIGIT_BITS = 11,
    DIGIT_VALUES = 1 << DIGIT_BITS,
    WIDTH_MAX_NS = 1 << 30,
    EVENTS_PER_LINE = 4,
    PREFETCHED_LINES = 6
};

struct position {
    uint64_t tail;
    int64_t last_ns; /* the latest time before the tail */
    bool loss_taken; /* of the SYNC at the tail */
};

struct ring {
    struct sched_control *control;
    const struct sched_event *events;
    uint64_t head;
    int64_t next_ns; /* when what is at the tail is due */
    struct position at, after_slice;
};

struct sched_sort {
    struct ring *rings;
    unsigned ring_count;
    uint32_t mask;
    int64_t width_ns;
    struct sched_event events[SLICE_EVENTS];
    struct sched_place places[2][SLICE_EVENTS];
};

static bool starts_with_loss(const struct sched_event *event, const struct position *at) {
    return G_UNLIKELY(event->task >> SCHED_ID_BITS == SCHED_EVENT_SYNC) && event->other && !at->loss_taken;
}

static int64_t due_ns(const struct sched_event *event, const struct position *at) {
    return starts_with_loss(event, at) ? at->last_ns : MAX((int64_t)event->time_ns, at->last_ns);
}

static struct sched_slice survey(struct sched_sort *order) {
    struct sched_slice slice = {.start_ns = INT64_MAX, .events = order->events};
    for (struct ring *ring = order->rings; ring < order->rings + order->ring_count; ring++) {
        /* Orders our reads of the events after the core's writes of them. */
        ring->head = __atomic_load_n(&ring->control->head, __ATOMIC_ACQUIRE);
        ring->next_ns =
            ring->head == ring->at.tail ? INT64_MAX : due_ns(&ring->events[ring->at.tail & order->mask], &ring->at);
        slice.start_ns = MIN(slice.start_ns, ring->next_ns);
        slice.is_filling |= ring->head - ring->at.tail > order->mask / 4;
    }
    return slice;
}

/* Copies events up to `end_ns`, core by core, until there is no more room. The rings keep them. */
static unsigned gather(struct sched_sort *order, int64_t start_ns, int64_t end_ns) {
    unsigned count = 0;
    for (unsigned core = 0; core < order->ring_count; core++) {
        struct ring *ring = &order->rings[core], *coming = &order->rings[MIN(core + 2, order->ring_count - 1)];
        for (uint64_t line = 1; line <= PREFETCHED_LINES && coming->next_ns <= end_ns; line++)
            __builtin_prefetch(&coming->events[(coming->at.tail + line * EVENTS_PER_LINE) & order->mask]);
        struct position at = ring->at;
        for (; at.tail != ring->head && count < SLICE_EVENTS; count++) {
            struct sched_event event = ring->events[at.tail & order->mask];
            int64_t time_ns = due_ns(&event, &at);
            if (time_ns > end_ns)
                break;
            bool is_loss = starts_with_loss(&event, &at);
            if (is_loss)
                event.task = SCHED_EVENT_LOSS << SCHED_ID_BITS;
            order->events[count] = event;
            order->places[0][count] =
                (struct sched_place){(uint32_t)(time_ns - start_ns), (uint16_t)core, (uint16_t)count};
            at = (struct position){at.tail + !is_loss, time_ns, is_loss};
        }
        ring->after_slice = at;
    }
    return count;
}

static void release(struct sched_sort *order) {
    for (struct ring *ring = order->rings; ring < order->rings + order->ring_count; ring++) {
        /* Orders our reads of the events before the core's overwriting of them. */
        if (ring->after_slice.tail != ring->at.tail)
            __atomic_store_n(&ring->control->tail, ring->after_slice.tail, __ATOMIC_RELEASE);
        ring->at = ring->after_slice;
    }
}

/* A radix sort, which is stable. */
static const struct sched_place *sort(struct sched_sort *order, unsigned count, int64_t width_ns) {
    struct sched_place *from = order->places[0], *to = order->places[1];
    if (from[0].core == from[count - 1].core)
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

struct sched_slice sched_sort_take(struct sched_sort *order, int64_t horizon_ns) {
    struct sched_slice slice = survey(order);
    if (slice.start_ns > horizon_ns)
        return slice;
    int64_t width_ns = MIN(order->width_ns, horizon_ns - slice.start_ns);
    /* A full slice may lack early events of later cores, unless all have one time. */
    while ((slice.count = gather(order, slice.start_ns, slice.start_ns + width_ns)) == SLICE_EVENTS && width_ns > 0)
        order->width_ns = width_ns /= 4;
    release(order);
    if (slice.count > SLICE_EVENTS / 2)
        order->width_ns = width_ns / 2;
    else if (slice.count < SLICE_EVENTS / 5 && width_ns == order->width_ns)
        order->width_ns = MIN(2 * width_ns + 1, WIDTH_MAX_NS);
    slice.places = sort(order, slice.count, width_ns);
    return slice;
}

struct sched_sort *sched_sort_new(struct sched_rings rings, const struct cpu_state *cores, unsigned core_count) {
    struct sched_sort *order = g_new(struct sched_sort, 1);
    order->rings = g_new(struct ring, core_count);
    order->ring_count = core_count;
    order->mask = rings.slots - 1;
    order->width_ns = WIDTH_MAX_NS;
    for (unsigned i = 0; i < core_count; i++)
        order->rings[i] =
            (struct ring){rings.controls + cores[i].cpu, rings.events + (size_t)cores[i].cpu * rings.slots};
    return order;
}

void sched_sort_free(struct sched_sort *order) {
    if (order)
        g_free(order->rings);
    g_free(order);
}
