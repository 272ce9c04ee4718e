/* Per-core counters, read about once a second and at each end of a run. */
#include <bpf/bpf.h>
#include <sys/ioctl.h>

#include "base/fd.h"
#include "base/text.h"
#include "counters.skel.h"
#include "daemon/collect/bpf_memory.h"
#include "daemon/collect/pmu_plan.h"
#include "daemon/sources/sources.h"
#include "format/dictionary_entry.h"
#include "perf/event.h"
#include "shared.h"

/* How long a core gets to read its own counters before the daemon interrupts it to do so. */
#define ANSWER_WAIT_NS (30 * NS_PER_MS)

static const char *const default_events[] = {"cycles",           "instructions",   "cache-misses", "branch-misses",
                                             "context-switches", "cpu-migrations", "page-faults",  "major-faults"};

/* The scheduler source's summaries have these already, and counting them twice would slow every switch. */
static const char *const scheduler_events[] = {"context-switches", "cpu-migrations", "task-clock", NULL};

struct counter {
    struct event_info event;
    int fd;
    bool is_hardware, is_from_samples;
    struct counter_value last, next;
};

struct counter_core {
    struct stream stream;
    struct cpu_state *core;
    struct counter_mailbox *mailbox; /* NULL without BPF */
    struct counter counters[COUNTERS_MAX];
    unsigned count;
    bool yields, has_yielded; /* the second, at any time since the last reading */
    int64_t last_ns;          /* of the reading that was last stored */
    int64_t asked_ns;         /* 0 unless a reading is awaited */
    int64_t next_ns;          /* 0 unless one has been taken and not yet stored */
};

struct counters {
    struct counters_bpf *bpf;
    struct bpf_memory mailboxes;
    GPtrArray *cores;
    bool uses_pmu;
};

static void read_from_here(struct counter_core *core) {
    for (struct counter *counter = core->counters; counter < core->counters + core->count; counter++)
        if (counter->fd >= 0)
            perf_counter_read(counter->fd, &counter->next);
    core->next_ns = clock_now_ns();
    core->asked_ns = 0;
}

static void collect_answer(struct counter_core *core) {
    /* Orders our reads of the readings after the core's writes of them. */
    if (!core->asked_ns || __atomic_load_n(&core->mailbox->answered, __ATOMIC_ACQUIRE) != core->mailbox->requested)
        return;
    for (unsigned i = 0; i < core->count; i++) {
        const struct counter_reading *reading = &core->mailbox->readings[i];
        if (reading->enabled_ns)
            core->counters[i].next = (struct counter_value){reading->value, reading->enabled_ns, reading->running_ns};
    }
    core->next_ns = (int64_t)core->mailbox->time_ns;
    core->asked_ns = 0;
}

/* A dozing core has no samples, but it also runs next to nothing, so that time counts as measured. */
static struct counter_value read_from_samples(const struct counter_core *core, struct counter_value last) {
    uint64_t ns = (uint64_t)(core->next_ns - core->last_ns),
             cycles = core->has_yielded ? 0 : core->core->sampled_cycles;
    core->core->sampled_cycles = 0;
    return (struct counter_value){last.value + cycles, last.enabled_ns + ns,
                                  last.running_ns + (core->has_yielded ? 0 : ns)};
}

static void store_reading(struct counter_core *core) {
    for (struct counter *counter = core->counters; counter < core->counters + core->count; counter++) {
        if (counter->is_from_samples)
            counter->next = read_from_samples(core, counter->last);
        struct record record = {
            .type = RECORD_COUNTER,
            .time_ns = core->next_ns,
            .duration_ns = core->next_ns - core->last_ns,
            .counter = {&counter->event, counter->next.value - counter->last.value,
                        (int64_t)(counter->next.enabled_ns - counter->last.enabled_ns),
                        (int64_t)(counter->next.running_ns - counter->last.running_ns)},
        };
        if (counter->is_hardware && core->has_yielded) /* the kernel leaves out the time for which it was off */
            record.counter.enabled_ns = MAX(record.counter.enabled_ns, record.duration_ns);
        ring_writer_add(core->core->rings[RING_SUMMARY], &record);
        counter->last = counter->next;
    }
    core->has_yielded = core->yields;
    core->last_ns = core->next_ns;
    core->next_ns = 0;
}

static int64_t advance(struct stream *stream, int64_t until_ns) {
    struct counter_core *core = (struct counter_core *)stream;
    collect_answer(core);
    if (core->next_ns && core->next_ns <= until_ns)
        store_reading(core);
    return core->next_ns ?: INT64_MAX;
}

static void ask(struct counter_core *core) {
    collect_answer(core);
    if (core->next_ns)
        return;
    bool is_overdue = !core->mailbox || (core->asked_ns && clock_now_ns() - core->asked_ns > ANSWER_WAIT_NS);
    if (is_overdue && !core->core->paused) {
        read_from_here(core);
    } else if (core->mailbox && !core->asked_ns) {
        core->asked_ns = clock_now_ns();
        __atomic_store_n(&core->mailbox->requested, core->mailbox->requested + 1, __ATOMIC_RELAXED);
    }
}

static bool catch_up(void *pointer, int64_t time_ns) {
    struct counters *source = pointer;
    bool done = true;
    for (unsigned i = 0; i < source->cores->len; i++) {
        struct counter_core *core = source->cores->pdata[i];
        if (core->last_ns < time_ns) {
            ask(core);
            done &= core->core->paused; /* it answers at its next timer, whenever that is */
        }
    }
    return done;
}

