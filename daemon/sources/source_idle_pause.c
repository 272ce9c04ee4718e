/* Lets idle cores doze: the other sources then leave them alone, since a sampler's timer fires on an idle core too.
 * While all are idle, the daemon rests too. The scheduler's events go on, and they tell what ran unsampled, which is
 * recorded as a loss. */
#include <glib-unix.h>

#include "base/error.h"
#include "base/idset.h"
#include "daemon/collect/bpf_memory.h"
#include "daemon/collect/collector.h"
#include "daemon/sources/idle_pause.h"
#include "daemon/sources/sources.h"
#include "idle_pause.skel.h"

#define CHECK "idle cores"
enum {
    REST_BUSY_PERCENT = 5 /* of one core */
};

struct paused_cpu {
    struct cpu_state *core;
    struct idle_pause idle_pause;
    volatile uint64_t *armed;
    bool unsampled;                      /* whether it dozed at `settled_ns` */
    int64_t settled_ns, settled_busy_ns; /* what it missed before this has been counted */
};

/* A core's busy time is known only as the merge passes, so what is decided now is accounted for then. */
struct change {
    int64_t time_ns;
    struct paused_cpu *paused_cpu;
    bool paused;
};

struct paused_cpus {
    struct stream stream;
    struct collector *collector;
    struct idle_pause_bpf *bpf;
    struct bpf_memory armed;
    struct ring_buffer *bell;
    guint watch;
    GArray *paused_cpus;
    GQueue changes;
    int64_t looked_ns, looked_busy_ns; /* when it was last asked to rest */
};

static void settle(const struct paused_cpus *source, struct paused_cpu *paused_cpu, int64_t time_ns) {
    uint64_t rate_hz = source->collector->config->freq_hz;
    int64_t busy_ns = core_busy_ns(paused_cpu->core, time_ns);
    uint64_t missed = paused_cpu->unsampled
                          ? idle_pause_miss(&paused_cpu->idle_pause, busy_ns - paused_cpu->settled_busy_ns, rate_hz)
                          : 0;
    if (missed)
        ring_writer_add_loss(paused_cpu->core->rings[RING_SAMPLES], LOST_PAUSED, missed, paused_cpu->settled_ns,
                             time_ns);
    paused_cpu->settled_ns = time_ns;
    paused_cpu->settled_busy_ns = busy_ns;
}

static int64_t advance(struct stream *stream, int64_t until_ns) {
    struct paused_cpus *source = (struct paused_cpus *)stream;
    for (struct change *change; (change = g_queue_peek_head(&source->changes));) {
        if (change->time_ns > until_ns)
            return change->time_ns;
        settle(source, change->paused_cpu, change->time_ns);
        change->paused_cpu->unsampled = change->paused;
        g_free(g_queue_pop_head(&source->changes));
    }
    return INT64_MAX;
}

static void report(const struct paused_cpus *source) {
    g_autoptr(idset) cpus = idset_new();
    for (unsigned i = 0; i < source->paused_cpus->len; i++)
        if (g_array_index(source->paused_cpus, struct paused_cpu, i).core->paused)
            idset_add(cpus, g_array_index(source->paused_cpus, struct paused_cpu, i).core->cpu);
    g_autofree char *list = idset_format(cpus);
    collector_report(source->collector, CHECK, true, NULL, "dozing, and not sampled until they have work: %s", list);
}

static void maintain(void *pointer) {
    struct paused_cpus *source = pointer;
    int64_t drained_ns = source->collector->drained_ns;
    unsigned changes = source->changes.length;
    for (unsigned i = 0; i < source->paused_cpus->len; i++) {
        struct paused_cpu *paused_cpu = &g_array_index(source->paused_cpus, struct paused_cpu, i);
        struct cpu_state *core = paused_cpu->core;
        settle(source, paused_cpu, drained_ns);
        if (!core->paused)
            *paused_cpu->armed = false;
        bool needed = !core->recorded || core->stays_awake || (core->paused && !*paused_cpu->armed);
        if (idle_pause_decide(&paused_cpu->idle_pause, drained_ns, paused_cpu->settled_busy_ns, needed) == core->paused)
            continue;
        *paused_cpu->armed = core->paused = paused_cpu->idle_pause.paused;
        struct change change = {clock_now_ns(), paused_cpu, core->paused};
        g_queue_push_tail(&source->changes, g_memdup2(&change, sizeof change));
    }
    if (source->changes.length != changes)
        report(source);
}

