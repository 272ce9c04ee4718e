#include "daemon/common/affinity.h"

#include <sched.h>

#include "base/fd.h"

enum {
    CPU_LIMIT = 8192,
    SET_COUNT = CPU_LIMIT / CPU_SETSIZE
};

struct idset *affinity_of(pid_t pid) {
    struct idset *cpus = idset_new();
    cpu_set_t set[SET_COUNT] = {0};
    sched_getaffinity(pid, sizeof set, set);
    for (uint32_t cpu = 0; cpu < CPU_LIMIT; cpu++)
        if (CPU_ISSET_S(cpu, sizeof set, set))
            idset_add(cpus, cpu);
    return cpus;
}

void affinity_avoid(const struct idset *home, const struct idset *busy) {
    g_autoptr(idset) isolated = idset_read_cpus("isolated");
    g_autoptr(idset) tickless = idset_read_cpus("nohz_full");
    cpu_set_t set[SET_COUNT] = {0};
    for (int strictness = 2; strictness >= 0 && CPU_COUNT_S(sizeof set, set) == 0; strictness--) {
        for (unsigned i = 0; i < home->count; i++) {
            uint32_t cpu = home->ids[i];
            if (!(strictness >= 1 && (idset_contains(isolated, cpu) || idset_contains(tickless, cpu))) &&
                !(strictness >= 2 && idset_contains(busy, cpu)))
                CPU_SET_S(cpu, sizeof set, set);
        }
    }
    g_autoptr(GPtrArray) threads = fd_list_folder(-1, "/proc/self/task");
    for (unsigned i = 0; threads && i < threads->len; i++)
        sched_setaffinity((pid_t)g_ascii_strtoll(threads->pdata[i], NULL, 10), sizeof set, set);
}