static void maintain(void *pointer) {
    const struct counters *source = pointer;
    for (unsigned i = 0; i < source->cores->len; i++) {
        struct counter_core *core = source->cores->pdata[i];
        if (core->yields == core->core->yields_pmu)
            continue;
        core->yields = core->core->yields_pmu;
        core->has_yielded = true;
        for (const struct counter *counter = core->counters; counter < core->counters + core->count; counter++)
            if (counter->is_hardware && counter->fd >= 0)
                ioctl(counter->fd, core->yields ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
    }
}

static void add_counter(struct counters *source, struct counter_core *core, const char *name) {
    struct perf_event_attr attr;
    for (unsigned i = 0; i < core->count; i++)
        if (g_str_equal(core->counters[i].event.name, name))
            return;
    if (core->core->rings[RING_SCHED] && g_strv_contains(scheduler_events, name))
        return;
    if (core->count == COUNTERS_MAX || perf_event_encode(name, &attr, NULL) < 0)
        return;
    g_autoptr(idset) cpus = perf_event_cpus(&attr);
    if (cpus && !idset_contains(cpus, core->core->cpu))
        return;
    uint32_t slot = core->core->cpu * COUNTERS_MAX + core->count;
    struct counter *counter = &core->counters[core->count++];
    const char *refusal = !source->uses_pmu && attr.type != PERF_TYPE_SOFTWARE ? "not counted: pmu is off"
                          : !pmu_plan_allows_counter(core->core, name)
                              ? "not counted, to keep hardware counters free; 'run --event' counts it"
                              : NULL;
    counter->is_hardware = perf_event_is_hardware(&attr) && !cpus;
    counter->is_from_samples = refusal && g_str_equal(name, "cycles") && core->core->is_sampled_by_cycles;
    counter->fd = refusal ? -EPERM : perf_event_open_cpu(&attr, core->core->cpu);
    counter->event.name = g_strdup(name);
    if (counter->fd < 0 && !counter->is_from_samples)
        counter->event.unsupported = g_strdup(refusal ?: perf_unsupported_reason(counter->fd));
    entry_hash(ENTRY_EVENT, &counter->event.entry);
    if (core->mailbox && counter->fd >= 0 &&
        bpf_map_update_elem(bpf_map__fd(source->bpf->maps.counters), &slot, &counter->fd, BPF_ANY) < 0)
        core->mailbox = NULL; /* the kernel cannot read this kind of event from BPF */
}

static void core_free(void *pointer) {
    struct counter_core *core = pointer;
    for (unsigned i = 0; i < core->count; i++) {
        fd_close(&core->counters[i].fd);
        entry_clear(ENTRY_EVENT, &core->counters[i].event.entry);
    }
    g_free(core);
}

/* Without it, counters are still read, by the daemon. */
static void load_program(struct counters *source, uint32_t cpu_limit) {
    source->bpf = counters_bpf__open();
    if (source->bpf && bpf_map__set_max_entries(source->bpf->maps.counters, cpu_limit * COUNTERS_MAX) == 0 &&
        bpf_map__set_max_entries(source->bpf->maps.mailboxes, cpu_limit) == 0 && counters_bpf__load(source->bpf) == 0 &&
        counters_bpf__attach(source->bpf) == 0)
        bpf_memory_map(source->bpf->maps.mailboxes, &source->mailboxes, NULL);
}

static void report(struct collector *collector, const struct counter_core *core) {
    g_autoptr(GPtrArray) counted = g_ptr_array_new(), absent = g_ptr_array_new();
    for (unsigned i = 0; i < core->count; i++)
        g_ptr_array_add(core->counters[i].event.unsupported ? absent : counted, core->counters[i].event.name);
    g_autofree char *counted_names = text_join_some(counted, COUNTERS_MAX);
    g_autofree char *absent_names = text_join_some(absent, COUNTERS_MAX);
    collector_report(collector, "counters", true, NULL, "%s%s%s", counted_names, absent->len ? "; not counted: " : "",
                     absent->len ? absent_names : "");
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    (void)error;
    struct counters *source = *ret_source = g_new0(struct counters, 1);
    source->cores = g_ptr_array_new_with_free_func(core_free);
    source->uses_pmu = collector->config->pmu;
    load_program(source, collector->cores[collector->core_count - 1].cpu + 1);
    for (struct cpu_state *owner = collector->cores; owner < collector->cores + collector->core_count; owner++) {
        if (!owner->recorded)
            continue;
        struct counter_core *core = g_new0(struct counter_core, 1);
        core->stream.advance = advance;
        core->core = owner;
        core->mailbox = source->mailboxes.data ? (struct counter_mailbox *)source->mailboxes.data + owner->cpu : NULL;
        core->last_ns = clock_now_ns();
        for (size_t i = 0; i < G_N_ELEMENTS(default_events); i++)
            add_counter(source, core, default_events[i]);
        for (unsigned i = 0; i < collector->config->events->len; i++)
            add_counter(source, core, collector->config->events->pdata[i]);
        g_ptr_array_add(source->cores, core);
        g_ptr_array_add(collector->streams, core);
    }
    report(collector, source->cores->pdata[0]);
    return 0;
}

static void stop(void *pointer) {
    struct counters *source = pointer;
    bpf_memory_unmap(&source->mailboxes);
    counters_bpf__destroy(source->bpf);
    g_ptr_array_unref(source->cores);
    g_free(source);
}

const struct source_class counters_source = {
    .name = "counters", .start = start, .stop = stop, .maintain = maintain, .catch_up = catch_up};
