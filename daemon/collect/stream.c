#include "daemon/collect/stream.h"

struct heap_entry {
    int64_t time_ns;
    struct stream *stream;
};

static void sift_down(struct heap_entry *heap, unsigned count, unsigned at) {
    for (unsigned child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].time_ns < heap[child].time_ns;
        if (heap[at].time_ns <= heap[child].time_ns)
            return;
        struct heap_entry swapped = heap[at];
        heap[at] = heap[child];
        heap[child] = swapped;
    }
}

void streams_merge(const GPtrArray *streams, int64_t until_ns) {
    /* Two sentinels ensure that the root has both children, however few streams there are. */
    unsigned count = streams->len + 2;
    g_autofree struct heap_entry *heap = g_new0(struct heap_entry, count + 1);
    for (unsigned i = 0; i <= count; i++) {
        struct stream *stream = i < streams->len ? streams->pdata[i] : NULL;
        heap[i] = (struct heap_entry){stream ? stream->advance(stream, INT64_MIN) : INT64_MAX, stream};
    }
    for (unsigned i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
    while (heap[0].stream && heap[0].time_ns <= until_ns) {
        int64_t runner_up_ns = MIN(heap[1].time_ns, heap[2].time_ns);
        heap[0].time_ns = heap[0].stream->advance(heap[0].stream, MIN(runner_up_ns, until_ns));
        sift_down(heap, count, 0);
    }
}
