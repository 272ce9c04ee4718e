#include "daemon/sources/sched_totals.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/order.h"
#include "base/units.h"
#include "shared.h"
#include "totals.skel.h"

#define RING_SIZE (4 * MIB)

/* A task is freed within this time of being reaped. */
#define FREED_WITHIN_NS (200 * NS_PER_MS)

enum {
    READINGS_PER_READ = 400
};

struct sched_totals {
    struct stream stream;
    struct collector *collector;
    struct sched_tracker *tracker;
    struct totals_bpf *bpf;
    struct ring_buffer *exits;
    GArray *readings; /* struct task_reading */
    unsigned handled;
    int64_t baseline_ns, begin_ns, end_ns, read_ns;
    bool has_begun, has_ended; /* as far as the merge has come */
    uint64_t dropped_exits;
};

static uint64_t take_growth(uint64_t *counted, uint64_t now) {
    uint64_t growth = now > *counted ? now - *counted : 0;
    *counted += growth;
    return growth;
}

static struct task_counts take_counts(struct task_counts *counted, const struct task_reading *reading) {
    uint64_t running_ns = (uint64_t)counted->totals.running_ns, waiting_ns = (uint64_t)counted->totals.waiting_ns;
    struct task_counts growth = {{take_growth(&counted->totals.voluntary, reading->voluntary),
                                  take_growth(&counted->totals.involuntary, reading->involuntary),
                                  take_growth(&counted->totals.migrations, reading->migrations),
                                  (int64_t)take_growth(&running_ns, reading->running_ns),
                                  (int64_t)take_growth(&waiting_ns, reading->waiting_ns)},
                                 take_growth(&counted->minor_faults, reading->minor_faults),
                                 take_growth(&counted->major_faults, reading->major_faults)};
    counted->totals.running_ns = (int64_t)running_ns;
    counted->totals.waiting_ns = (int64_t)waiting_ns;
    return growth;
}

static void add_faults(const struct collector *collector, uint32_t cpu, struct task_counts growth) {
    for (struct cpu_state *state = collector->cpus;
         growth.minor_faults + growth.major_faults && state < collector->cpus + collector->cpu_count; state++) {
        state->totals_faults += state->cpu == cpu ? growth.minor_faults + growth.major_faults : 0;
        state->totals_major_faults += state->cpu == cpu ? growth.major_faults : 0;
    }
}

static void handle(struct sched_totals *totals, const struct task_reading *reading) {
    struct task *task = task_table_find(totals->collector->tasks, reading->task);
    int64_t time_ns = (int64_t)reading->time_ns;
    if (!task || reading->task == SCHED_ID_HIDDEN)
        return;
    /* Its last switch will be an event. */
    if (totals->has_ended && reading->is_exiting && task->sched.phase != PHASE_DEAD)
        return;
    bool is_baseline = !totals->has_begun || (!task->has_baseline && task->info.start_ns < totals->baseline_ns);
    task->counted = is_baseline ? (struct task_counts){0} : task->counted;
    task->has_baseline = true;
    struct task_counts growth = take_counts(&task->counted, reading);
    if (is_baseline)
        return;

    /* Events have the times and faults since the end. */
    if (totals->has_ended && (!task->exited_ns || task->exited_ns > totals->end_ns))
        growth = (struct task_counts){{growth.totals.voluntary, growth.totals.involuntary, growth.totals.migrations}};
    add_faults(totals->collector, reading->cpu, growth);
    if (memcmp(&growth.totals, &(struct task_totals){0}, sizeof growth.totals) != 0)
        sched_tracker_add_totals(totals->tracker, task, reading->cpu, time_ns, growth.totals, reading->is_exiting);
}

static int add_exit(void *readings, void *reading, size_t size) {
    g_array_append_vals(readings, reading, size == sizeof(struct task_reading));
    return 0;
}

static int compare_readings(const void *left, const void *right) {
    return ORDER_OF(((const struct task_reading *)left)->time_ns, ((const struct task_reading *)right)->time_ns);
}

static void collect_exits(struct sched_totals *totals) {
    g_array_remove_range(totals->readings, 0, totals->handled);
    totals->handled = 0;
    ring_buffer__consume(totals->exits);
    g_array_sort(totals->readings, compare_readings);
    const struct collector *collector = totals->collector;
    uint64_t dropped =
        take_growth(&totals->dropped_exits, __atomic_load_n(&totals->bpf->bss->dropped_exits, __ATOMIC_RELAXED));
    for (const struct cpu_state *cpu = collector->cpus; dropped && cpu < collector->cpus + collector->cpu_count;
         cpu++) {
        if (cpu->rings[RING_SCHED]) {
            ring_writer_add_loss(cpu->rings[RING_SCHED], LOST_IN_KERNEL, dropped, collector->flushed_ns,
                                 collector->drained_ns);
            dropped = 0;
        }
    }
}

