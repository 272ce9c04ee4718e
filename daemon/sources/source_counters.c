/* Per-CPU counters, read about once a second. In a run, they are read at each drain and at its start and end. */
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

/* How long a CPU gets to read its own counters before the daemon interrupts it to do so. */
#define ANSWER_WAIT_NS (30 * NS_PER_MS)

static const char *const default_events[] = {"cycles",           "instructions",   "cache-misses", "branch-misses",
                                             "context-switches", "cpu-migrations", "page-faults",  "major-faults"};

/* The scheduler source's summaries have these already, and counting them twice would slow every switch. */
static const char *const scheduler_events[] = {"context-switches", "cpu-migrations", "task-clock", NULL};

/* Where a counter's value comes from. */
enum counter_origin {
    FROM_PERF,
    FROM_SAMPLES,
    FROM_FAULTS, /* the scheduler's BPF programs count these */
    FROM_MAJOR_FAULTS
};

struct open_counter {
    struct event_info event;
    int fd;
    bool is_hardware;
    enum counter_origin origin;
    struct counter_value last, next;
};

struct cpu_counters {
    struct stream stream;
    struct cpu_state *cpu;
    struct counter_mailbox *exchange;    /* NULL without BPF */
    const struct sched_control *control; /* likewise */
    uint64_t faults, major_faults;       /* its counts at `next_ns` */
    struct open_counter counters[COUNTERS_MAX];
    unsigned count;
    bool yields, has_yielded; /* now; at any time since the last reading */
    int64_t last_ns;          /* of the reading that was last stored */
    int64_t requested_ns;     /* 0 unless a reading is awaited */
    int64_t next_ns;          /* 0 unless one has been taken and not yet stored */
};

struct counters {
    struct counters_bpf *bpf;
    struct bpf_memory mailboxes;
    GPtrArray *sets;
    bool uses_pmu;
};

static void read_directly(struct cpu_counters *set) {
    for (struct open_counter *counter = set->counters; counter < set->counters + set->count; counter++)
        if (counter->fd >= 0)
            perf_counter_read(counter->fd, &counter->next);
    set->faults = set->control ? __atomic_load_n(&set->control->faults, __ATOMIC_RELAXED) : 0;
    set->major_faults = set->control ? __atomic_load_n(&set->control->major_faults, __ATOMIC_RELAXED) : 0;
    set->next_ns = clock_now_ns();
    set->requested_ns = 0;
}

static void collect_answer(struct cpu_counters *set) {
    /* Orders our reads of the readings after the CPU's writes of them. */
    if (!set->requested_ns || __atomic_load_n(&set->exchange->answered, __ATOMIC_ACQUIRE) != set->exchange->requested)
        return;
    for (unsigned i = 0; i < set->count; i++) {
        const struct counter_reading *reading = &set->exchange->readings[i];
        if (reading->enabled_ns)
            set->counters[i].next = (struct counter_value){reading->value, reading->enabled_ns, reading->running_ns};
    }
    set->faults = set->exchange->faults;
    set->major_faults = set->exchange->major_faults;
    set->next_ns = (int64_t)set->exchange->time_ns;
    set->requested_ns = 0;
}

/* A paused CPU has no samples, but it also runs almost nothing, so that time counts as measured. */
static struct counter_value read_from_samples(const struct cpu_counters *set, struct counter_value last) {
    uint64_t ns = (uint64_t)(set->next_ns - set->last_ns), cycles = set->has_yielded ? 0 : set->cpu->sampled_cycles;
    set->cpu->sampled_cycles = 0;
    return (struct counter_value){last.value + cycles, last.enabled_ns + ns,
                                  last.running_ns + (set->has_yielded ? 0 : ns)};
}

static struct counter_value read_faults(const struct cpu_counters *set, const struct open_counter *counter) {
    uint64_t ns = counter->last.enabled_ns + (uint64_t)(set->next_ns - set->last_ns);
    return (struct counter_value){counter->origin == FROM_FAULTS ? set->faults + set->cpu->totals_faults
                                                                 : set->major_faults + set->cpu->totals_major_faults,
                                  ns, ns};
}

