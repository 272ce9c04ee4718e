#include "perf/cycles_probe.h"

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "perf/event.h"

enum {
    SET_COUNT = 8192 / CPU_SETSIZE
};

static double measure_cycles(uint32_t cpu) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_HARDWARE,
        .config = PERF_COUNT_HW_CPU_CYCLES,
        .sample_period = 1000000,
        .wakeup_events = 1,
        .pinned = 1,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    auto_fd int fd = perf_event_open_cpu(&attr, cpu);
    size_t size = 2 * (size_t)sysconf(_SC_PAGESIZE);
    void *ring = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (ring == MAP_FAILED)
        return 0;
    /* The CPU may have idled while this thread waited for the mmap. */
    struct counter_value before = {0}, after = {0};
    perf_counter_read(fd, &before);
    for (int64_t end_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + 5 * NS_PER_MS;
         clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;) {
    }
    bool fired = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) > 0;
    bool counted = perf_counter_read(fd, &after) == 0 && after.running_ns > before.running_ns;
    munmap(ring, size);
    return fired && counted ? (double)(after.value - before.value) / (double)(after.running_ns - before.running_ns) : 0;
}

static bool pin_to(uint32_t cpu) {
    cpu_set_t only[SET_COUNT] = {0};
    CPU_SET_S(cpu, sizeof only, only);
    return sched_setaffinity(0, sizeof only, only) == 0;
}

/* CPUs outside the thread's affinity may be isolated, so they are tried last. */
static double probe_core_type(const struct idset *cpus, const cpu_set_t *affinity) {
    uint32_t here = (uint32_t)sched_getcpu();
    if (idset_contains(cpus, here) && pin_to(here))
        return measure_cycles(here);
    for (int pass = 0; pass < 2; pass++)
        for (unsigned i = 0; i < cpus->count; i++)
            if ((pass || CPU_ISSET_S(cpus->ids[i], SET_COUNT * sizeof *affinity, affinity)) && pin_to(cpus->ids[i]))
                return measure_cycles(cpus->ids[i]);
    return 0;
}

bool cycles_probe(GArray *types) {
    cpu_set_t affinity[SET_COUNT] = {0};
    bool works = sched_getaffinity(0, sizeof affinity, affinity) == 0;
    for (unsigned i = 0; works && i < types->len; i++) {
        struct core_type *core_type = &g_array_index(types, struct core_type, i);
        core_type->cycles_per_ns = probe_core_type(core_type->cpus, affinity);
        works = core_type->cycles_per_ns > 0;
        sched_setaffinity(0, sizeof affinity, affinity);
    }
    return works;
}
