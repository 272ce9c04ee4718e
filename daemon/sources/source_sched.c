/* Loads the scheduler's BPF programs, and adds their rings to the merge. */
#include <glib-unix.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "daemon/collect/bpf_memory.h"
#include "daemon/sources/offcpu_sampler.h"
#include "daemon/sources/sched_stream.h"
#include "daemon/sources/sched_totals.h"
#include "daemon/sources/sources.h"
#include "sched.skel.h"

#define RING_SIZE (4 * MIB)
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
enum {
    RING_PERCENT = 25
};
_Static_assert(sizeof(struct sched_control) % 64 == 0, "CPUs must not share its cache lines");

struct sched {
    struct collector *collector;
    struct sched_bpf *bpf;
    struct bpf_memory events, controls;
    uint32_t slots;
    struct stream *stream;
    struct sched_tracker *tracker;
    struct offcpu_sampler *offcpu_sampler;
    struct ring_buffer *code_wakeups;
    guint code_watch;
    struct sched_totals *totals; /* or NULL */
    bool cannot_read_totals;
};

static struct sched_control *control_of(const struct sched *source, const struct cpu_state *cpu) {
    return (struct sched_control *)source->controls.data + cpu->cpu;
}

/* A CPU reports dropped events at its next event or timer. The data is incomplete until then, so wait up to 100 ms. */
static bool catch_up(void *pointer, int64_t time_ns) {
    struct sched *source = pointer;
    bool has_unreported_drops = false;
    for (unsigned i = 0; i < source->collector->cpu_count; i++)
        has_unreported_drops |=
            __atomic_load_n(&control_of(source, &source->collector->cpus[i])->dropped, __ATOMIC_RELAXED) > 0;
    return (!source->totals || !source->collector->is_totals_only || sched_totals_catch_up(source->totals, time_ns)) &&
           source->stream->advance(source->stream, INT64_MIN) > time_ns &&
           !(has_unreported_drops && clock_now_ns() - time_ns < 100 * NS_PER_MS);
}

/* The records are only wake-ups. */
static gboolean on_new_code(int fd, GIOCondition condition, void *pointer) {
    (void)fd, (void)condition;
    struct sched *source = pointer;
    ring_buffer__consume(source->code_wakeups);
    collector_look_ahead(source->collector);
    return G_SOURCE_CONTINUE;
}

/* Without any of these hooks, a long wait has a stack only if that was sampled as it began. */
static int attach_programs(struct sched_bpf *bpf) {
    struct bpf_link **link = &bpf->links.ringside_resume;
    *link = *link ?: bpf_program__attach_raw_tracepoint(bpf->progs.ringside_resume, "sched_exit_tp");
    for (const char *const *name = (const char *const[]){"finish_task_switch.isra.0", "finish_task_switch", NULL};
         *name && !*link; name++)
        *link = bpf_program__attach_kprobe(bpf->progs.ringside_finish, false, *name);
    return sched_bpf__attach(bpf);
}

static int load_programs(struct sched *source, uint32_t cpu_limit, GError **error) {
    struct stat pid_namespace;
    if (stat("/proc/self/ns/pid", &pid_namespace) < 0)
        pid_namespace.st_ino = INITIAL_PID_NAMESPACE;
    source->bpf = sched_bpf__open();
    if (!source->bpf)
        return error_errno(error, "cannot open the BPF programs");
    bpf_program__set_autoattach(source->bpf->progs.ringside_resume, false);
    bpf_program__set_autoattach(source->bpf->progs.ringside_finish, false);
    source->bpf->rodata->ring_slots = source->slots;
    source->bpf->rodata->namespace_inode =
        pid_namespace.st_ino == INITIAL_PID_NAMESPACE ? 0 : (uint32_t)pid_namespace.st_ino;
    bpf_map__set_max_entries(source->bpf->maps.events, cpu_limit * source->slots);
    source->bpf->rodata->sampled_registers = REGISTERS_PERF_MASK;
    bpf_map__set_max_entries(source->bpf->maps.wait_rings, cpu_limit);
    bpf_map__set_max_entries(source->bpf->maps.controls, cpu_limit);
    if (sched_bpf__load(source->bpf) < 0)
        return error_errno(error, "cannot load the BPF programs");
    int r = bpf_memory_map(source->bpf->maps.events, &source->events, error);
    if (r == 0)
        r = bpf_memory_map(source->bpf->maps.controls, &source->controls, error);
    if (r != 0)
        return r;
    source->code_wakeups = bpf_wakeup_ring_new(source->bpf->maps.code_wakeups);
    if (!source->code_wakeups || attach_programs(source->bpf) < 0)
        return error_errno(error, "cannot attach the BPF programs");
    source->code_watch = g_unix_fd_add(bpf_map__fd(source->bpf->maps.code_wakeups), G_IO_IN, on_new_code, source);
    return 0;
}

static uint64_t find_thread_pointer(void *pointer, uint32_t tid) {
    const struct sched *source = pointer;
    uint64_t value = 0;
    bpf_map__lookup_elem(source->bpf->maps.thread_pointers, &tid, sizeof tid, &value, sizeof value, 0);
    return value;
}

/* The programs of timers and hard interrupts stay attached. */
static void detach_frequent_programs(struct sched_bpf *bpf) {
    struct bpf_link **links[] = {&bpf->links.ringside_switch, &bpf->links.ringside_waking,
                                 &bpf->links.ringside_new,    &bpf->links.ringside_migrate,
                                 &bpf->links.ringside_soft,   &bpf->links.ringside_soft_end,
                                 &bpf->links.ringside_resume};
    for (size_t i = 0; i < G_N_ELEMENTS(links); i++)
        g_clear_pointer(links[i], bpf_link__destroy);
}