static void store_reading(struct cpu_counters *set) {
    for (struct open_counter *counter = set->counters; counter < set->counters + set->count; counter++) {
        if (counter->origin != FROM_PERF)
            counter->next =
                counter->origin == FROM_SAMPLES ? read_from_samples(set, counter->last) : read_faults(set, counter);
        struct record record = {
            .type = RECORD_COUNTER,
            .time_ns = set->next_ns,
            .duration_ns = set->next_ns - set->last_ns,
            .counter = {&counter->event, counter->next.value - counter->last.value,
                        (int64_t)(counter->next.enabled_ns - counter->last.enabled_ns),
                        (int64_t)(counter->next.running_ns - counter->last.running_ns)},
        };
        if (counter->is_hardware && set->has_yielded) /* the kernel omits the time while disabled */
            record.counter.enabled_ns = MAX(record.counter.enabled_ns, record.duration_ns);
        ring_writer_add(set->cpu->rings[RING_SUMMARY], &record);
        counter->last = counter->next;
    }
    set->has_yielded = set->yields;
    set->last_ns = set->next_ns;
    set->next_ns = 0;
}

static int64_t advance(struct stream *stream, int64_t until_ns) {
    struct cpu_counters *set = (struct cpu_counters *)stream;
    collect_answer(set);
    if (set->next_ns && set->next_ns <= until_ns)
        store_reading(set);
    return set->next_ns ?: INT64_MAX;
}

static void request_reading(struct cpu_counters *set) {
    collect_answer(set);
    if (set->next_ns)
        return;
    bool is_overdue = !set->exchange || (set->requested_ns && clock_now_ns() - set->requested_ns > ANSWER_WAIT_NS);
    if (is_overdue && !set->cpu->paused) {
        read_directly(set);
    } else if (set->exchange && !set->requested_ns) {
        set->requested_ns = clock_now_ns();
        __atomic_store_n(&set->exchange->requested, set->exchange->requested + 1, __ATOMIC_RELAXED);
    }
}

static bool catch_up(void *pointer, int64_t time_ns) {
    struct counters *source = pointer;
    bool done = true;
    for (unsigned i = 0; i < source->sets->len; i++) {
        struct cpu_counters *set = source->sets->pdata[i];
        if (set->last_ns < time_ns) {
            request_reading(set);
            done &= set->cpu->paused; /* a paused CPU answers at its next timer, which may be far off */
        }
    }
    return done;
}

