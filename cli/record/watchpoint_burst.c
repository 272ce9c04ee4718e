#include "cli/record/watchpoint_burst.h"

#include <sys/ioctl.h>

#include "arch/registers.h"
#include "base/clock.h"
#include "perf/ring.h"
#include "perf/watchpoint.h"

enum {
    BURST_US = 10000,
    HITS_MAX = 50, /* for each watchpoint, since a hit takes microseconds from its thread */
    RING_SIZE = 32 << 10,
    THREADS_MAX = 32,
    IPS_MAX = 2 /* instructions reported for each watchpoint */
};

struct thread_watch {
    struct perf_ring *rings[WATCHPOINTS_PER_THREAD];
};

static int open_thread(struct thread_watch *watch, pid_t tid, uint64_t address) {
    int r = 0;
    for (unsigned i = 0; i < WATCHPOINTS_PER_THREAD && r == 0; i++)
        r = perf_ring_open_thread(watchpoint_attr(address + i * (uint64_t)WATCHPOINT_SIZE, REGISTERS_PERF_MASK), tid,
                                  RING_SIZE, &watch->rings[i]);
    return r;
}

struct burst {
    int64_t first_ns, last_ns, hits;
    bool is_capped;
};

/* Reports the first hit of each instruction, with a count. Hits of further instructions count toward the last one. */
static void collect_ring(struct perf_ring *ring, json_object *hits, struct burst *burst) {
    uint64_t ips[IPS_MAX];
    json_object *reports[IPS_MAX];
    unsigned count = 0, total = 0;
    for (const struct perf_record *record; (record = perf_ring_peek(ring)); perf_ring_pop(ring)) {
        if (record->type != PERF_RECORD_SAMPLE)
            continue;
        *burst = (struct burst){MIN(burst->first_ns, record->time_ns), MAX(burst->last_ns, record->time_ns),
                                burst->hits + 1, burst->is_capped || ++total == HITS_MAX};
        unsigned at = 0;
        while (at < count && ips[at] != record->sample.ip)
            at++;
        if (at == count && count < IPS_MAX) {
            struct span raw = perf_ring_raw(ring);
            ips[count] = record->sample.ip;
            doc_set_hex(reports[count++] = doc_append_map(hits), "record", raw.at, span_left(&raw));
        }
        json_object *report = reports[MIN(at, count - 1)];
        doc_set_int(report, "count", doc_int(report, "count") + 1);
    }
}

static int64_t collect_thread(struct thread_watch *watch, json_object *hits) {
    struct burst burst = {INT64_MAX, INT64_MIN};
    size_t first = doc_length(hits);
    for (unsigned i = 0; i < WATCHPOINTS_PER_THREAD && watch->rings[i]; i++) {
        collect_ring(watch->rings[i], hits, &burst);
        perf_ring_free(watch->rings[i]);
    }
    for (size_t i = first; i < doc_length(hits); i++)
        doc_set_int(doc_at(hits, i), "span_ns",
                    burst.is_capped ? burst.last_ns - burst.first_ns : BURST_US * NS_PER_US);
    return burst.hits;
}

int watchpoint_burst(const GArray *tids, uint64_t address, json_object *hits) {
    struct thread_watch threads[THREADS_MAX] = {0};
    size_t count = MIN(tids->len, THREADS_MAX);
    int failure = 0, total = 0;
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        int r = open_thread(&threads[i], (int)g_array_index(tids, uint32_t, i), address);
        failure = r == -ESRCH ? failure : failure ?: r;
        any |= threads[i].rings[0] != NULL;
    }
    for (size_t i = 0; i < count; i++)
        for (unsigned j = 0; j < WATCHPOINTS_PER_THREAD && threads[i].rings[j]; j++)
            ioctl(perf_ring_fd(threads[i].rings[j]), PERF_EVENT_IOC_REFRESH, HITS_MAX);
    g_usleep(any ? BURST_US : 0);
    for (size_t i = 0; i < count; i++)
        total += (int)collect_thread(&threads[i], hits);
    return any ? total : failure;
}
