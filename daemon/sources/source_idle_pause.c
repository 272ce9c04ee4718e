/* Marks idle CPUs as paused, so that the other sources stop interrupting them: a sampler's timer fires on an idle CPU
 * too. While the host is idle, the daemon also drains less often. Scheduler events continue, and show what ran
 * unsampled, which is recorded as a loss. */
#include <glib-unix.h>

#include "base/error.h"
#include "daemon/collect/bpf_memory.h"
#include "daemon/collect/collector.h"
#include "daemon/sources/idle_pause.h"
#include "daemon/sources/sources.h"
#include "idle_pause.skel.h"

#define CHECK "idle cores"
#define DOUBTFUL_SLICE_NS (NS_PER_S / 2)
enum {
    IDLE_HOST_BUSY_PERCENT = 5 /* of one CPU */
};

struct pause_state {
    struct cpu_state *cpu;
    struct idle_pause idle_pause;
    volatile uint64_t *armed;
    bool unsampled;                          /* whether it was paused at `accounted_ns` */
    int64_t accounted_ns, accounted_busy_ns; /* samples missed before this have been counted */
};

/* A pause or resume. It is accounted for when the merge reaches its time, since only then is the busy time known. */
struct pause_change {
    int64_t time_ns;
    struct pause_state *state;
    bool paused;
};

struct pause_source {
    struct stream stream;
    struct collector *collector;
    struct idle_pause_bpf *bpf;
    struct bpf_memory armed;
    struct ring_buffer *wakeup_ring;
    guint watch;
    struct pause_state *states; /* parallel to collector->cpus */
    unsigned count;
    GQueue changes;
    int64_t checked_ns, checked_busy_ns; /* at the last check for an idle host */
};

/* Some kernels do not report every switch. A task then seems to run until the CPU's next event, so the time slice in
 * progress counts only once it is long, or the ticks have confirmed it. */
static int64_t certain_busy_ns(const struct pause_state *state, int64_t time_ns) {
    bool is_in_doubt = *state->armed && time_ns - state->cpu->switched_ns < DOUBTFUL_SLICE_NS;
    return MAX(is_in_doubt ? state->cpu->busy_ns : cpu_state_busy_ns(state->cpu, time_ns), state->accounted_busy_ns);
}

static void account_missed_samples(const struct pause_source *source, struct pause_state *state, int64_t time_ns) {
    uint64_t rate_hz = source->collector->config->freq_hz;
    int64_t busy_ns = certain_busy_ns(state, time_ns);
    uint64_t missed =
        state->unsampled ? idle_pause_miss(&state->idle_pause, busy_ns - state->accounted_busy_ns, rate_hz) : 0;
    if (missed)
        sample_queue_add_loss(source->collector->samples, state->cpu, LOST_PAUSED, missed, state->accounted_ns,
                              time_ns);
    state->accounted_ns = time_ns;
    state->accounted_busy_ns = busy_ns;
}

static int64_t advance(struct stream *stream, int64_t until_ns) {
    struct pause_source *source = (struct pause_source *)stream;
    for (struct pause_change *change; (change = g_queue_peek_head(&source->changes));) {
        if (change->time_ns > until_ns)
            return change->time_ns;
        account_missed_samples(source, change->state, change->time_ns);
        change->state->unsampled = change->paused;
        g_free(g_queue_pop_head(&source->changes));
    }
    return INT64_MAX;
}

static void report(const struct pause_source *source) {
    g_autoptr(idset) cpus = idset_new();
    for (unsigned i = 0; i < source->count; i++)
        if (source->states[i].cpu->paused)
            idset_add(cpus, source->states[i].cpu->cpu);
    g_autofree char *list = idset_format(cpus);
    collector_report(source->collector, CHECK, true, NULL, "paused, and not sampled until they have work: %s", list);
}

