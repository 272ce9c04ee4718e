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
    RINGS_PER_CORE = 4
};

static int open_on_self(bool user_only) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .disabled = 1, .exclude_kernel = user_only};
    auto_fd int fd = perf_event_open_thread(&attr, 0);
    return MIN(fd, 0);
}

int tree_probe(GError **error) {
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

static void divide_allowance(struct tree *tree) {
    size_t page = (size_t)getpagesize();
    tree->task_ring = MAX(power_of_two_within(tree->allowance / 32), 32 * KIB);
    tree->switch_ring = MAX(power_of_two_within(tree->allowance / 16), 32 * KIB);
    uint64_t others = tree->task_ring + tree->switch_ring + TREE_BINARY_RING + RINGS_PER_CORE * page;
    tree->sample_ring = power_of_two_within(MAX(tree->allowance, others + ALLOWANCE_MIN / 2) - others);
}

struct tree *tree_new(uint64_t freq_hz) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    g_autofree char *granted = file_read_text("/proc/sys/kernel/perf_event_mlock_kb");
    g_autoptr(idset) online = idset_read_cpus("online");
    uint64_t allowance =
        g_ascii_strtoull(granted ?: "", NULL, 10) * KIB + MIN(limit.rlim_max / MAX(online->count, 1), ALLOWANCE_MAX);
    struct tree tree = {freq_hz, open_on_self(false) < 0, .allowance = CLAMP(allowance, ALLOWANCE_MIN, ALLOWANCE_MAX),
                        .rings = g_ptr_array_new(), .roots = idset_new()};
    divide_allowance(&tree);
    return g_memdup2(&tree, sizeof tree);
}

void tree_free(struct tree *tree) {
    if (!tree)
        return;
    g_ptr_array_unref(tree->rings);
    idset_free(tree->roots);
    g_free(tree);
}

bool tree_shrink(struct tree *tree) {
    g_ptr_array_set_size(tree->rings, 0);
    if (tree->allowance / 2 < ALLOWANCE_MIN)
        return false;
    tree->allowance /= 2;
    divide_allowance(tree);
    return true;
}

int tree_open_ring(struct tree *tree, struct perf_event_attr attr, uint32_t cpu, size_t size, size_t wake_bytes,
                   struct perf_ring **ret_ring, GError **error) {
    attr.exclude_kernel = attr.exclude_hv = attr.exclude_callchain_kernel = tree->user_only;
    int r = perf_ring_open_shared(attr, cpu, size, wake_bytes, ret_ring, error);
    if (r == 0)
        g_ptr_array_add(tree->rings, *ret_ring);
    return r;
}

int tree_follow(struct tree *tree, uint32_t pid, GError **error) {
    if (idset_contains(tree->roots, pid))
        return 0;
    idset_add(tree->roots, pid);
    for (unsigned i = 0; i < tree->rings->len; i++) {
        int r = perf_ring_follow(tree->rings->pdata[i], (int)pid);
        if (r < 0)
            return error_set(error, -r, "cannot record process %u: %s", pid, g_strerror(-r));
    }
    return 0;
}