static bool rest(void *pointer) {
    struct paused_cpus *source = pointer;
    int64_t busy_ns = 0, drained_ns = source->collector->drained_ns;
    for (unsigned i = 0; i < source->paused_cpus->len; i++)
        busy_ns += g_array_index(source->paused_cpus, struct paused_cpu, i).settled_busy_ns;
    bool is_idle = !source->collector->cores[0].stays_awake &&
                   busy_ns - source->looked_busy_ns < (drained_ns - source->looked_ns) / 100 * REST_BUSY_PERCENT;
    source->looked_ns = drained_ns;
    source->looked_busy_ns = busy_ns;
    for (unsigned i = 0; is_idle && i < source->paused_cpus->len; i++)
        if (!g_array_index(source->paused_cpus, struct paused_cpu, i).core->paused)
            *g_array_index(source->paused_cpus, struct paused_cpu, i).armed = true;
    return is_idle;
}

/* `armed` says which cores rang. */
static int ignore_ring(void *context, void *data, size_t size) {
    (void)context, (void)data, (void)size;
    return 0;
}

static gboolean on_bell(int fd, GIOCondition condition, void *pointer) {
    (void)fd, (void)condition;
    struct paused_cpus *source = pointer;
    ring_buffer__consume(source->bell);
    collector_maintain(source->collector);
    return G_SOURCE_CONTINUE;
}

static int load_program(struct paused_cpus *source, uint32_t cpu_limit, GError **error) {
    source->bpf = idle_pause_bpf__open();
    if (!source->bpf || bpf_map__set_max_entries(source->bpf->maps.armed, cpu_limit) < 0 ||
        idle_pause_bpf__load(source->bpf) < 0 || idle_pause_bpf__attach(source->bpf) < 0)
        return error_errno(error, "cannot load the BPF program that wakes them");
    source->bell = ring_buffer__new(bpf_map__fd(source->bpf->maps.bell), ignore_ring, NULL, NULL);
    if (!source->bell)
        return error_errno(error, "cannot map a BPF ring");
    source->watch = g_unix_fd_add(bpf_map__fd(source->bpf->maps.bell), G_IO_IN, on_bell, source);
    return bpf_memory_map(source->bpf->maps.armed, &source->armed, error);
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    /* Such a daemon records only during runs, and without BPF's events nothing tells that a core is idle. */
    if (collector->config->is_private || collector->config->runs_only ||
        !doc_bool(doc_get(collector->checks, "scheduler"), "ok"))
        return 0;
    struct paused_cpus *source = *ret_source = g_new(struct paused_cpus, 1);
    *source = (struct paused_cpus){.stream.advance = advance,
                                   .collector = collector,
                                   .looked_ns = clock_now_ns(),
                                   .paused_cpus = g_array_new(FALSE, FALSE, sizeof(struct paused_cpu))};
    int r = load_program(source, collector->cores[collector->core_count - 1].cpu + 1, error);
    if (r < 0)
        return r;
    for (struct cpu_state *core = collector->cores; core < collector->cores + collector->core_count; core++) {
        struct paused_cpu paused_cpu = {.core = core, .armed = (uint64_t *)source->armed.data + core->cpu};
        g_array_append_val(source->paused_cpus, paused_cpu);
    }
    g_ptr_array_add(collector->streams, source);
    report(source);
    return 0;
}

static void stop(void *pointer) {
    struct paused_cpus *source = pointer;
    g_clear_handle_id(&source->watch, g_source_remove);
    ring_buffer__free(source->bell);
    bpf_memory_unmap(&source->armed);
    idle_pause_bpf__destroy(source->bpf);
    g_queue_clear_full(&source->changes, g_free);
    g_array_unref(source->paused_cpus);
    g_free(source);
}

const struct source_class idle_pause_source = {
    .name = CHECK,
    .needs_cpus = true,
    .remedy = "idle cores are sampled like any other",
    .start = start,
    .stop = stop,
    .maintain = maintain,
    .rest = rest,
};
