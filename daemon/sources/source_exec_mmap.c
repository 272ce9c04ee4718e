/* Opens each binary the moment that it is mapped, before a short-lived process or its file can vanish. These rings
 * hold executable mappings only and wake the daemon for each; the tasks source handles the same records in order. */
#include "base/units.h"
#include "daemon/sources/sources.h"
#include "perf/ring.h"

#define RING_SIZE (64 * KIB)

struct exec_mmap {
    struct collector *collector;
    GPtrArray *rings;
    struct ring_poll *poller;
};

static void open_binary(struct collector *collector, const struct perf_record *record) {
    struct mapped_file file = mapped_file_from(&record->mapping, record->time_ns);
    g_autofree char *path = (char *)file.path;
    file.tid = record->tid;
    if (file.inode && file.tid && *path == '/')
        binary_table_open(collector->binaries, &file);
}

static void on_mapping(void *context) {
    struct exec_mmap *source = context;
    for (unsigned i = 0; i < source->rings->len; i++) {
        struct perf_ring *ring = source->rings->pdata[i];
        for (const struct perf_record *record; (record = perf_ring_peek(ring)); perf_ring_pop(ring))
            if (record->type == PERF_RECORD_MMAP2)
                open_binary(source->collector, record);
    }
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    struct exec_mmap *source = *ret_source = g_new(struct exec_mmap, 1);
    *source = (struct exec_mmap){collector, g_ptr_array_new_with_free_func((GDestroyNotify)perf_ring_free),
                                 ring_poll_new(on_mapping, source)};
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .mmap = 1, .mmap2 = 1};
    for (unsigned i = 0; i < collector->cpu_count; i++) {
        struct perf_ring *ring = NULL;
        int r = collector_open_ring(collector, attr, collector->cpus[i].cpu,
                                    collector->per_process ? PER_PROCESS_BINARY_RING : RING_SIZE, 1, &ring, error);
        if (r < 0)
            return r;
        g_ptr_array_add(source->rings, ring);
        ring_poll_add(source->poller, ring);
    }
    return 0;
}

static void stop(void *pointer) {
    struct exec_mmap *source = pointer;
    ring_poll_free(source->poller);
    g_ptr_array_unref(source->rings);
    g_free(source);
}

const struct source_class exec_mmap_source = {.name = "binaries", .start = start, .stop = stop};