static void maintain(void *pointer) {
    const struct counters *source = pointer;
    for (unsigned i = 0; i < source->sets->len; i++) {
        struct cpu_counters *set = source->sets->pdata[i];
        if (set->yields == set->cpu->yields_pmu)
            continue;
        set->yields = set->cpu->yields_pmu;
        set->has_yielded = true;
        for (const struct open_counter *counter = set->counters; counter < set->counters + set->count; counter++)
            if (counter->is_hardware && counter->fd >= 0)
                ioctl(counter->fd, set->yields ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
    }
}

static void add_counter(struct counters *source, struct cpu_counters *set, const char *name) {
    struct perf_event_attr attr;
    for (unsigned i = 0; i < set->count; i++)
        if (g_str_equal(set->counters[i].event.name, name))
            return;
    if (set->cpu->rings[RING_SCHED] && g_strv_contains(scheduler_events, name))
        return;
    if (set->count == COUNTERS_MAX || perf_event_encode(name, &attr, NULL) < 0)
        return;
    g_autoptr(idset) cpus = perf_event_cpus(&attr);
    if (cpus && !idset_contains(cpus, set->cpu->cpu))
        return;
    uint32_t slot = set->cpu->cpu * COUNTERS_MAX + set->count;
    struct open_counter *counter = &set->counters[set->count++];
    const char *refusal = !source->uses_pmu && attr.type != PERF_TYPE_SOFTWARE ? "not counted: pmu is off"
                          : !pmu_plan_allows_counter(set->cpu, name)
                              ? "not counted, to keep hardware counters free; 'run --event' counts it"
                              : NULL;
    counter->is_hardware = perf_event_is_hardware(&attr) && !cpus;
    counter->origin = refusal && g_str_equal(name, "cycles") && set->cpu->is_sampled_by_cycles ? FROM_SAMPLES
                      : set->control && g_str_equal(name, "page-faults")                       ? FROM_FAULTS
                      : set->control && g_str_equal(name, "major-faults")                      ? FROM_MAJOR_FAULTS
                                                                                               : FROM_PERF;
    if (counter->origin >= FROM_FAULTS) /* it has counted since before now */
        counter->last.value = __atomic_load_n(
            counter->origin == FROM_FAULTS ? &set->control->faults : &set->control->major_faults, __ATOMIC_RELAXED);
    counter->fd = refusal || counter->origin != FROM_PERF ? -EPERM : perf_event_open_cpu(&attr, set->cpu->cpu);
    counter->event.name = g_strdup(name);
    if (counter->fd < 0 && counter->origin == FROM_PERF)
        counter->event.unsupported = g_strdup(refusal ?: perf_unsupported_reason(counter->fd));
    entry_hash(ENTRY_EVENT, &counter->event.entry);
    if (set->exchange && counter->fd >= 0 &&
        bpf_map_update_elem(bpf_map__fd(source->bpf->maps.counters), &slot, &counter->fd, BPF_ANY) < 0)
        set->exchange = NULL; /* the kernel cannot read this kind of event from BPF */
}

static void cpu_counters_free(void *pointer) {
    struct cpu_counters *set = pointer;
    for (unsigned i = 0; i < set->count; i++) {
        fd_close(&set->counters[i].fd);
        entry_clear(ENTRY_EVENT, &set->counters[i].event.entry);
    }
    g_free(set);
}

/* If this fails, the daemon reads the counters itself. */
static void load_program(struct counters *source, const struct collector *collector) {
    uint32_t cpu_limit = collector->cpus[collector->cpu_count - 1].cpu + 1;
    source->bpf = counters_bpf__open();
    if (source->bpf &&
        (!collector->sched_controls ||
         bpf_map__reuse_fd(source->bpf->maps.controls, collector->sched_controls_fd) == 0) &&
        bpf_map__set_max_entries(source->bpf->maps.counters, cpu_limit * COUNTERS_MAX) == 0 &&
        bpf_map__set_max_entries(source->bpf->maps.mailboxes, cpu_limit) == 0 && counters_bpf__load(source->bpf) == 0 &&
        counters_bpf__attach(source->bpf) == 0)
        bpf_memory_map(source->bpf->maps.mailboxes, &source->mailboxes, NULL);
}

static void report(struct collector *collector, const struct cpu_counters *set) {
    g_autoptr(GPtrArray) counted = g_ptr_array_new(), absent = g_ptr_array_new();
    for (unsigned i = 0; i < set->count; i++)
        g_ptr_array_add(set->counters[i].event.unsupported ? absent : counted, set->counters[i].event.name);
    g_autofree char *counted_names = text_join_some(counted, COUNTERS_MAX);
    g_autofree char *absent_names = text_join_some(absent, COUNTERS_MAX);
    collector_report(collector, "counters", true, NULL, "%s%s%s", counted_names, absent->len ? "; not counted: " : "",
                     absent->len ? absent_names : "");
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    (void)error;
    struct counters *source = *ret_source = g_new0(struct counters, 1);
    source->sets = g_ptr_array_new_with_free_func(cpu_counters_free);
    source->uses_pmu = collector->config->pmu;
    load_program(source, collector);
    for (struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++) {
        if (!cpu->recorded)
            continue;
        struct cpu_counters *set = g_new0(struct cpu_counters, 1);
        set->stream.advance = advance;
        set->cpu = cpu;
        set->exchange = source->mailboxes.data ? (struct counter_mailbox *)source->mailboxes.data + cpu->cpu : NULL;
        set->control = collector->sched_controls ? collector->sched_controls + cpu->cpu : NULL;
        set->last_ns = clock_now_ns();
        for (size_t i = 0; i < G_N_ELEMENTS(default_events); i++)
            add_counter(source, set, default_events[i]);
        for (unsigned i = 0; i < collector->config->events->len; i++)
            add_counter(source, set, collector->config->events->pdata[i]);
        g_ptr_array_add(source->sets, set);
        g_ptr_array_add(collector->streams, set);
    }
    report(collector, source->sets->pdata[0]);
    return 0;
}

static void stop(void *pointer) {
    struct counters *source = pointer;
    bpf_memory_unmap(&source->mailboxes);
    counters_bpf__destroy(source->bpf);
    g_ptr_array_unref(source->sets);
    g_free(source);
}

const struct source_class counters_source = {
    .name = "counters", .start = start, .stop = stop, .maintain = maintain, .catch_up = catch_up};
