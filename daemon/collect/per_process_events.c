#include "daemon/collect/per_process_events.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "perf/event.h"

#define ALLOWANCE_MIN (256 * KIB)
#define ALLOWANCE_MAX (24 * MIB)
enum {
    RINGS_PER_CPU = 3
};

static int open_on_self(bool user_only) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1, .exclude_kernel = user_only};
    auto_fd int fd = perf_event_open_thread(&attr, 0);
    return MIN(fd, 0);
}

int per_process_events_probe(GError **error) {
    int r = open_on_self(true);
    if (r == 0)
        return 0;
    g_autofree char *level = file_read_text("/proc/sys/kernel/perf_event_paranoid");
    return error_set(
        error, EACCES,
        "perf events are refused even for this user's own processes (%s; kernel.perf_event_paranoid is %s): %s",
        g_strerror(-r), level ?: "unreadable",
        level && g_ascii_digit_value(*level) > 2
            ? "use sudo, or set it to 2"
            : "a container must allow perf_event_open, as with 'docker run --cap-add PERFMON'");
}

static size_t power_of_two_within(uint64_t bytes) {
    return (size_t)1 << (g_bit_storage(bytes) - 1);
}

static void divide_allowance(struct per_process_events *per_process) {
    size_t page = (size_t)getpagesize();
    per_process->task_ring = MAX(power_of_two_within(per_process->allowance / 32), 32 * KIB);
    per_process->switch_ring = MAX(power_of_two_within(per_process->allowance / 16), 32 * KIB);
    uint64_t others = per_process->task_ring + per_process->switch_ring + RINGS_PER_CPU * page;
    per_process->sample_ring = power_of_two_within(MAX(per_process->allowance, others + ALLOWANCE_MIN / 2) - others);
}

struct per_process_events *per_process_events_new(uint64_t freq_hz) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    g_autofree char *granted = file_read_text("/proc/sys/kernel/perf_event_mlock_kb");
    g_autoptr(idset) online = idset_read_cpus("online");
    uint64_t allowance =
        g_ascii_strtoull(granted ?: "", NULL, 10) * KIB + MIN(limit.rlim_max / MAX(online->count, 1), ALLOWANCE_MAX);
    struct per_process_events per_process = {freq_hz, open_on_self(false) < 0,
                                             .allowance = CLAMP(allowance, ALLOWANCE_MIN, ALLOWANCE_MAX),
                                             .rings = g_ptr_array_new(), .roots = idset_new()};
    divide_allowance(&per_process);
    return g_memdup2(&per_process, sizeof per_process);
}

void per_process_events_free(struct per_process_events *per_process) {
    if (!per_process)
        return;
    g_ptr_array_unref(per_process->rings);
    idset_free(per_process->roots);
    g_free(per_process);
}

bool per_process_events_shrink(struct per_process_events *per_process) {
    g_ptr_array_set_size(per_process->rings, 0);
    if (per_process->allowance / 2 < ALLOWANCE_MIN)
        return false;
    per_process->allowance /= 2;
    divide_allowance(per_process);
    return true;
}

int per_process_events_open_ring(struct per_process_events *per_process, struct perf_event_attr attr, uint32_t cpu,
                                 size_t size, size_t wake_bytes, struct perf_ring **ret_ring, GError **error) {
    attr.exclude_kernel = attr.exclude_hv = attr.exclude_callchain_kernel = per_process->user_only;
    int r = perf_ring_open_shared(attr, cpu, size, wake_bytes, ret_ring, error);
    if (r == 0)
        g_ptr_array_add(per_process->rings, *ret_ring);
    return r;
}

int per_process_events_follow(struct per_process_events *per_process, uint32_t pid, GError **error) {
    if (idset_contains(per_process->roots, pid))
        return 0;
    idset_add(per_process->roots, pid);
    for (unsigned i = 0; i < per_process->rings->len; i++) {
        int r = perf_ring_follow(per_process->rings->pdata[i], (int)pid);
        if (r < 0)
            return error_set(error, -r, "cannot record process %u: %s", pid, g_strerror(-r));
    }
    return 0;
}