static void set_totals_only(struct sched *source, bool is_totals_only) {
    struct collector *collector = source->collector;
    collector->is_totals_only = is_totals_only;
    for (const struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++) {
        struct sched_control *control = control_of(source, cpu);
        control->is_totals_only = is_totals_only;
        control->softirq = control->soft_weight = 0;
        control->synced &= is_totals_only;
        control->faulting = 0;
    }
}

static void begin_totals(struct sched *source) {
    g_autoptr(GError) error = NULL;
    source->cannot_read_totals = sched_totals_new(source->collector, source->tracker,
                                                  source->bpf->rodata->namespace_inode, &source->totals, &error) < 0;
    if (source->cannot_read_totals) {
        collector_report(source->collector, "overhead", false, "raise max-overhead, or use 'mode = runs'",
                         "over the budget, and %s", error->message);
        return;
    }
    detach_frequent_programs(source->bpf);
    set_totals_only(source, true);
}

static void end_totals(struct sched *source) {
    sched_totals_end(source->totals);
    set_totals_only(source, false);
    if (attach_programs(source->bpf) < 0)
        collector_report(source->collector, "scheduler", false, "restart the daemon",
                         "cannot attach the BPF programs again: %s", g_strerror(errno));
    sched_totals_catch_up(source->totals, clock_now_ns());
}

static void maintain(void *pointer) {
    struct sched *source = pointer;
    const struct collector *collector = source->collector;
    bool wants_totals = collector->is_over_budget && !collector->cpus[0].stays_awake;
    if (source->totals && sched_totals_is_over(source->totals))
        g_clear_pointer(&source->totals, sched_totals_free);
    if (wants_totals && !source->totals && !source->cannot_read_totals)
        begin_totals(source);
    else if (!wants_totals && collector->is_totals_only)
        end_totals(source);
    for (const struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++)
        if (cpu->recorded && control_of(source, cpu)->wait_interval_ns != offcpu_sampler_interval_ns(cpu))
            control_of(source, cpu)->wait_interval_ns = offcpu_sampler_interval_ns(cpu);
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    struct sched *source = *ret_source = g_new0(struct sched, 1);
    source->collector = collector;
    source->slots = (uint32_t)(collector_ring_size(collector, RING_SIZE, RING_PERCENT) / sizeof(struct sched_event));
    int r = load_programs(source, collector->cpus[collector->cpu_count - 1].cpu + 1, error);
    if (r < 0)
        return r;
    collector_use_ring(collector, RING_SCHED);
    source->tracker = sched_tracker_new(collector->tasks, collector->cpus, collector->cpu_count, clock_now_ns());
    source->stream = sched_stream_new((struct sched_stream_args){
        .rings = {source->controls.data, source->events.data, source->slots},
        .tasks = collector->tasks,
        .schedule = source->tracker,
        .cpus = collector->cpus,
        .cpu_count = collector->cpu_count,
        .horizon_ns = &collector->drained_ns,
        .hurry = &collector->drain_soon,
        .overhead = &collector->overhead,
        .sorts_on_thread = collector->sample_threads > 1,
    });
    g_ptr_array_add(collector->streams, source->stream);
    for (unsigned i = 0; i < collector->cpu_count; i++) {
        uint32_t cpu = collector->cpus[i].cpu;
        g_autofree char *siblings = file_read_text("/sys/devices/system/cpu/cpu%u/topology/thread_siblings_list", cpu);
        if (collector->cpus[i].recorded)
            ring_writer_set_siblings(collector->cpus[i].rings[RING_SCHED], siblings);
    }
    source->offcpu_sampler = offcpu_sampler_new(collector, bpf_map__fd(source->bpf->maps.wait_rings));
    collector->thread_pointers = (struct thread_pointers){find_thread_pointer, source};
    collector->sched_controls = source->controls.data;
    collector->namespace_inode = source->bpf->rodata->namespace_inode;
    collector->sched_controls_fd = bpf_map__fd(source->bpf->maps.controls);
    collector_report(collector, "scheduler", true, NULL, "every switch, wake-up and migration, through BPF");
    return 0;
}

static void summarize(void *pointer, int64_t start_ns, int64_t end_ns) {
    const struct sched *source = pointer;
    source->collector->overhead.switches += sched_tracker_summarize(source->tracker, start_ns, end_ns);
}

static void stop(void *pointer) {
    struct sched *source = pointer;
    source->collector->thread_pointers = (struct thread_pointers){0};
    source->collector->sched_controls = NULL;
    source->collector->is_totals_only = false;
    g_clear_handle_id(&source->code_watch, g_source_remove);
    ring_buffer__free(source->code_wakeups);
    sched_totals_free(source->totals);
    sched_tracker_free(source->tracker);
    offcpu_sampler_free(source->offcpu_sampler);
    sched_stream_free(source->stream);
    bpf_memory_unmap(&source->events);
    bpf_memory_unmap(&source->controls);
    sched_bpf__destroy(source->bpf);
    g_free(source);
}

const struct source_class sched_source = {
    .name = "scheduler",
    .needs_cpu_wide = true,
    .remedy = "it takes CAP_BPF and CAP_PERFMON, or root, and Linux 5.12 or later with BTF and without "
              "lockdown=confidentiality",
    .start = start,
    .stop = stop,
    .maintain = maintain,
    .catch_up = catch_up,
    .summarize = summarize,
};
