#include "query/evidence.h"

/* A candidate has so many stall samples, and this share of those of a process that uses it. */
#define CANDIDATE_SHARE 0.005
enum {
    CANDIDATE_SAMPLES = 5
};

/* A line is a virtual line of an address space, or a line of a shared file. */
struct line_key {
    uint64_t space, line;
};

struct gathering {
    struct evidence *evidence;
    struct namer *namer;
    struct keymap stalls, process_samples; /* by line, and by address space */
    struct keymap users;                   /* by line: the address space of one that stalled on it */
    struct keymap line_numbers;            /* of the candidates */
};

/* The sample that the accesses which follow belong to. */
struct sampled {
    const struct actor *actor; /* NULL if it is not selected */
    struct record record;
};

static uint64_t access_address(const struct record *record) {
    return record->access.region->start + record->access.offset;
}

static struct line_key key_of(const struct cursor *cursor, const struct actor *actor) {
    const struct region *region = cursor->record.access.region;
    if (!region->shared_file)
        return (struct line_key){actor->identities[IDENTITY_IMAGE]->number,
                                 access_address(&cursor->record) / LINE_SIZE};
    uint64_t file = (uint64_t)g_quark_from_string(region->shared_file) << 32 | cursor->piece->boot;
    return (struct line_key){file, (region->file_offset + cursor->record.access.offset) / LINE_SIZE};
}

/* Moves to the next selected sample, or access of one. */
static bool next_record(struct cursor *cursor, struct sampled *sampled) {
    const struct record *record = &cursor->record;
    for (enum cursor_step step; (step = cursor_next(cursor));) {
        if (step != CURSOR_RECORD)
            sampled->actor = NULL;
        else if (record->type == RECORD_SAMPLE)
            *sampled = (struct sampled){cursor_selected_actor(cursor), *record};
        if (sampled->actor && (record->type == RECORD_SAMPLE ||
                               (record->type == RECORD_ACCESS && record->access.region && record->access.region->name)))
            return true;
    }
    return false;
}

static void merge_counts(struct keymap *into, struct keymap *from, bool add) {
    for (const struct keymap_slot *slot = from->slots; slot < from->slots + from->capacity; slot++) {
        uint32_t *value = slot->used ? keymap_at(into, slot->a, slot->b) : NULL;
        if (value)
            *value = add ? *value + slot->value : MAX(*value, slot->value);
    }
    keymap_clear(from);
}

static void count_stalls(struct scope *scope, struct shard *shard, void *context) {
    struct gathering *all = context, own = {0};
    struct evidence totals = {0};
    g_autoptr(cursor) cursor = cursor_new(scope, shard, RING_SAMPLES);
    const struct record *record = &cursor->record;
    for (struct sampled sampled = {0}; next_record(cursor, &sampled);) {
        uint32_t space = sampled.actor->identities[IDENTITY_IMAGE]->number;
        if (record->type == RECORD_SAMPLE && !(record->sample.flags & SAMPLE_EXAMINED)) {
            totals.unexamined++;
        } else if (record->type == RECORD_SAMPLE) {
            totals.samples++;
            totals.sampled_ns += record->sample.weight_ns;
            totals.unrecovered += !!(record->sample.flags & SAMPLE_ADDRESS_HIDDEN);
            ++*keymap_at(&own.process_samples, space, 0);
        } else if (record->access.flags & ACCESS_STALLED) {
            struct line_key key = key_of(cursor, sampled.actor);
            ++*keymap_at(&own.stalls, key.space, key.line);
            *keymap_at(&own.users, key.space, key.line) = space;
        }
    }
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&scope->mutex);
    merge_counts(&all->stalls, &own.stalls, true);
    merge_counts(&all->process_samples, &own.process_samples, true);
    merge_counts(&all->users, &own.users, false);
    all->evidence->samples += totals.samples;
    all->evidence->sampled_ns += totals.sampled_ns;
    all->evidence->unrecovered += totals.unrecovered;
    all->evidence->unexamined += totals.unexamined;
}

static void access_free(void *pointer) {
    struct access *access = pointer;
    idset_free(access->tids);
    idset_free(access->cpus);
    g_free(access);
}

static void line_free(void *pointer) {
    struct line *line = pointer;
    g_free(line->mapping);
    idset_free(line->pids);
    g_array_unref(line->visits);
    g_ptr_array_unref(line->accesses);
    g_free(line);
}

static void choose_candidates(struct gathering *gathering) {
    const struct keymap *stalls = &gathering->stalls;
    for (const struct keymap_slot *slot = stalls->slots; slot < stalls->slots + stalls->capacity; slot++) {
        if (!slot->used || slot->value < CANDIDATE_SAMPLES ||
            slot->value < CANDIDATE_SHARE * keymap_get(&gathering->process_samples,
                                                       keymap_get(&gathering->users, slot->a, slot->b), 0))
            continue;
        struct line *line = g_new(struct line, 1);
        *line = (struct line){.pids = idset_new(),
                              .visits = g_array_new(FALSE, FALSE, sizeof(struct visit)),
                              .accesses = g_ptr_array_new_with_free_func(access_free)};
        g_ptr_array_add(gathering->evidence->lines, line);
        *keymap_at(&gathering->line_numbers, slot->a, slot->b) = gathering->evidence->lines->len;
    }
}

