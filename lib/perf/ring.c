#include "perf/ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "perf/event.h"

enum {
    PREFETCHED_BYTES = 320
};

struct perf_ring {
    struct perf_event_attr attr;
    int fd;
    uint32_t cpu;
    GArray *redirected_fds; /* of a shared ring: the events that are redirected to it */
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size, mapped_size;
    uint64_t head, tail, visited;
    bool overflowed, defers_release;
    uint64_t lost_reported, lost_taken; /* totals: from LOST records, and returned to the caller */
    uint64_t malformed;
    size_t peeked_size, largest_record;
    struct perf_record peeked;
    struct bytes unwrapped; /* a copy of a record that wraps around the ring's end */
};

static int map_ring(struct perf_ring *ring, size_t size) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    ring->size = MAX(size, page);
    void *memory = mmap(NULL, page + ring->size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    ring->control = memory;
    ring->data = (const uint8_t *)memory + page;
    ring->mapped_size = page + ring->size;
    return 0;
}

int perf_ring_open_thread(struct perf_event_attr attr, int tid, size_t size, struct perf_ring **ret_ring) {
    g_autoptr(perf_ring) ring = g_new0(struct perf_ring, 1);
    ring->attr = attr;
    ring->fd = perf_event_open_thread(&attr, tid);
    int r = ring->fd < 0 ? ring->fd : map_ring(ring, size);
    if (r == 0)
        *ret_ring = g_steal_pointer(&ring);
    return r;
}

int perf_ring_open(struct perf_event_attr attr, uint32_t cpu, size_t size, size_t wake_bytes,
                   struct perf_ring **ret_ring, GError **error) {
    return perf_ring_open_member(attr, cpu, -1, size, wake_bytes, ret_ring, error);
}

static struct perf_ring *ring_new(struct perf_event_attr attr, uint32_t cpu, size_t wake_bytes) {
    attr.sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    attr.sample_id_all = attr.use_clockid = attr.watermark = attr.disabled = 1;
    attr.read_format = PERF_FORMAT_LOST;
    attr.clockid = CLOCK_MONOTONIC;
    attr.wakeup_watermark = (uint32_t)wake_bytes;
    return g_memdup2(&(struct perf_ring){.attr = attr, .fd = -1, .cpu = cpu}, sizeof(struct perf_ring));
}

/* Linux before 6.0 rejects PERF_FORMAT_LOST. Drops it in that case, and returns whether to retry. */
static bool drop_unsupported_format(struct perf_ring *ring) {
    bool was_refused = ring->fd == -EINVAL && ring->attr.read_format;
    ring->attr.read_format = was_refused ? 0 : ring->attr.read_format;
    return was_refused;
}

static int map_or_set_error(struct perf_ring *ring, size_t size, GError **error) {
    if (ring->fd < 0)
        return perf_explain_failure(ring->fd, ring->cpu, error);
    int r = map_ring(ring, size);
    if (r == -EPERM)
        return error_set(error, EPERM,
                         "the perf rings for samples exceed the limit on locked memory; raise 'ulimit -l', grant "
                         "CAP_IPC_LOCK, or lower ring_memory in ringsided.conf");
    return r < 0 ? error_errno(error, "cannot map a perf ring for CPU %u", ring->cpu) : 0;
}

static void close_redirected(void *fd) {
    fd_close(fd);
}

/* The ring belongs to a disabled event on the calling thread. An event on a followed thread would poll as POLLHUP
 * forever once that thread had exited. */
int perf_ring_open_shared(struct perf_event_attr attr, uint32_t cpu, size_t size, size_t wake_bytes,
                          struct perf_ring **ret_ring, GError **error) {
    g_autoptr(perf_ring) ring = ring_new(attr, cpu, wake_bytes);
    do
        ring->fd = perf_event_open_thread_on(&ring->attr, 0, cpu);
    while (drop_unsupported_format(ring));
    ring->redirected_fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(ring->redirected_fds, close_redirected);
    int r = map_or_set_error(ring, size, error);
    if (r == 0)
        *ret_ring = g_steal_pointer(&ring);
    return r;
}

int perf_ring_follow(struct perf_ring *ring, int tid) {
    struct perf_event_attr attr = ring->attr;
    attr.inherit = 1;
    int fd = perf_event_open_thread_on(&attr, tid, ring->cpu);
    if (fd < 0)
        return fd;
    g_array_append_val(ring->redirected_fds, fd);
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 || ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0 ? -errno : 0;
}

