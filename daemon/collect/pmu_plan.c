/* Only the kernel knows which events have fixed counters, and which counters are in use. So the events are opened one
 * by one on one CPU of each core type, and each is read to see whether it is running. */
#include "daemon/collect/pmu_plan.h"

#include <sched.h>

#include "base/fd.h"
#include "perf/event.h"
#include "perf/hybrid_pmu.h"
#include "perf/memory_event.h"

enum {
    COUNTERS_TRIED_MAX = 16,
    TRIES = 3
};

static const char *const counter_names[PMU_USE_COUNT] = {[PMU_INSTRUCTIONS] = "instructions",
                                                         [PMU_CACHE_MISSES] = "cache-misses",
                                                         [PMU_BRANCH_MISSES] = "branch-misses",
                                                         [PMU_CYCLES] = "cycles"};

enum trial {
    TRIAL_RUNS,
    TRIAL_WAITS,
    TRIAL_UNSUPPORTED
};

struct probe {
    uint32_t cpu;
    GArray *fds; /* of the events that run */
};

/* An event that has not run the whole time may have got its counter only by multiplexing, so it is tried again. */
static enum trial try_group(struct probe *probe, struct perf_event_attr leader, const struct perf_event_attr *member,
                            unsigned tries) {
    leader.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    auto_fd int fd = perf_event_open_cpu(&leader, probe->cpu);
    auto_fd int member_fd = member && fd >= 0 ? perf_event_open_member(member, probe->cpu, fd) : -1;
    struct counter_value before = {0}, after = {0};
    if (fd < 0 || (member && member_fd < 0))
        return TRIAL_UNSUPPORTED;
    if (perf_counter_read(fd, &before) < 0 || perf_counter_read(fd, &after) < 0 ||
        after.running_ns == before.running_ns)
        return TRIAL_WAITS;
    if (after.running_ns < after.enabled_ns && tries > 1) {
        fd_close(&member_fd);
        fd_close(&fd);
        return try_group(probe, leader, member, tries - 1);
    }
    g_array_append_vals(probe->fds, &(int){g_steal_fd(&fd)}, 1);
    if (member)
        g_array_append_vals(probe->fds, &(int){g_steal_fd(&member_fd)}, 1);
    return TRIAL_RUNS;
}

static enum trial try_counter(struct probe *probe, const char *name) {
    struct perf_event_attr attr;
    return perf_event_encode(name, &attr, NULL) == 0 ? try_group(probe, attr, NULL, TRIES) : TRIAL_UNSUPPORTED;
}

/* Occupies all free general-purpose counters, and returns how many. No PMU has a fixed counter for branch-misses. */
static unsigned occupy_free_counters(struct probe *probe) {
    unsigned before = probe->fds->len;
    const char *name = try_counter(probe, "branch-misses") == TRIAL_UNSUPPORTED ? "instructions" : "branch-misses";
    while (probe->fds->len - before < COUNTERS_TRIED_MAX && try_counter(probe, name) == TRIAL_RUNS) {
    }
    return probe->fds->len - before;
}

static enum trial try_memory_event(struct probe *probe, int number) {
    struct memory_event events[MEMORY_EVENTS_MAX];
    if (number >= memory_events_of_host(probe->cpu, events, NULL))
        return TRIAL_UNSUPPORTED;
    struct memory_event *event = &events[number];
    event->attr.sample_period = memory_event_period(event, 1);
    event->attr.sample_type = PERF_SAMPLE_DATA_SRC;
    return event->has_leader ? try_group(probe, event->leader, &event->attr, TRIES)
                             : try_group(probe, event->attr, NULL, TRIES);
}

static enum trial try_use(struct probe *probe, const struct config *config, enum pmu_use use) {
    if (use == PMU_LOADS || use == PMU_STORES)
        return config->contention && config->memory_events ? try_memory_event(probe, use == PMU_STORES)
                                                           : TRIAL_UNSUPPORTED;
    if (use != PMU_SAMPLER && g_ptr_array_find_with_equal_func(config->events, counter_names[use], g_str_equal, NULL))
        return TRIAL_RUNS;
    return try_counter(probe, use == PMU_SAMPLER ? "cycles" : counter_names[use]);
}

/* Events named in the config are always opened. The others share the counters that remain. */
static void plan_cpu(const struct config *config, struct cpu_state *cpu) {
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(fds, (GDestroyNotify)fd_close);
    struct probe probe = {cpu->cpu, fds};
    unsigned kept_free = (occupy_free_counters(&probe) + 1) / 2;
    g_array_set_size(fds, kept_free);
    for (unsigned i = 0; i < config->events->len; i++)
        try_counter(&probe, config->events->pdata[i]);
    for (enum pmu_use use = 0; use < PMU_USE_COUNT; use++)
        cpu->pmu_refusals |= (unsigned)(try_use(&probe, config, use) == TRIAL_WAITS) << use;
    cpu->free_counters = kept_free + occupy_free_counters(&probe);
}

static bool has_core_type(const struct cpu_state *cpu, const GArray *types, unsigned type) {
    return cpu->recorded && idset_contains(g_array_index(types, struct core_type, type).cpus, cpu->cpu);
}

/* Probes on the daemon's current CPU if possible, since any other would be interrupted. */
void pmu_plan_make(const struct config *config, struct cpu_state *cpus, unsigned count) {
    g_autoptr(GArray) types = core_types_list();
    for (unsigned type = 0; type < types->len; type++) {
        struct cpu_state *probed = NULL;
        for (struct cpu_state *cpu = cpus; cpu < cpus + count; cpu++)
            if (has_core_type(cpu, types, type) && (!probed || (int)cpu->cpu == sched_getcpu()))
                probed = cpu;
        if (probed)
            plan_cpu(config, probed);
        for (struct cpu_state *cpu = cpus; probed && cpu < cpus + count; cpu++) {
            if (has_core_type(cpu, types, type)) {
                cpu->pmu_refusals = probed->pmu_refusals;
                cpu->free_counters = probed->free_counters;
            }
        }
    }
}

bool pmu_plan_allows_counter(const struct cpu_state *cpu, const char *name) {
    for (enum pmu_use use = 0; use < PMU_USE_COUNT; use++)
        if (g_strcmp0(counter_names[use], name) == 0)
            return pmu_plan_allows(cpu, use);
    return true;
}
