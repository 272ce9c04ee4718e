#include "query/contention/candidate_lines.h"

/* A line is a candidate with LINE_SAMPLES stall samples and LINE_SHARE of the samples of a process that uses it. The
 * INSTRUCTION_ limits are the same for all the lines that one instruction writes. */
#define LINE_SHARE 0.005
#define INSTRUCTION_SHARE 0.02
enum {
    LINE_SAMPLES = 5,
    LINE_HITM = 2, /* for hardware samples, which also need LINE_SAMPLES and LINE_SHARE */
    INSTRUCTION_SAMPLES = 50
};

/* Each table is keyed by line, unless noted. */
enum count_table {
    TABLE_STALLS,
    TABLE_SPACE_SAMPLES, /* by address space */
    TABLE_OPERATIONS,    /* loads and stores sampled by the hardware */
    TABLE_HITM,
    TABLE_SPACE_OPERATIONS,            /* by address space */
    TABLE_FIRST_MAXIMUM,               /* from here on, tables merge by maximum and not by sum */
    TABLE_SPACE = TABLE_FIRST_MAXIMUM, /* an address space that stalled on it or wrote it */
    TABLE_WRITER,                      /* a hash of an instruction that writes it */
    TABLE_WATCHED,
    TABLE_HITM_SPACE, /* an address space that had a HITM on it */
    TABLE_COUNT
};

struct candidate_counts {
    struct u128_map tables[TABLE_COUNT];
    struct sample_counts counts;
};

#define FOR_EACH_SLOT(slot, map)                                                                               \
    for (const struct u128_map_slot *(slot) = (map)->slots; (slot) < (map)->slots + (map)->capacity; (slot)++) \
        if ((slot)->used)

static void count_sample(struct candidate_counts *totals, const struct sample_cursor *at) {
    uint32_t flags = at->sample.sample.flags;
    if (flags & SAMPLE_WATCHED) {
        totals->counts.watchpoint_hits += (int64_t)MIN(at->sample.sample.period, UINT32_MAX);
    } else if (flags & SAMPLE_HARDWARE) {
        totals->counts.memory_samples++;
    } else if (flags & SAMPLE_EXAMINED) {
        totals->counts.samples++;
        totals->counts.sampled_ns += at->sample.sample.weight_ns;
        totals->counts.unrecovered += !!(flags & SAMPLE_ADDRESS_HIDDEN);
        ++*u128_map_at(&totals->tables[TABLE_SPACE_SAMPLES], sample_cursor_space(at), 0);
    } else {
        totals->counts.unexamined++;
    }
}

static void count_access(struct candidate_counts *totals, const struct sample_cursor *at) {
    uint32_t flags = at->cursor->record.access.flags;
    bool by_hardware = at->sample.sample.flags & SAMPLE_HARDWARE;
    bool is_watched = at->sample.sample.flags & SAMPLE_WATCHED,
         stalls_or_writes = flags & (ACCESS_STALLED | ACCESS_WRITE);
    if (!by_hardware && !is_watched && !stalls_or_writes)
        return;
    struct line_key key = sample_cursor_line(at);
    if (by_hardware) {
        ++*u128_map_at(&totals->tables[TABLE_OPERATIONS], key.space, key.line);
        ++*u128_map_at(&totals->tables[TABLE_SPACE_OPERATIONS], sample_cursor_space(at), 0);
        if (flags & ACCESS_HITM) {
            ++*u128_map_at(&totals->tables[TABLE_HITM], key.space, key.line);
            *u128_map_at(&totals->tables[TABLE_HITM_SPACE], key.space, key.line) = sample_cursor_space(at);
        }
        ++*(flags & ACCESS_READ ? &totals->counts.loads : &totals->counts.stores);
        *(flags & ACCESS_REMOTE ? &totals->counts.remote_hitm : &totals->counts.local_hitm) += !!(flags & ACCESS_HITM);
    }
    if (is_watched)
        *u128_map_at(&totals->tables[TABLE_WATCHED], key.space, key.line) = 1;
    if (by_hardware || !stalls_or_writes)
        return;
    *u128_map_at(&totals->tables[TABLE_STALLS], key.space, key.line) += !!(flags & (ACCESS_STALLED | ACCESS_PENDING));
    totals->counts.locked_samples +=
        flags & ACCESS_STALLED && flags & ACCESS_ATOMIC && (int64_t)sample_cursor_address(at) >= 0;
    *u128_map_at(&totals->tables[TABLE_SPACE], key.space, key.line) = sample_cursor_space(at);
    /* Stores seldom stall. Counting only those that did would find too few of an instruction's lines to test timing. */
    const struct stack_node *leaf = sample_cursor_node(at);
    if (leaf && flags & ACCESS_WRITE) {
        uint64_t instruction = leaf->frame.offset + (uint64_t)at->cursor->record.access.instruction;
        uint32_t *writer = u128_map_at(&totals->tables[TABLE_WRITER], key.space, key.line);
        *writer = MAX(*writer, (uint32_t)instruction | 1U << 31);
    }
}

