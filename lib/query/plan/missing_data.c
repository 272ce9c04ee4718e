#include "query/plan/missing_data.h"

#include <math.h>

#include "query/answer/gaps.h"

/* A daemon's shards get their first blocks at different moments. */
#define FIRST_BLOCKS_NS (2 * NS_PER_S)
enum {
    CPUS_MAX = 1 << 14
};

static struct idset *cpus_recorded_with(const struct scope *scope, const struct segment *segment) {
    g_autofree char *name = store_segment_name(segment->cpu, segment->ring, segment->generation);
    g_autoptr(json_object) header = NULL;
    g_autoptr(idset) cpus = NULL;
    bool is_new = scope->live_ns && scope->live_ns - segment->wall_offset_ns - segment->start_ns < FIRST_BLOCKS_NS;
    if (is_new || store_read_document(scope->store, name, &header, NULL) != 0 || !doc_string(header, "cpus") ||
        idset_parse(doc_string(header, "cpus"), &cpus, NULL) != 0 || cpus->count > CPUS_MAX)
        return idset_new();
    return g_steal_pointer(&cpus);
}

static void find_in_ring(struct scope *scope, enum ring_kind ring, const struct idset *present, struct idset *missing) {
    const struct shard *shard = scope->shards, *end = shard + scope->shard_count;
    while (shard < end && !shard->pieces[ring]->len)
        shard++;
    g_autoptr(idset) cpus = idset_new();
    struct gap gap = {scope->end_ns, scope->start_ns, "missing", .ring = ring};
    for (unsigned i = 0; shard < end && i < shard->pieces[ring]->len && cpus->count < CPUS_MAX; i++) {
        const struct piece *piece = &g_array_index(shard->pieces[ring], struct piece, i);
        g_autoptr(idset) recorded = cpus_recorded_with(scope, piece->segment);
        for (unsigned j = 0; j < recorded->count; j++) {
            if (idset_contains(present, recorded->ids[j]))
                continue;
            idset_add(cpus, recorded->ids[j]);
            gap.start_ns = MIN(gap.start_ns, MAX(piece->segment->start_ns + piece->shift_ns, scope->start_ns));
            gap.end_ns = MAX(gap.end_ns, MIN(piece->segment->end_ns + piece->shift_ns, scope->end_ns));
        }
    }
    for (unsigned i = 0; i < cpus->count; i++) {
        idset_add(missing, gap.cpu = cpus->ids[i]);
        g_array_append_val(scope->gaps, gap);
    }
}

void absent_find_shards(struct scope *scope) {
    g_autoptr(idset) present = idset_new(), missing = idset_new();
    for (unsigned i = 0; i < scope->shard_count; i++)
        idset_add(present, scope->shards[i].cpu);
    for (enum ring_kind ring = 0; !scope->selection.cpus && !scope->selection.shards && ring < RING_COUNT; ring++)
        if (scope->rings & RING_BIT(ring))
            find_in_ring(scope, ring, present, missing);
    g_autofree char *list = idset_format_briefly(missing);
    scope->lacks_cores = missing->count > 0;
    if (scope->lacks_cores)
        answer_note(scope->answer, "the store has nothing of CPU %s, although that was recorded", list);
}

static bool is_selected(const struct scope *scope, json_object *loss) {
    bool has_ring = false, has_cpu = !scope->selection.cpus && !scope->selection.shards;
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        has_ring |= scope->rings & RING_BIT(ring) && doc_is(loss, "ring", ring_kind_name(ring));
    for (unsigned i = 0; i < scope->shard_count; i++)
        has_cpu |= scope->shards[i].selected && scope->shards[i].cpu == doc_int(loss, "cpu");
    return has_ring && has_cpu;
}

int64_t absent_count_unwritten(const struct scope *scope, json_object *unwritten) {
    double count = 0, now_ns = (double)clock_read_ns(CLOCK_REALTIME);
    for (size_t i = 0; i < doc_length(unwritten); i++) {
        json_object *loss = doc_at(unwritten, i);
        double since_ns = doc_double(loss, "since_ns");
        double ns = MIN(now_ns, (double)scope->selection.until_ns) - MAX(since_ns, (double)scope->selection.since_ns);
        if (ns > 0 && is_selected(scope, loss))
            count += doc_double(loss, "count") * ns / (now_ns - since_ns);
    }
    return llround(count);
}

bool absent_has_aged_out(const struct scope *scope, enum ring_kind ring) {
    const struct run *run = scope->run;
    if (!run || doc_get(run->doc, "import") || scope->start_ns == scope->end_ns)
        return false;
    int64_t start_ns = scope->start_ns - scope_run_shift(scope) + NS_PER_MS;
    for (const struct shard *shard = scope->shards; shard < scope->shards + scope->shard_count; shard++) {
        for (unsigned i = 0; i < shard->segments[ring]->len; i++) {
            const struct segment *segment = shard->segments[ring]->pdata[i];
            if (memcmp(&segment->boot, &run->boot, sizeof run->boot) == 0 && segment->start_ns <= start_ns)
                return false;
        }
    }
    return true;
}