int perf_ring_open_member(struct perf_event_attr attr, uint32_t cpu, int leader_fd, size_t size, size_t wake_bytes,
                          struct perf_ring **ret_ring, GError **error) {
    g_autoptr(perf_ring) ring = ring_new(attr, cpu, wake_bytes);
    do
        ring->fd = perf_event_open_member(&ring->attr, cpu, leader_fd);
    while (drop_unsupported_format(ring));
    int r = map_or_set_error(ring, size, error);
    if (r != 0)
        return r;
    if (ioctl(ring->fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
        return error_errno(error, "cannot start a perf event on CPU %u", cpu);
    *ret_ring = g_steal_pointer(&ring);
    return 0;
}

void perf_ring_free(struct perf_ring *ring) {
    if (!ring)
        return;
    if (ring->control)
        munmap(ring->control, ring->mapped_size);
    fd_close(&ring->fd);
    g_clear_pointer(&ring->redirected_fds, g_array_unref);
    bytes_clear(&ring->unwrapped);
    g_free(ring);
}

int perf_ring_fd(const struct perf_ring *ring) {
    return ring->fd;
}

void perf_ring_stop(struct perf_ring *ring) {
    ioctl(ring->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void perf_ring_resume(struct perf_ring *ring) {
    ioctl(ring->fd, PERF_EVENT_IOC_ENABLE, 0);
}

static struct span record_at(const struct perf_ring *ring, uint64_t position, struct bytes *unwrapped) {
    size_t at = position & (ring->size - 1), before_end = ring->size - at;
    struct perf_event_header header;
    memcpy(&header, ring->data + at, sizeof header);
    size_t size = MAX(header.size, sizeof header);
    if (size <= before_end)
        return span_of(ring->data + at, size);
    unwrapped->size = 0;
    bytes_put(unwrapped, ring->data + at, before_end);
    bytes_put(unwrapped, ring->data, size - before_end);
    return span_of(unwrapped->data, size);
}

struct span perf_ring_raw(struct perf_ring *ring) {
    return record_at(ring, ring->tail, &ring->unwrapped);
}

void perf_ring_visit_code(struct perf_ring *ring, void (*visit)(void *context, const struct perf_record *record),
                          void *context) {
    auto_bytes struct bytes unwrapped = {0};
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    for (ring->visited = MAX(ring->visited, ring->tail); ring->visited < head;) {
        struct span raw = record_at(ring, ring->visited, &unwrapped);
        struct perf_event_header header;
        struct perf_record record;
        memcpy(&header, raw.at, sizeof header);
        ring->visited += span_left(&raw);
        if (header.type == PERF_RECORD_MMAP2 && !(header.misc & PERF_RECORD_MISC_MMAP_DATA) &&
            perf_record_parse(&ring->attr, raw, &record) == 0)
            visit(context, &record);
    }
}

const struct perf_record *perf_ring_peek(struct perf_ring *ring) {
    while (!ring->peeked_size) {
        if (ring->tail == ring->head) {
            /* Orders the reads of the records after the kernel's writes of them. */
            ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
            if (ring->tail == ring->head)
                return NULL;
        }
        struct span raw = perf_ring_raw(ring);
        ring->peeked_size = span_left(&raw);
        /* Parsing reads both ends of a record, and the next is about as long. */
        for (size_t at = 0, end = ring->tail + ring->peeked_size;
             ring->peeked_size > PREFETCHED_BYTES && at < PREFETCHED_BYTES; at += 64) {
            __builtin_prefetch(ring->data + ((end + at) & (ring->size - 1)));
            __builtin_prefetch(ring->data + ((end + ring->peeked_size - PREFETCHED_BYTES / 2 + at) & (ring->size - 1)));
        }
        if (perf_record_parse(&ring->attr, raw, &ring->peeked) < 0) {
            ring->malformed++;
            perf_ring_pop(ring);
        }
    }
    return &ring->peeked;
}

void perf_ring_pop(struct perf_ring *ring) {
    ring->largest_record = MAX(ring->largest_record, ring->peeked_size);
    uint64_t used = __atomic_load_n(&ring->control->data_head, __ATOMIC_RELAXED) -
                    __atomic_load_n(&ring->control->data_tail, __ATOMIC_RELAXED);
    ring->overflowed =
        ring->peeked.type != PERF_RECORD_LOST && (ring->overflowed || used + ring->largest_record >= ring->size);
    ring->tail += ring->peeked_size;
    ring->peeked_size = 0;
    /* Orders our reads of the record before the kernel's overwriting of it. */
    if (!ring->defers_release)
        __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

__u64 *perf_ring_defer_release(struct perf_ring *ring) {
    ring->defers_release = true;
    return &ring->control->data_tail;
}

uint64_t perf_ring_popped_until(const struct perf_ring *ring) {
    return ring->tail;
}

bool perf_ring_take_overflow(struct perf_ring *ring) {
    bool overflowed = ring->overflowed;
    ring->overflowed = false;
    return overflowed;
}

static uint64_t read_lost(const struct perf_ring *ring, int fd) {
    struct {
        uint64_t value, lost;
    } reading;
    return ring->attr.read_format == PERF_FORMAT_LOST && read(fd, &reading, sizeof reading) == sizeof reading
               ? reading.lost
               : 0;
}

uint64_t perf_ring_take_malformed(struct perf_ring *ring) {
    uint64_t count = ring->malformed;
    ring->malformed = 0;
    return count;
}

uint64_t perf_ring_take_lost(struct perf_ring *ring, const struct perf_record *lost_record) {
    uint64_t total = lost_record ? ring->lost_reported += lost_record->lost : read_lost(ring, ring->fd),
             taken = ring->lost_taken;
    for (unsigned i = 0; !lost_record && ring->redirected_fds && i < ring->redirected_fds->len; i++)
        total += read_lost(ring, g_array_index(ring->redirected_fds, int, i));
    ring->lost_taken = MAX(total, taken);
    return ring->lost_taken - taken;
}