static int64_t advance(struct stream *stream, int64_t until_ns) {
    struct sched_totals *totals = (struct sched_totals *)stream;
    if (until_ns == INT64_MIN)
        collect_exits(totals);
    for (;;) {
        const struct task_reading *next = totals->handled < totals->readings->len
                                              ? &g_array_index(totals->readings, struct task_reading, totals->handled)
                                              : NULL;
        int64_t change_ns = !totals->has_begun ? totals->begin_ns : !totals->has_ended ? totals->end_ns : INT64_MAX;
        int64_t time_ns = MIN(next ? (int64_t)next->time_ns : INT64_MAX, change_ns);
        if (time_ns > until_ns)
            return time_ns;
        if (time_ns < change_ns) {
            totals->handled++;
            handle(totals, next);
        } else {
            (totals->has_begun ? sched_tracker_end_totals : sched_tracker_begin_totals)(totals->tracker, time_ns);
            totals->has_ended = totals->has_begun;
            totals->has_begun = true;
        }
    }
}

static int read_tasks(struct sched_totals *totals) {
    auto_fd int fd = bpf_iter_create(bpf_link__fd(totals->bpf->links.ringside_totals));
    struct task_reading readings[READINGS_PER_READ];
    ssize_t size = -1;
    totals->read_ns = clock_now_ns();
    while (fd >= 0 && (size = read(fd, readings, sizeof readings)) > 0)
        g_array_append_vals(totals->readings, readings, (unsigned)((size_t)size / sizeof *readings));
    return size < 0 ? -errno : 0;
}

bool sched_totals_catch_up(struct sched_totals *totals, int64_t time_ns) {
    if (totals->read_ns < time_ns)
        read_tasks(totals);
    for (unsigned i = totals->handled; i < totals->readings->len; i++)
        if (!g_array_index(totals->readings, struct task_reading, i).is_exiting)
            return false;
    return true;
}

void sched_totals_end(struct sched_totals *totals) {
    read_tasks(totals);
    totals->end_ns = clock_now_ns();
}

bool sched_totals_is_over(const struct sched_totals *totals) {
    return totals->has_ended && totals->collector->drained_ns - totals->end_ns > FREED_WITHIN_NS;
}

int sched_totals_new(struct collector *collector, struct sched_tracker *tracker, uint32_t namespace_inode,
                     struct sched_totals **ret_totals, GError **error) {
    if (namespace_inode)
        return error_set(error, ENOTSUP, "a PID namespace hides the counts of the tasks outside it");
    struct sched_totals *totals = g_new(struct sched_totals, 1);
    *totals = (struct sched_totals){{advance},
                                    collector,
                                    tracker,
                                    totals_bpf__open(),
                                    .readings = g_array_new(FALSE, FALSE, sizeof(struct task_reading)),
                                    .end_ns = INT64_MAX};
    if (totals->bpf) {
        bpf_map__set_max_entries(totals->bpf->maps.exits, RING_SIZE);
    }
    if (totals->bpf && totals_bpf__load(totals->bpf) == 0 && totals_bpf__attach(totals->bpf) == 0)
        totals->exits = ring_buffer__new(bpf_map__fd(totals->bpf->maps.exits), add_exit, totals->readings, NULL);
    totals->baseline_ns = clock_now_ns();
    if (!totals->exits || read_tasks(totals) < 0) {
        int r = error_errno(error, "cannot read the kernel's counts");
        sched_totals_free(totals);
        return r;
    }
    totals->begin_ns = clock_now_ns();
    sched_tracker_count_events(tracker, true);
    g_ptr_array_add(collector->streams, totals);
    *ret_totals = totals;
    return 0;
}

void sched_totals_free(struct sched_totals *totals) {
    if (!totals)
        return;
    g_ptr_array_remove(totals->collector->streams, totals);
    sched_tracker_count_events(totals->tracker, false);
    ring_buffer__free(totals->exits);
    totals_bpf__destroy(totals->bpf);
    g_array_unref(totals->readings);
    g_free(totals);
}
