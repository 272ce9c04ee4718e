/* Which tasks used which block devices: at each drain in a run, and else with each summary. */
#include <bpf/bpf.h>

#include "base/error.h"
#include "bpf/shared.h"
#include "daemon/sources/sources.h"
#include "disk.skel.h"
#include "format/dictionary_entry.h"

struct disk {
    struct collector *collector;
    struct disk_bpf *bpf;
    struct disk_key keys[DISK_KEYS_MAX];
    struct disk_use uses[DISK_KEYS_MAX];
};

static void add_record(const struct collector *collector, struct disk_key *key, const struct disk_use *use) {
    const struct task *task = task_table_find(collector->tasks, key->task);
    struct event_info device = {.name = key->device};
    entry_hash(ENTRY_EVENT, &device.entry);
    int64_t end_ns = MIN((int64_t)use->last_ns, collector->drained_ns);
    if (task)
        ring_writer_add(collector_first_cpu(collector)->rings[RING_SUMMARY],
                        &(struct record){RECORD_DISK, collector->drained_ns, MAX(end_ns - (int64_t)use->first_ns, 0),
                                         &task->info,
                                         .disk = {&device, key->operation, use->requests, use->bytes,
                                                  collector->drained_ns - end_ns}});
}

static void take_uses(struct disk *source) {
    if (!__atomic_exchange_n(&source->bpf->bss->has_uses, false, __ATOMIC_RELAXED))
        return;
    uint32_t position = 0, count = DISK_KEYS_MAX;
    if (bpf_map_lookup_and_delete_batch(bpf_map__fd(source->bpf->maps.uses), NULL, &position, source->keys,
                                        source->uses, &count, NULL) < 0 &&
        errno != ENOENT)
        return;
    for (uint32_t i = 0; i < count; i++)
        add_record(source->collector, &source->keys[i], &source->uses[i]);
}

static void maintain(void *pointer) {
    struct disk *source = pointer;
    if (source->collector->cpus[0].stays_awake)
        take_uses(source);
}

static void summarize(void *source, int64_t start_ns, int64_t end_ns) {
    (void)start_ns, (void)end_ns;
    take_uses(source);
}

static int start(struct collector *collector, void **ret_source, GError **error) {
    if (!collector->sched_controls)
        return 0;
    struct disk *source = *ret_source = g_new0(struct disk, 1);
    source->collector = collector;
    source->bpf = disk_bpf__open();
    if (source->bpf)
        source->bpf->rodata->namespace_inode = collector->namespace_inode;
    if (!source->bpf || disk_bpf__load(source->bpf) < 0 || disk_bpf__attach(source->bpf) < 0)
        return error_errno(error, "cannot attach the BPF program for block requests");
    return 0;
}

static void stop(void *pointer) {
    struct disk *source = pointer;
    disk_bpf__destroy(source->bpf);
    g_free(source);
}

const struct source_class disk_source = {.name = "block devices",
                                         .needs_cpu_wide = true,
                                         .remedy = "waits for a disk have no device",
                                         .start = start,
                                         .stop = stop,
                                         .maintain = maintain,
                                         .summarize = summarize};
