#include "query/contention/candidate_lines.h"

/* A line is suspect with so many stall samples, and this share of those of a process that uses it. */
#define LINE_SHARE 0.005
#define INSTRUCTION_SHARE 0.02
enum {
    LINE_SAMPLES = 5,
    LINE_HITM = 2, /* for the hardware's loads and stores, which need the same number and share */
    INSTRUCTION_SAMPLES = 50
};

/* Each is by line, unless it says otherwise. */
enum table {
    TABLE_STALLS,
    TABLE_SPACE_SAMPLES, /* by address space */
    TABLE_OPERATIONS,    /* the hardware's loads and stores */
    TABLE_HITM,
    TABLE_SPACE_OPERATIONS,           /* by address space */
    TABLE_FIRST_MAXIMUM,              /* from here on, tables merge by maximum and not by sum */
    TABLE_USER = TABLE_FIRST_MAXIMUM, /* the address space of one that stalled on it or wrote it */
    TABLE_WRITER,                     /* a hash of an instruction that writes it */
    TABLE_WATCHED,
    TABLE_HITM_USER, /* the address space of one that had a HITM on it */
    TABLE_COUNT
};

struct census {
    struct keymap tables[TABLE_COUNT];
    struct tallies tallies;
};

#define FOR_EACH_SLOT(slot, map)                                                                             \
    for (const struct keymap_slot *(slot) = (map)->slots; (slot) < (map)->slots + (map)->capacity; (slot)++) \
        if ((slot)->used)

static void count_sample(struct census *census, const struct access_cursor *at) {
    uint32_t flags = at->sample.sample.flags;
    if (flags & SAMPLE_WATCHED) {
        census->tallies.watch_hits += (int64_t)MIN(at->sample.sample.period, UINT32_MAX);
    } else if (flags & SAMPLE_HARDWARE) {
        census->tallies.memory_samples++;
    } else if (flags & SAMPLE_EXAMINED) {
        census->tallies.samples++;
        census->tallies.sampled_ns += at->sample.sample.weight_ns;
        census->tallies.unrecovered += !!(flags & SAMPLE_ADDRESS_HIDDEN);
        ++*keymap_at(&census->tables[TABLE_SPACE_SAMPLES], access_cursor_space(at), 0);
    } else {
        census->tallies.unexamined++;
    }
}

static void count_access(struct census *census, const struct access_cursor *at) {
    uint32_t flags = at->cursor->record.access.flags;
    bool by_hardware = at->sample.sample.flags & SAMPLE_HARDWARE;
    if (by_hardware) {
        struct line_key key = access_cursor_line(at);
        ++*keymap_at(&census->tables[TABLE_OPERATIONS], key.space, key.line);
        ++*keymap_at(&census->tables[TABLE_SPACE_OPERATIONS], access_cursor_space(at), 0);
        if (flags & ACCESS_HITM) {
            ++*keymap_at(&census->tables[TABLE_HITM], key.space, key.line);
            *keymap_at(&census->tables[TABLE_HITM_USER], key.space, key.line) = access_cursor_space(at);
        }
        ++*(flags & ACCESS_READ ? &census->tallies.loads : &census->tallies.stores);
        *(flags & ACCESS_REMOTE ? &census->tallies.remote_hitm : &census->tallies.local_hitm) +=
            !!(flags & ACCESS_HITM);
    }
    if (at->sample.sample.flags & SAMPLE_WATCHED) {
        struct line_key key = access_cursor_line(at);
        *keymap_at(&census->tables[TABLE_WATCHED], key.space, key.line) = 1;
    }
    if (by_hardware || !(flags & (ACCESS_STALLED | ACCESS_WRITE)))
        return;
    struct line_key key = access_cursor_line(at);
    *keymap_at(&census->tables[TABLE_STALLS], key.space, key.line) += !!(flags & ACCESS_STALLED);
    *keymap_at(&census->tables[TABLE_USER], key.space, key.line) = access_cursor_space(at);
    /* Stores seldom stall. Going by those that did would pick a few of an instruction's lines, too few to time. */
    const struct stack_node *leaf = dictionary_node(&at->cursor->dictionary, at->sample.sample.stack);
    if (leaf && flags & ACCESS_WRITE) {
        uint64_t instruction = leaf->frame.offset + (uint64_t)at->cursor->record.access.instruction;
        uint32_t *writer = keymap_at(&census->tables[TABLE_WRITER], key.space, key.line);
        *writer = MAX(*writer, (uint32_t)instruction | 1U << 31);
    }
}