static void maintain(void *pointer) {
    struct pause_source *source = pointer;
    int64_t drained_ns = source->collector->drained_ns;
    unsigned changes = source->changes.length;
    for (unsigned i = 0; i < source->count; i++) {
        struct pause_state *state = &source->states[i];
        struct cpu_state *cpu = state->cpu;
        account_missed_samples(source, state, drained_ns);
        if (!cpu->paused)
            *state->armed = false;
        bool needed =
            !cpu->recorded || cpu->stays_awake || source->collector->is_totals_only || (cpu->paused && !*state->armed);
        if (idle_pause_decide(&state->idle_pause, drained_ns, state->accounted_busy_ns, needed) == cpu->paused)
            continue;
        *state->armed = cpu->paused = state->idle_pause.paused;
        struct pause_change change = {clock_now_ns(), state, cpu->paused};
        g_queue_push_tail(&source->changes, g_memdup2(&change, sizeof change));
    }
    if (source->changes.length != changes)
        report(source);
}

static bool check_idle(void *pointer) {
    struct pause_source *source = pointer;
    int64_t busy_ns = 0, drained_ns = source->collector->drained_ns;
    for (unsigned i = 0; i < source->count; i++)
        busy_ns += source->states[i].accounted_busy_ns;
    bool is_idle = !source->collector->cpus[0].stays_awake && !source->collector->is_totals_only &&
                   busy_ns - source->checked_busy_ns < (drained_ns - source->checked_ns) / 100 * IDLE_HOST_BUSY_PERCENT;
    source->checked_ns = drained_ns;
    source->checked_busy_ns = busy_ns;
    for (unsigned i = 0; is_idle && i < source->count; i++)
        if (!source->states[i].cpu->paused)
            *source->states[i].armed = true;
    return is_idle;
}

static gboolean on_wakeup(int fd, GIOCondition condition, void *pointer) {
    (void)fd, (void)condition;
    struct pause_source *source = pointer;
    ring_buffer__consume(source->wakeup_ring);
    collector_maintain(source->collector);
    return G_SOURCE_CONTINUE;
}

static int load_program(struct pause_source *source, uint32_t cpu_limit, GError **error) {
    source->bpf = idle_pause_bpf__open();
    if (!source->bpf || bpf_map__set_max_entries(source->bpf->maps.armed, cpu_limit) < 0 ||
        idle_pause_bpf__load(source->bpf) < 0 || idle_pause_bpf__attach(source->bpf) < 0)
        return error_errno(error, "cannot load the BPF program that wakes them");
    source->wakeup_ring = bpf_wakeup_ring_new(source->bpf->maps.bell);
    if (!source->wakeup_ring)
        return error_errno(error, "cannot map a BPF ring");
    source->watch = g_unix_fd_add(bpf_map__fd(source->bpf->maps.bell), G_IO_IN, on_wakeup, source);
    return bpf_memory_map(source->bpf->maps.armed, &source->armed, error);
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    /* A private or runs-only daemon records only during runs. Without BPF's events, nothing shows that a CPU is
     * idle. */
    if (collector->config->is_private || collector->config->runs_only ||
        !doc_bool(doc_get(collector->checks, "scheduler"), "ok"))
        return 0;
    struct pause_source *source = *ret_source = g_new(struct pause_source, 1);
    *source = (struct pause_source){.stream.advance = advance,
                                    .collector = collector,
                                    .checked_ns = clock_now_ns(),
                                    .states = g_new0(struct pause_state, collector->cpu_count),
                                    .count = collector->cpu_count};
    int r = load_program(source, collector->cpus[collector->cpu_count - 1].cpu + 1, error);
    if (r < 0)
        return r;
    for (unsigned i = 0; i < source->count; i++)
        source->states[i] = (struct pause_state){.cpu = &collector->cpus[i],
                                                 .idle_pause = idle_pause_new(source->count),
                                                 .armed = (uint64_t *)source->armed.data + collector->cpus[i].cpu};
    g_ptr_array_add(collector->streams, source);
    report(source);
    return 0;
}

static void stop(void *pointer) {
    struct pause_source *source = pointer;
    g_clear_handle_id(&source->watch, g_source_remove);
    ring_buffer__free(source->wakeup_ring);
    bpf_memory_unmap(&source->armed);
    idle_pause_bpf__destroy(source->bpf);
    g_queue_clear_full(&source->changes, g_free);
    g_free(source->states);
    g_free(source);
}

const struct source_class idle_pause_source = {
    .name = CHECK,
    .needs_cpu_wide = true,
    .remedy = "idle cores are sampled like any other",
    .start = start,
    .stop = stop,
    .maintain = maintain,
    .check_idle = check_idle,
};
