#include "perf/unit_costs.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/order.h"
#include "perf/event.h"

#define TIMER_PERIOD_NS (100 * NS_PER_US)

/* A reading of the clock takes less on any host with a usable clock source. */
#define STALL_MIN_NS 400

enum {
    BATCHES = 8,
    BATCH_SIZE = 16,
    STALLS = 15
};

static void read_clock(void) {
    clock_now_ns();
}

/* perf does not report it, since it can be neither written nor run. */
static void map_page(void) {
    munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

static int64_t least_time_ns(void (*operation)(void)) {
    int64_t least_ns = INT64_MAX;
    for (int batch = 0; batch < BATCHES; batch++) {
        int64_t start_ns = clock_now_ns();
        for (int i = 0; i < BATCH_SIZE; i++)
            operation();
        int64_t ns = clock_now_ns() - start_ns;
        least_ns = MIN(least_ns, ns);
    }
    return least_ns / BATCH_SIZE;
}

static int compare_times(const void *left, const void *right) {
    return ORDER_OF(*(const int64_t *)left, *(const int64_t *)right);
}

/* The median stall of a loop that a timer interrupts. 0 if it could not be measured. */
static int64_t interrupt_ns(int64_t clock_ns) {
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_CPU_CLOCK,
                                   .sample_period = TIMER_PERIOD_NS,
                                   .exclude_kernel = 1};
    auto_fd int fd = perf_event_open_thread(&attr, 0);
    int64_t stalls[STALLS] = {0}, now_ns = clock_now_ns(), end_ns = now_ns + (STALLS + 1) * TIMER_PERIOD_NS;
    size_t count = 0;
    while (fd >= 0 && count < STALLS && now_ns < end_ns) {
        int64_t before_ns = now_ns;
        now_ns = clock_now_ns();
        if (now_ns - before_ns > STALL_MIN_NS + 2 * clock_ns)
            stalls[count++] = now_ns - before_ns;
    }
    qsort(stalls, count, sizeof *stalls, compare_times);
    return MIN(stalls[count / 2], TIMER_PERIOD_NS / 2);
}

struct unit_costs unit_costs_of_host(void) {
    static struct unit_costs costs;
    if (!costs.bpf_work_ns) {
        int64_t clock_ns = MAX(least_time_ns(read_clock), 1);
        costs = (struct unit_costs){MIN(clock_ns * 5 / 2, clock_ns / 2 + 80), least_time_ns(map_page) * 3 / 10,
                                    interrupt_ns(clock_ns)};
    }
    return costs;
}
