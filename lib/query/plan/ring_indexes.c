#include "query/plan/ring_indexes.h"

#include "base/clock.h"

struct ring_indexes ring_indexes_read(const struct store *store, unsigned rings) {
    struct ring_indexes indexes = {0};
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        indexes.segments[ring] = rings & RING_BIT(ring) ? segment_list_generations(store, ring) : NULL;
    return indexes;
}

void ring_indexes_clear(struct ring_indexes *indexes) {
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        g_clear_pointer(&indexes->segments[ring], g_ptr_array_unref);
}

bool run_is_in_rings(const struct run *run, GPtrArray *const *oldest) {
    json_object *first = doc_at(doc_get(run->doc, "iterations"), 0);
    int64_t start_ns = MAX(CLAMP(doc_int(first, "start_ns"), 0, FAR_NS), MIN(run->start_ns, FAR_NS) + NS_PER_MS);
    bool has_any = false;
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
        bool holds_start = !oldest[ring] || !oldest[ring]->len;
        for (unsigned i = 0; !holds_start && i < oldest[ring]->len; i++) {
            const struct segment *segment = oldest[ring]->pdata[i];
            holds_start = memcmp(&segment->boot, &run->boot, sizeof run->boot) == 0 && segment->start_ns <= start_ns &&
                          segment->end_ns >= run->start_ns;
        }
        if (!holds_start)
            return false;
        has_any |= oldest[ring] && oldest[ring]->len;
    }
    return has_any;
}
