#include "report/stacks.h"

#include "base/order.h"
#include "base/u128_map.h"
#include "base/units.h"

enum {
    BUCKET_COUNT = 1 << 16,
    NODES_MAX = 150000,
    TOTALS_MAX = 120000
};

enum location_flag {
    LOCATION_INLINED = 1,
    LOCATION_LIBRARY = 2
};

struct bucket_totals {
    uint32_t bucket, thread, node;
    int64_t samples, weight_ns;
};

struct stacks {
    struct packed_tables *tables;
    struct embedded_sources *embedded;
    struct u128_map known_locations, location_numbers, node_numbers, totals_numbers;
    struct bytes locations, nodes;
    GArray *totals;
    unsigned bucket_shift; /* how often the time buckets have been doubled */
    int64_t samples, shortened;
};

static uint32_t location_of(struct stacks *stacks, const struct source_location *location) {
    uint32_t *known = u128_map_at(&stacks->known_locations, (uintptr_t)location, 0);
    if (*known)
        return *known;
    uint32_t function = tables_name(stacks->tables, location->function),
             module = tables_name(stacks->tables, location->module), file = tables_name(stacks->tables, location->file);
    uint32_t flags = (location->outer ? LOCATION_INLINED : 0) | (location->is_library ? LOCATION_LIBRARY : 0);
    uint32_t *number = u128_map_at(&stacks->location_numbers, (uint64_t)function << 32 | module,
                                   (uint64_t)file << 34 | (uint64_t)location->line << 2 | flags);
    if (!*number) {
        *number = (uint32_t)stacks->location_numbers.count;
        TABLE_ROW(&stacks->locations, function, module, file, location->line, flags);
        if (!location->is_library)
            embedded_sources_add(stacks->embedded, location, 0);
    }
    return *known = *number;
}

/* The node of the innermost `depth` locations under `node`; 0 if there is none and the tree is full. */
static uint32_t node_of(struct stacks *stacks, uint32_t node, const struct source_location *const *locations,
                        unsigned depth, bool may_overfill) {
    while (depth-- > 0) {
        uint32_t parent = node, location = location_of(stacks, locations[depth]);
        node = u128_map_get(&stacks->node_numbers, parent, location);
        if (node)
            continue;
        if (stacks->node_numbers.count >= NODES_MAX && !may_overfill)
            return 0;
        node = (uint32_t)stacks->node_numbers.count + 1;
        *u128_map_at(&stacks->node_numbers, parent, location) = node;
        TABLE_ROW(&stacks->nodes, node - parent, location);
    }
    return node;
}

/* Drops a stack's callers. The leaf function and its inlined calls stay, so self times remain right. */
static uint32_t drop_callers(struct stacks *stacks, const struct stack_totals *totals) {
    static const struct source_location rest = {"[callers left out]", "", .is_library = true};
    unsigned depth = 1;
    while (totals->locations[depth - 1]->outer)
        depth++;
    stacks->shortened += totals->samples;
    return node_of(stacks, node_of(stacks, 0, (const struct source_location *const[]){&rest}, 1, true),
                   totals->locations, depth, true);
}

static void add_totals(struct stacks *stacks, struct bucket_totals totals) {
    uint32_t *number = u128_map_at(&stacks->totals_numbers, (uint64_t)totals.thread << 32 | totals.node, totals.bucket);
    if (!*number) {
        *number = g_array_append_val(stacks->totals, totals)->len;
        return;
    }
    g_array_index(stacks->totals, struct bucket_totals, *number - 1).samples += totals.samples;
    g_array_index(stacks->totals, struct bucket_totals, *number - 1).weight_ns += totals.weight_ns;
}

static void double_buckets(struct stacks *stacks) {
    g_autoptr(GArray) finer = stacks->totals;
    stacks->totals = g_array_new(FALSE, FALSE, sizeof(struct bucket_totals));
    u128_map_clear(&stacks->totals_numbers);
    stacks->bucket_shift++;
    for (unsigned i = 0; i < finer->len; i++) {
        struct bucket_totals totals = g_array_index(finer, struct bucket_totals, i);
        totals.bucket /= 2;
        add_totals(stacks, totals);
    }
}

static void add_stack(void *context, const struct stack_totals *totals) {
    struct stacks *stacks = context;
    uint32_t node = node_of(stacks, 0, totals->locations, totals->depth, false) ?: drop_callers(stacks, totals);
    add_totals(stacks, (struct bucket_totals){totals->bucket >> stacks->bucket_shift,
                                              tables_thread(stacks->tables, totals->ref), node, totals->samples,
                                              totals->weight_ns});
    while (stacks->totals->len > TOTALS_MAX && BUCKET_COUNT >> stacks->bucket_shift > 1)
        double_buckets(stacks);
    stacks->samples += totals->samples;
    embedded_sources_add(stacks->embedded, totals->locations[0], totals->weight_ns);
    embedded_sources_add(stacks->embedded, stack_totals_own_part(*totals).locations[0], totals->weight_ns);
}

static int compare_buckets(const void *left, const void *right) {
    const struct bucket_totals *a = left, *b = right;
    return ORDER_OF(a->bucket, b->bucket);
}

static void describe_totals(struct stacks *stacks, json_object *recording) {
    struct bytes table = {0};
    struct bucket_totals last = {0};
    g_array_sort(stacks->totals, compare_buckets);
    for (unsigned i = 0; i < stacks->totals->len; i++) {
        struct bucket_totals totals = g_array_index(stacks->totals, struct bucket_totals, i);
        TABLE_ROW(&table, totals.bucket - last.bucket, totals.thread, totals.node, totals.samples, totals.weight_ns);
        last = totals;
    }
    table_finish(&table, recording, "samples");
}

void stacks_gather(struct query_plan *plan, struct symbolizer *symbolizer, struct packed_tables *tables,
                   struct embedded_sources *embedded, json_object *recording) {
    struct stacks stacks = {tables, embedded, .totals = g_array_new(FALSE, FALSE, sizeof(struct bucket_totals))};
    plan->buckets = time_buckets_over(plan->start_ns, plan->end_ns, BUCKET_COUNT);
    stack_aggregate(plan, symbolizer, add_stack, &stacks);
    int64_t bucket_ns = plan->buckets.bucket_ns << stacks.bucket_shift;
    g_autofree char *bucket = format_duration(bucket_ns);
    if (stacks.bucket_shift)
        answer_note(plan->answer, "there are so many samples that a range selects them in steps of %s", bucket);
    if (stacks.shortened)
        answer_note(plan->answer, "there are so many stacks that %.1f%% of the samples are shown without callers",
                    100 * (double)stacks.shortened / (double)stacks.samples);
    doc_set_int(plan->answer->quality, "samples", stacks.samples);
    doc_set_int(recording, "sample_cell_ns", bucket_ns);
    describe_totals(&stacks, recording);
    table_finish(&stacks.locations, recording, "sites");
    table_finish(&stacks.nodes, recording, "nodes");
    u128_map_clear(&stacks.known_locations);
    u128_map_clear(&stacks.location_numbers);
    u128_map_clear(&stacks.node_numbers);
    u128_map_clear(&stacks.totals_numbers);
    g_array_unref(stacks.totals);
}
