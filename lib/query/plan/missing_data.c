#include "query/plan/missing_data.h"

#include <math.h>

#include "query/answer/gaps.h"

/* A daemon's shards get their first blocks at different moments. */
#define FIRST_BLOCKS_NS (2 * NS_PER_S)

#define CPUS_MAX (1 << 14)

static struct idset *cpus_recorded_with(const struct query_plan *plan, const struct segment *segment) {
    g_autofree char *name = store_segment_name(segment->cpu, segment->ring, segment->generation);
    g_autoptr(json_object) header = NULL;
    g_autoptr(idset) cpus = NULL;
    bool is_new = plan->live_ns && plan->live_ns - segment->wall_offset_ns - segment->start_ns < FIRST_BLOCKS_NS;
    if (is_new || store_read_document(plan->store, name, &header, NULL) != 0 || !doc_string(header, "cpus") ||
        idset_parse(doc_string(header, "cpus"), &cpus, NULL) != 0 || cpus->count > CPUS_MAX)
        return idset_new();
    return g_steal_pointer(&cpus);
}

static void find_in_ring(struct query_plan *plan, enum ring_kind ring, const struct idset *present,
                         struct idset *missing) {
    const struct shard *shard = plan->shards, *end = shard + plan->shard_count;
    while (shard < end && !shard->segment_ranges[ring]->len)
        shard++;
    g_autoptr(idset) cpus = idset_new();
    struct gap gap = {plan->end_ns, plan->start_ns, "missing", .ring = ring};
    for (unsigned i = 0; shard < end && i < shard->segment_ranges[ring]->len && cpus->count < CPUS_MAX; i++) {
        const struct segment_range *range = &g_array_index(shard->segment_ranges[ring], struct segment_range, i);
        g_autoptr(idset) recorded = cpus_recorded_with(plan, range->segment);
        for (unsigned j = 0; j < recorded->count; j++) {
            if (idset_contains(present, recorded->ids[j]))
                continue;
            idset_add(cpus, recorded->ids[j]);
            gap.start_ns = MIN(gap.start_ns, MAX(range->segment->start_ns + range->shift_ns, plan->start_ns));
            gap.end_ns = MAX(gap.end_ns, MIN(range->segment->end_ns + range->shift_ns, plan->end_ns));
        }
    }
    for (unsigned i = 0; i < cpus->count; i++) {
        idset_add(missing, gap.cpu = cpus->ids[i]);
        g_array_append_val(plan->gaps, gap);
    }
}

void missing_data_find_shards(struct query_plan *plan) {
    g_autoptr(idset) present = plan_shard_cpus(plan), missing = idset_new();
    for (enum ring_kind ring = 0; !plan->selection.cpus && !plan->selection.shards && ring < RING_COUNT; ring++)
        if (plan->rings & RING_BIT(ring))
            find_in_ring(plan, ring, present, missing);
    g_autofree char *list = idset_format_briefly(missing);
    plan->lacks_cpus = missing->count > 0;
    if (plan->lacks_cpus)
        answer_note(plan->answer, "the store has nothing of CPU %s, although it was recorded", list);
}

static bool is_selected(const struct query_plan *plan, json_object *loss) {
    bool has_ring = false, has_cpu = !plan->selection.cpus && !plan->selection.shards;
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        has_ring |= plan->rings & RING_BIT(ring) && doc_is(loss, "ring", ring_kind_name(ring));
    for (unsigned i = 0; i < plan->shard_count; i++)
        has_cpu |= plan->shards[i].selected && plan->shards[i].cpu == doc_int(loss, "cpu");
    return has_ring && has_cpu;
}

int64_t missing_data_count_unwritten(const struct query_plan *plan, json_object *unwritten) {
    double count = 0, now_ns = (double)clock_read_ns(CLOCK_REALTIME);
    for (size_t i = 0; i < doc_length(unwritten); i++) {
        json_object *loss = doc_at(unwritten, i);
        double since_ns = doc_double(loss, "since_ns");
        double ns = MIN(now_ns, (double)plan->selection.until_ns) - MAX(since_ns, (double)plan->selection.since_ns);
        if (ns > 0 && is_selected(plan, loss))
            count += doc_double(loss, "count") * ns / (now_ns - since_ns);
    }
    return llround(count);
}

bool missing_data_has_aged_out(const struct query_plan *plan, enum ring_kind ring) {
    const struct run *run = plan->run;
    if (!run || doc_get(run->doc, "import") || plan->start_ns == plan->end_ns)
        return false;
    int64_t start_ns = plan->start_ns - plan_run_shift(plan) + NS_PER_MS;
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++) {
        for (unsigned i = 0; i < shard->segments[ring]->len; i++) {
            const struct segment *segment = shard->segments[ring]->pdata[i];
            if (memcmp(&segment->boot, &run->boot, sizeof run->boot) == 0 && segment->start_ns <= start_ns)
                return false;
        }
    }
    return true;
}
