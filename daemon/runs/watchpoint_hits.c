#include "daemon/runs/watchpoint_hits.h"

#include "base/error.h"
#include "base/text.h"
#include "format/dictionary_entry.h"
#include "perf/watchpoint.h"

enum {
    RECORD_SIZE_MAX = 1024,
    COUNT_MAX = 1000000
};

static void store_hit(struct collector *collector, uint32_t run, const struct event_info *event, json_object *hit) {
    const struct perf_event_attr attr = watchpoint_attr(0, REGISTERS_PERF_MASK);
    const char *hex = doc_string(hit, "record");
    uint8_t raw[RECORD_SIZE_MAX];
    size_t size = hex ? MIN(strlen(hex) / 2, sizeof raw) : 0;
    struct perf_record record;
    if (!hex_decode(hex, raw, size) || perf_record_parse(&attr, span_of(raw, size), &record) < 0 ||
        record.type != PERF_RECORD_SAMPLE)
        return;
    struct task *task = task_table_find(collector->tasks, record.tid);
    record.misc = PERF_RECORD_MISC_USER;
    record.time_ns = collector->drained_ns;
    record.sample.period = (uint64_t)CLAMP(doc_int(hit, "count"), 1, COUNT_MAX);
    double span_ns = (double)CLAMP(doc_int(hit, "span_ns"), 1, NS_PER_S);
    struct sampler_config config = {event, span_ns / (double)record.sample.period, .examine = true, .watched = true};
    for (struct cpu_state *cpu = collector->cpus; cpu < collector->cpus + collector->cpu_count; cpu++)
        if (cpu->cpu == record.cpu && cpu->rings[RING_SAMPLES] && task && task_in_run(&task->info, run))
            sample_queue_add(collector->samples, task, &(struct queued_sample){record, config, cpu});
    sample_queue_finish(collector->samples);
}

int watchpoint_hits_store(struct collector *collector, uint32_t run, json_object *hits, GError **error) {
    if (doc_length(hits) > WATCHPOINT_HITS_MAX)
        return error_set(error, E2BIG, "a request holds at most %d watchpoint hits", WATCHPOINT_HITS_MAX);
    struct event_info event = {.name = (char *)"watchpoint"};
    entry_hash(ENTRY_EVENT, &event.entry);
    collector_drain(collector);
    for (size_t i = 0; i < doc_length(hits); i++)
        store_hit(collector, run, &event, doc_at(hits, i));
    return 0;
}