static void add_counts(struct sample_counts *sum, const struct sample_counts *more) {
    *sum = (struct sample_counts){sum->samples + more->samples,
                                  sum->sampled_ns + more->sampled_ns,
                                  sum->unrecovered + more->unrecovered,
                                  sum->unexamined + more->unexamined,
                                  sum->memory_samples + more->memory_samples,
                                  sum->loads + more->loads,
                                  sum->stores + more->stores,
                                  sum->local_hitm + more->local_hitm,
                                  sum->remote_hitm + more->remote_hitm,
                                  sum->watchpoint_hits + more->watchpoint_hits,
                                  sum->locked_samples + more->locked_samples};
}

static void read_shard(struct query_plan *plan, struct shard *shard, void *context) {
    struct candidate_counts *all = context, own = {0};
    g_autoptr(cursor) cursor = cursor_new(plan, shard, RING_SAMPLES);
    for (struct sample_cursor at = {cursor}; sample_cursor_next(&at);)
        (cursor->record.type == RECORD_SAMPLE ? count_sample : count_access)(&own, &at);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
    add_counts(&all->counts, &own.counts);
    for (enum count_table table = 0; table < TABLE_COUNT; table++) {
        FOR_EACH_SLOT (slot, &own.tables[table]) {
            uint32_t *value = u128_map_at(&all->tables[table], slot->a, slot->b);
            *value = table < TABLE_FIRST_MAXIMUM ? *value + slot->value : MAX(*value, slot->value);
        }
        u128_map_clear(&own.tables[table]);
    }
}

static uint32_t add_candidate(struct candidate_list *list, enum candidate_kind kind) {
    return g_array_append_val(list->kinds, kind)->len;
}

static double samples_of_space(const struct candidate_counts *totals, const struct u128_map_slot *line) {
    return u128_map_get(&totals->tables[TABLE_SPACE_SAMPLES],
                        u128_map_get(&totals->tables[TABLE_SPACE], line->a, line->b), 0);
}

/* Groups the lines that are not candidates themselves by the instruction that writes them. */
static void add_spread_candidates(const struct candidate_counts *totals, struct candidate_list *list) {
    struct u128_map stalls = {0}, numbers = {0};
    FOR_EACH_SLOT (line, &totals->tables[TABLE_WRITER])
        if (!u128_map_get(&list->numbers, line->a, line->b))
            *u128_map_at(&stalls, line->a, line->value) +=
                u128_map_get(&totals->tables[TABLE_STALLS], line->a, line->b);
    FOR_EACH_SLOT (line, &totals->tables[TABLE_WRITER]) {
        uint32_t count = u128_map_get(&stalls, line->a, line->value);
        if (u128_map_get(&list->numbers, line->a, line->b) || count < INSTRUCTION_SAMPLES ||
            count < INSTRUCTION_SHARE * samples_of_space(totals, line))
            continue;
        uint32_t *number = u128_map_at(&numbers, line->a, line->value);
        *u128_map_at(&list->numbers, line->a, line->b) = *number =
            *number ?: add_candidate(list, CANDIDATE_KIND_SPREAD);
    }
    u128_map_clear(&stalls);
    u128_map_clear(&numbers);
}

static bool is_hardware_candidate(const struct candidate_counts *totals, const struct u128_map_slot *hitm) {
    uint32_t operations = u128_map_get(&totals->tables[TABLE_OPERATIONS], hitm->a, hitm->b);
    uint32_t space = u128_map_get(&totals->tables[TABLE_HITM_SPACE], hitm->a, hitm->b);
    return hitm->value >= LINE_HITM && operations >= LINE_SAMPLES &&
           operations >= LINE_SHARE * u128_map_get(&totals->tables[TABLE_SPACE_OPERATIONS], space, 0);
}

void candidate_lines_find(struct query_plan *plan, struct candidate_list *ret_list) {
    struct candidate_counts totals = {0};
    plan_each_shard(plan, read_shard, &totals);
    *ret_list = (struct candidate_list){.kinds = g_array_new(FALSE, FALSE, sizeof(enum candidate_kind)),
                                        .counts = totals.counts};
    FOR_EACH_SLOT (line, &totals.tables[TABLE_STALLS])
        if (line->value >= LINE_SAMPLES && line->value >= LINE_SHARE * samples_of_space(&totals, line))
            *u128_map_at(&ret_list->numbers, line->a, line->b) = add_candidate(ret_list, CANDIDATE_KIND_HOT);
    FOR_EACH_SLOT (line, &totals.tables[TABLE_WATCHED])
        if (!u128_map_get(&ret_list->numbers, line->a, line->b))
            *u128_map_at(&ret_list->numbers, line->a, line->b) = add_candidate(ret_list, CANDIDATE_KIND_FLAGGED);
    add_spread_candidates(&totals, ret_list);
    FOR_EACH_SLOT (line, &totals.tables[TABLE_HITM]) {
        if (!is_hardware_candidate(&totals, line))
            continue;
        uint32_t *number = u128_map_at(&ret_list->numbers, line->a, line->b);
        *number = *number ?: add_candidate(ret_list, CANDIDATE_KIND_FLAGGED);
        g_array_index(ret_list->kinds, enum candidate_kind, *number - 1) |= CANDIDATE_KIND_HITM;
    }
    ret_list->space_samples = totals.tables[TABLE_SPACE_SAMPLES];
    for (enum count_table table = 0; table < TABLE_COUNT; table++)
        if (table != TABLE_SPACE_SAMPLES)
            u128_map_clear(&totals.tables[table]);
}
