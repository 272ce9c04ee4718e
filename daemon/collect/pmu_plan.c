/* Only the kernel knows which events have counters of their own, and what others have taken. So events are opened one
 * after another on one CPU of each kind, and each is asked whether it runs. */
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

static void close_event(void *fd) {
    fd_close(fd);
}

/* One that has not run from its start may have got a counter only by taking turns, so it is tried again. */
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

/* Takes all free general counters, and returns how many. No PMU that has the first event has a counter just for it. */
static unsigned fill(struct probe *probe) {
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

/* Events that the config names are opened whatever room there is, and the others make do with the rest. */
static void plan_core(const struct config *config, struct cpu_state *core) {
    g_autoptr(GArray) fds = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(fds, close_event);
    struct probe probe = {core->cpu, fds};
    unsigned kept_free = (fill(&probe) + 1) / 2;
    g_array_set_size(fds, kept_free);
    for (unsigned i = 0; i < config->events->len; i++)
        try_counter(&probe, config->events->pdata[i]);
    for (enum pmu_use use = 0; use < PMU_USE_COUNT; use++)
        core->pmu_refusals |= (unsigned)(try_use(&probe, config, use) == TRIAL_WAITS) << use;
    core->free_counters = kept_free + fill(&probe);
}

static bool has_kind(const struct cpu_state *core, const GArray *kinds, unsigned kind) {
    return core->recorded && idset_contains(g_array_index(kinds, struct core_type, kind).cpus, core->cpu);
}

/* The daemon's own CPU is tried if it can be, since any other is interrupted. */
void pmu_plan_make(const struct config *config, struct cpu_state *cores, unsigned count) {
    g_autoptr(GArray) kinds = core_types_list();
    for (unsigned kind = 0; kind < kinds->len; kind++) {
        struct cpu_state *tried = NULL;
        for (struct cpu_state *core = cores; core < cores + count; core++)
            if (has_kind(core, kinds, kind) && (!tried || (int)core->cpu == sched_getcpu()))
                tried = core;
        if (tried)
            plan_core(config, tried);
        for (struct cpu_state *core = cores; tried && core < cores + count; core++) {
            if (has_kind(core, kinds, kind)) {
                core->pmu_refusals = tried->pmu_refusals;
                core->free_counters = tried->free_counters;
            }
        }
    }
}

bool pmu_plan_allows_counter(const struct cpu_state *core, const char *name) {
    for (enum pmu_use use = 0; use < PMU_USE_COUNT; use++)
        if (g_strcmp0(counter_names[use], name) == 0)
            return pmu_plan_allows(core, use);
    return true;
}