static struct access *find_access(struct line *line, struct access wanted) {
    for (unsigned i = 0; i < line->accesses->len; i++) {
        struct access *known = line->accesses->pdata[i];
        if (known->offset == wanted.offset && known->size == wanted.size && known->write == wanted.write &&
            known->site->function == wanted.site->function)
            return known;
    }
    wanted.tids = idset_new();
    wanted.cpus = idset_new();
    g_ptr_array_add(line->accesses, g_memdup2(&wanted, sizeof wanted));
    return line->accesses->pdata[line->accesses->len - 1];
}

static void add_visit(struct line *line, const struct cursor *cursor, const struct sampled *sampled,
                      const struct access *access) {
    struct visit *last = line->visits->len ? &g_array_index(line->visits, struct visit, line->visits->len - 1) : NULL;
    if (!last || last->time_ns != sampled->record.time_ns || last->cpu != cursor->cpu) {
        struct visit visit = {sampled->record.time_ns, sampled->record.sample.weight_ns,
                              sampled->actor->identities[IDENTITY_THREAD]->number, cursor->cpu};
        last = &g_array_index(g_array_append_val(line->visits, visit), struct visit, line->visits->len - 1);
    }
    uint64_t bytes = UINT64_MAX >> (LINE_SIZE - access->size) << access->offset;
    *(access->write ? &last->written : &last->read) |= bytes;
}

static void add_access(struct namer *namer, struct line *line, const struct cursor *cursor,
                       const struct sampled *sampled) {
    const struct record *record = &cursor->record;
    const struct region *region = record->access.region;
    uint64_t address = access_address(record);
    uint32_t offset = address % LINE_SIZE;
    if (!line->mapping) {
        line->address = address - offset;
        line->mapping = g_strdup(region->name);
        line->mapping_offset = region->file_offset + record->access.offset - offset;
    }
    const struct stack_node *leaf = dictionary_node(&cursor->dictionary, sampled->record.sample.stack);
    struct frame instruction = leaf ? leaf->frame : (struct frame){0};
    instruction.offset += (uint64_t)record->access.instruction;
    struct access *access =
        find_access(line, (struct access){offset, CLAMP(record->access.size, 1, LINE_SIZE - offset),
                                          record->access.flags & ACCESS_WRITE, record->access.flags & ACCESS_ATOMIC,
                                          namer_site(namer, instruction, record->time_ns - cursor->piece->shift_ns)});
    if (access->samples++ == 0)
        access->variable = namer_variable(namer, region, address, &access->variable_offset);
    idset_add(access->cpus, cursor->cpu);
    if (!sampled->actor->info->hidden) {
        idset_add(access->tids, sampled->actor->info->tid);
        idset_add(line->pids, sampled->actor->info->pid);
    }
    if (record->access.flags & ACCESS_STALLED) {
        access->stall_ns += sampled->record.sample.weight_ns;
        line->stall_ns += sampled->record.sample.weight_ns;
        line->stall_samples++;
    }
    add_visit(line, cursor, sampled, access);
}

static void collect_accesses(struct scope *scope, struct shard *shard, void *context) {
    struct gathering *gathering = context;
    g_autoptr(cursor) cursor = cursor_new(scope, shard, RING_SAMPLES);
    cursor->quiet = true;
    for (struct sampled sampled = {0}; next_record(cursor, &sampled);) {
        if (cursor->record.type != RECORD_ACCESS)
            continue;
        struct line_key key = key_of(cursor, sampled.actor);
        uint32_t number = keymap_get(&gathering->line_numbers, key.space, key.line);
        g_autoptr(GMutexLocker) lock = number ? g_mutex_locker_new(&scope->mutex) : NULL;
        if (number)
            add_access(gathering->namer, gathering->evidence->lines->pdata[number - 1], cursor, &sampled);
    }
}

static int compare_visits(const void *left, const void *right) {
    const struct visit *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

struct evidence *evidence_gather(struct scope *scope, struct namer *namer) {
    struct evidence *evidence = g_new0(struct evidence, 1);
    evidence->lines = g_ptr_array_new_with_free_func(line_free);
    struct gathering gathering = {evidence, namer};
    scope_each_shard(scope, count_stalls, &gathering);
    choose_candidates(&gathering);
    keymap_clear(&gathering.stalls);
    keymap_clear(&gathering.process_samples);
    keymap_clear(&gathering.users);
    if (evidence->lines->len)
        scope_each_shard(scope, collect_accesses, &gathering);
    keymap_clear(&gathering.line_numbers);
    for (unsigned i = 0; i < evidence->lines->len; i++)
        g_array_sort(((struct line *)evidence->lines->pdata[i])->visits, compare_visits);
    return evidence;
}

void evidence_free(struct evidence *evidence) {
    if (evidence)
        g_ptr_array_unref(evidence->lines);
    g_free(evidence);
}