static void add_tallies(struct tallies *sum, const struct tallies *more) {
    *sum = (struct tallies){sum->samples + more->samples,
                            sum->sampled_ns + more->sampled_ns,
                            sum->unrecovered + more->unrecovered,
                            sum->unexamined + more->unexamined,
                            sum->memory_samples + more->memory_samples,
                            sum->loads + more->loads,
                            sum->stores + more->stores,
                            sum->local_hitm + more->local_hitm,
                            sum->remote_hitm + more->remote_hitm,
                            sum->watch_hits + more->watch_hits};
}

static void read_shard(struct scope *scope, struct shard *shard, void *context) {
    struct census *all = context, own = {0};
    g_autoptr(cursor) cursor = cursor_new(scope, shard, RING_SAMPLES);
    for (struct access_cursor at = {cursor}; access_cursor_next(&at);)
        (cursor->record.type == RECORD_SAMPLE ? count_sample : count_access)(&own, &at);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&scope->mutex);
    add_tallies(&all->tallies, &own.tallies);
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        FOR_EACH_SLOT (slot, &own.tables[table]) {
            uint32_t *value = keymap_at(&all->tables[table], slot->a, slot->b);
            *value = table < TABLE_FIRST_MAXIMUM ? *value + slot->value : MAX(*value, slot->value);
        }
        keymap_clear(&own.tables[table]);
    }
}

static uint32_t add_suspect(struct suspect_list *list, enum suspicion kind) {
    return g_array_append_val(list->kinds, kind)->len;
}

static double samples_of_user(const struct census *census, const struct keymap_slot *line) {
    return keymap_get(&census->tables[TABLE_SPACE_SAMPLES], keymap_get(&census->tables[TABLE_USER], line->a, line->b),
                      0);
}

/* Groups the lines that are not suspects themselves by the instruction that writes them. */
static void add_spread_suspects(const struct census *census, struct suspect_list *list) {
    struct keymap stalls = {0}, numbers = {0};
    FOR_EACH_SLOT (line, &census->tables[TABLE_WRITER])
        if (!keymap_get(&list->numbers, line->a, line->b))
            *keymap_at(&stalls, line->a, line->value) += keymap_get(&census->tables[TABLE_STALLS], line->a, line->b);
    FOR_EACH_SLOT (line, &census->tables[TABLE_WRITER]) {
        uint32_t count = keymap_get(&stalls, line->a, line->value);
        if (keymap_get(&list->numbers, line->a, line->b) || count < INSTRUCTION_SAMPLES ||
            count < INSTRUCTION_SHARE * samples_of_user(census, line))
            continue;
        uint32_t *number = keymap_at(&numbers, line->a, line->value);
        *keymap_at(&list->numbers, line->a, line->b) = *number = *number ?: add_suspect(list, SUSPICION_SPREAD);
    }
    keymap_clear(&stalls);
    keymap_clear(&numbers);
}

static bool is_hardware_suspect(const struct census *census, const struct keymap_slot *hitm) {
    uint32_t operations = keymap_get(&census->tables[TABLE_OPERATIONS], hitm->a, hitm->b);
    uint32_t user = keymap_get(&census->tables[TABLE_HITM_USER], hitm->a, hitm->b);
    return hitm->value >= LINE_HITM && operations >= LINE_SAMPLES &&
           operations >= LINE_SHARE * keymap_get(&census->tables[TABLE_SPACE_OPERATIONS], user, 0);
}

void suspects_find(struct scope *scope, struct suspect_list *ret_list) {
    struct census census = {0};
    scope_each_shard(scope, read_shard, &census);
    *ret_list =
        (struct suspect_list){.kinds = g_array_new(FALSE, FALSE, sizeof(enum suspicion)), .tallies = census.tallies};
    FOR_EACH_SLOT (line, &census.tables[TABLE_STALLS])
        if (line->value >= LINE_SAMPLES && line->value >= LINE_SHARE * samples_of_user(&census, line))
            *keymap_at(&ret_list->numbers, line->a, line->b) = add_suspect(ret_list, SUSPICION_HOT);
    FOR_EACH_SLOT (line, &census.tables[TABLE_WATCHED])
        if (!keymap_get(&ret_list->numbers, line->a, line->b))
            *keymap_at(&ret_list->numbers, line->a, line->b) = add_suspect(ret_list, SUSPICION_FLAGGED);
    add_spread_suspects(&census, ret_list);
    FOR_EACH_SLOT (line, &census.tables[TABLE_HITM]) {
        if (!is_hardware_suspect(&census, line))
            continue;
        uint32_t *number = keymap_at(&ret_list->numbers, line->a, line->b);
        *number = *number ?: add_suspect(ret_list, SUSPICION_FLAGGED);
        g_array_index(ret_list->kinds, enum suspicion, *number - 1) |= SUSPICION_HITM;
    }
    for (enum table table = 0; table < TABLE_COUNT; table++)
        keymap_clear(&census.tables[table]);
}
