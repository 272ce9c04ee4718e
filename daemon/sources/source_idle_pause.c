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

struct dozer {
    struct core *core;
    struct doze doze;
    volatile uint64_t *armed;
    bool unsampled;                      /* whether it dozed at `settled_ns` */
    int64_t settled_ns, settled_busy_ns; /* what it missed before this has been counted */
};

/* A core's busy time is known only as the merge passes, so what is decided now is accounted for then. */
struct change {
    int64_t time_ns;
    struct dozer *dozer;
    bool dozing;
};

struct dozers {
    struct stream stream;
    struct collector *collector;
    struct idle_pause_bpf *bpf;
    struct bpf_memory armed;
    struct ring_buffer *bell;
    guint watch;
    GArray *dozers;
    GQueue changes;
    int64_t looked_ns, looked_busy_ns; /* when it was last asked to rest */
};

static void settle(const struct dozers *source, struct dozer *dozer, int64_t time_ns) {
    uint64_t rate_hz = source->collector->config->freq_hz;
    int64_t busy_ns = core_busy_ns(dozer->core, time_ns);
    uint64_t missed = dozer->unsampled ? doze_miss(&dozer->doze, busy_ns - dozer->settled_busy_ns, rate_hz) : 0;
    if (missed)
        ring_writer_add_loss(dozer->core->rings[RING_SAMPLES], LOST_DOZING, missed, dozer->settled_ns, time_ns);
    dozer->settled_ns = time_ns;
    dozer->settled_busy_ns = busy_ns;
}

static int64_t advance(struct stream *stream, int64_t until_ns) {
    struct dozers *source = (struct dozers *)stream;
    for (struct change *change; (change = g_queue_peek_head(&source->changes));) {
        if (change->time_ns > until_ns)
            return change->time_ns;
        settle(source, change->dozer, change->time_ns);
        change->dozer->unsampled = change->dozing;
        g_free(g_queue_pop_head(&source->changes));
    }
    return INT64_MAX;
}

static void report(const struct dozers *source) {
    g_autoptr(idset) cpus = idset_new();
    for (unsigned i = 0; i < source->dozers->len; i++)
        if (g_array_index(source->dozers, struct dozer, i).core->dozing)
            idset_add(cpus, g_array_index(source->dozers, struct dozer, i).core->cpu);
    g_autofree char *list = idset_format(cpus);
    collector_report(source->collector, CHECK, true, NULL, "dozing, and not sampled until they have work: %s", list);
}

static void maintain(void *pointer) {
    struct dozers *source = pointer;
    int64_t drained_ns = source->collector->drained_ns;
    unsigned changes = source->changes.length;
    for (unsigned i = 0; i < source->dozers->len; i++) {
        struct dozer *dozer = &g_array_index(source->dozers, struct dozer, i);
        struct core *core = dozer->core;
        settle(source, dozer, drained_ns);
        if (!core->dozing)
            *dozer->armed = false;
        bool needed = !core->recorded || core->stays_awake || (core->dozing && !*dozer->armed);
        if (doze_decide(&dozer->doze, drained_ns, dozer->settled_busy_ns, needed) == core->dozing)
            continue;
        *dozer->armed = core->dozing = dozer->doze.dozing;
        struct change change = {clock_now_ns(), dozer, core->dozing};
        g_queue_push_tail(&source->changes, g_memdup2(&change, sizeof change));
    }
    if (source->changes.length != changes)
        report(source);
}

static bool rest(void *pointer) {
    struct dozers *source = pointer;
    int64_t busy_ns = 0, drained_ns = source->collector->drained_ns;
    for (unsigned i = 0; i < source->dozers->len; i++)
        busy_ns += g_array_index(source->dozers, struct dozer, i).settled_busy_ns;
    bool is_idle = !source->collector->cores[0].stays_awake &&
                   busy_ns - source->looked_busy_ns < (drained_ns - source->looked_ns) / 100 * REST_BUSY_PERCENT;
    source->looked_ns = drained_ns;
    source->looked_busy_ns = busy_ns;
    for (unsigned i = 0; is_idle && i < source->dozers->len; i++)
        if (!g_array_index(source->dozers, struct dozer, i).core->dozing)
            *g_array_index(source->dozers, struct dozer, i).armed = true;
    return is_idle;
}

/* `armed` says which cores rang. */
static int ignore_ring(void *context, void *data, size_t size) {
    (void)context, (void)data, (void)size;
    return 0;
}

static gboolean on_bell(int fd, GIOCondition condition, void *pointer) {
    (void)fd, (void)condition;
    struct dozers *source = pointer;
    ring_buffer__consume(source->bell);
    collector_maintain(source->collector);
    return G_SOURCE_CONTINUE;
}

static int load_program(struct dozers *source, uint32_t cpu_limit, GError **error) {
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
    struct dozers *source = *ret_source = g_new(struct dozers, 1);
    *source = (struct dozers){.stream.advance = advance,
                              .collector = collector,
                              .looked_ns = clock_now_ns(),
                              .dozers = g_array_new(FALSE, FALSE, sizeof(struct dozer))};
    int r = load_program(source, collector->cores[collector->core_count - 1].cpu + 1, error);
    if (r < 0)
        return r;
    for (struct core *core = collector->cores; core < collector->cores + collector->core_count; core++) {
        struct dozer dozer = {.core = core, .armed = (uint64_t *)source->armed.data + core->cpu};
        g_array_append_val(source->dozers, dozer);
    }
    g_ptr_array_add(collector->streams, source);
    report(source);
    return 0;
}

static void stop(void *pointer) {
    struct dozers *source = pointer;
    g_clear_handle_id(&source->watch, g_source_remove);
    ring_buffer__free(source->bell);
    bpf_memory_unmap(&source->armed);
    idle_pause_bpf__destroy(source->bpf);
    g_queue_clear_full(&source->changes, g_free);
    g_array_unref(source->dozers);
    g_free(source);
}

const struct source_class doze_source = {
    .name = CHECK,
    .needs_cpus = true,
    .remedy = "idle cores are sampled like any other",
    .start = start,
    .stop = stop,
    .maintain = maintain,
    .rest = rest,
};
