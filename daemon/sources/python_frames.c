#include "daemon/sources/python_frames.h"

#include <errno.h>

#include "base/clock.h"
#include "base/units.h"
#include "bpf/python.h"
#include "python.skel.h"

#define CHECK "Python frames"
#define RING_SIZE_PER_CPU (512 * KIB)
#define RING_SIZE_MAX (64 * MIB)
#define IN_USE_NS NS_PER_MINUTE

/* The kernel reads the clock for a sample just before or just after it runs the program. */
#define SAME_SAMPLE_NS (45 * NS_PER_US)

enum {
    REQUESTS_MAX = 4096,
    QUEUED_MAX = 1 << 14
};

struct python_frames {
    struct collector *collector;
    struct python_bpf *bpf; /* NULL until it is needed */
    struct ring_buffer *ring;
    bool has_failed;
    int64_t used_ns;
    GQueue *queues; /* of GBytes, by CPU id */
    uint32_t cpu_limit;

    GMutex mutex;
    GHashTable *requests; /* struct python_layout, by pid */
};

static void request(void *context, uint32_t pid, struct span layout) {
    struct python_frames *frames = context;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&frames->mutex);
    if (g_hash_table_size(frames->requests) < REQUESTS_MAX)
        g_hash_table_insert(frames->requests, GUINT_TO_POINTER(pid), g_memdup2(layout.at, span_left(&layout)));
}

struct python_frames *python_frames_new(struct collector *collector) {
    struct python_frames *frames = g_new(struct python_frames, 1);
    uint32_t cpu_limit = collector->cpus[collector->cpu_count - 1].cpu + 1;
    *frames = (struct python_frames){collector, .queues = g_new0(GQueue, cpu_limit), cpu_limit,
                                     .requests = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_mutex_init(&frames->mutex);
    collector->frame_capture = (struct frame_capture){collector->sched_controls ? request : NULL, frames};
    return frames;
}

void python_frames_free(struct python_frames *frames) {
    frames->collector->frame_capture = (struct frame_capture){0};
    for (uint32_t cpu = 0; cpu < frames->cpu_limit; cpu++)
        g_queue_clear_full(&frames->queues[cpu], (GDestroyNotify)g_bytes_unref);
    ring_buffer__free(frames->ring);
    python_bpf__destroy(frames->bpf);
    g_hash_table_unref(frames->requests);
    g_mutex_clear(&frames->mutex);
    g_free(frames->queues);
    g_free(frames);
}

static int on_capture(void *context, void *data, size_t size) {
    struct python_frames *frames = context;
    const struct python_capture *capture = data;
    GQueue *queue = &frames->queues[MIN(capture->cpu, frames->cpu_limit - 1)];
    g_queue_push_tail(queue, g_bytes_new(data, size));
    if (queue->length > QUEUED_MAX)
        g_bytes_unref(g_queue_pop_head(queue));
    frames->used_ns = (int64_t)capture->time_ns;
    return 0;
}

static void load(struct python_frames *frames) {
    size_t size = MIN(RING_SIZE_PER_CPU << g_bit_storage(frames->collector->recorded_count), RING_SIZE_MAX);
    frames->bpf = python_bpf__open();
    if (frames->bpf) {
        frames->bpf->rodata->namespace_inode = frames->collector->namespace_inode;
        bpf_map__set_max_entries(frames->bpf->maps.captures, (uint32_t)size);
    }
    if (frames->bpf && python_bpf__load(frames->bpf) == 0)
        frames->ring = ring_buffer__new(bpf_map__fd(frames->bpf->maps.captures), on_capture, frames, NULL);
    frames->has_failed = !frames->ring;
    if (frames->has_failed)
        collector_report(frames->collector, CHECK, false, "Python's samples show only the interpreter",
                         "cannot load the BPF program: %s", g_strerror(errno));
}

int python_frames_maintain(struct python_frames *frames) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&frames->mutex);
    if (g_hash_table_size(frames->requests) && !frames->ring && !frames->has_failed)
        load(frames);
    GHashTableIter all;
    g_hash_table_iter_init(&all, frames->requests);
    for (void *pid = NULL, *layout = NULL; frames->ring && g_hash_table_iter_next(&all, &pid, &layout);) {
        bpf_map__update_elem(frames->bpf->maps.layouts, &(uint32_t){GPOINTER_TO_UINT(pid)}, sizeof(uint32_t), layout,
                             sizeof(struct python_layout), BPF_ANY);
        frames->used_ns = clock_now_ns();
    }
    g_hash_table_remove_all(frames->requests);
    return frames->ring && clock_now_ns() - frames->used_ns < IN_USE_NS
               ? bpf_program__fd(frames->bpf->progs.ringside_python)
               : -1;
}

struct span python_frames_take(struct python_frames *frames, uint32_t cpu, const struct perf_record *sample) {
    if (G_LIKELY(!frames->ring))
        return (struct span){0};
    ring_buffer__consume(frames->ring);
    for (GQueue *queue = &frames->queues[cpu]; queue->length;) {
        gsize size = 0, header_size = offsetof(struct python_capture, frames);
        const struct python_capture *capture = g_bytes_get_data(queue->head->data, &size);
        if ((int64_t)capture->time_ns > sample->time_ns + SAME_SAMPLE_NS)
            break;
        g_autoptr(GBytes) taken = g_queue_pop_head(queue);
        if ((int64_t)capture->time_ns >= sample->time_ns - SAME_SAMPLE_NS && capture->pid == sample->pid)
            return span_of(g_memdup2(capture->frames, size - header_size), size - header_size);
    }
    return (struct span){0};
}
