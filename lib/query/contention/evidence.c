#include "query/contention/evidence.h"

#include "query/contention/candidate_lines.h"
#include "query/profile/stack_aggregate.h"

struct gathering {
    struct evidence *evidence;
    struct namer *namer;
    struct suspect_list list;
    GPtrArray *sites;
};

static void access_free(void *pointer) {
    struct access *access = pointer;
    idset_free(access->tids);
    idset_free(access->cpus);
    g_free(access->field);
    g_free(access);
}

static struct suspect *suspect_new(enum suspicion kind, bool lacks_cpus) {
    struct suspect *suspect = g_new(struct suspect, 1);
    *suspect = (struct suspect){.is_spread = kind & SUSPICION_SPREAD,
                                .is_hot = kind & SUSPICION_HOT,
                                .has_hitm_evidence = kind & SUSPICION_HITM,
                                .lacks_cpus = lacks_cpus,
                                .pids = idset_new(),
                                .accesses = g_ptr_array_new_with_free_func(access_free)};
    for (enum method method = 0; method < METHOD_COUNT; method++)
        suspect->visits[method] = g_array_new(FALSE, FALSE, sizeof(struct visit));
    return suspect;
}

static void suspect_free(void *pointer) {
    struct suspect *suspect = pointer;
    g_free(suspect->mapping);
    idset_free(suspect->pids);
    keymap_clear(&suspect->latest_visits);
    for (enum method method = 0; method < METHOD_COUNT; method++)
        g_array_unref(suspect->visits[method]);
    g_ptr_array_unref(suspect->accesses);
    g_free(suspect);
}

static enum method method_of(const struct record *sample) {
    return sample->sample.flags & SAMPLE_WATCHED    ? METHOD_WATCH
           : sample->sample.flags & SAMPLE_HARDWARE ? METHOD_HARDWARE
                                                    : METHOD_TIMER;
}

/* Sets the access's sites: the instruction's, and if that is in a library the caller's. */
static void locate(struct gathering *gathering, const struct access_cursor *at, struct access *access) {
    const struct cursor *cursor = at->cursor;
    const struct stack_node *leaf = dictionary_node(&cursor->dictionary, at->sample.sample.stack);
    struct frame instruction = leaf ? leaf->frame : (struct frame){0};
    instruction.offset += (uint64_t)cursor->record.access.instruction;
    const struct site *innermost =
                          namer_site(gathering->namer, instruction, at->sample.time_ns - cursor->piece->shift_ns),
                      *own = innermost;
    while (own->is_library && own->outer)
        own = own->outer;
    if (own->is_library) {
        profile_name_stack(cursor, gathering->namer, &at->sample, gathering->sites);
        for (unsigned i = 0; own->is_library && i < gathering->sites->len; i++)
            own = gathering->sites->pdata[i];
    }
    access->site = own->is_library ? innermost : own;
    bool is_elsewhere = site_outermost(innermost)->function != site_outermost(access->site)->function;
    access->library_site = is_elsewhere ? site_outermost(innermost) : NULL;
}

static const char *library_function(const struct access *access) {
    return access->library_site ? access->library_site->function : NULL;
}

static struct access *find_access(struct suspect *suspect, struct access wanted) {
    for (unsigned i = 0; i < suspect->accesses->len; i++) {
        struct access *known = suspect->accesses->pdata[i];
        if (known->offset == wanted.offset && known->size == wanted.size && known->write == wanted.write &&
            known->site->function == wanted.site->function && known->site->file == wanted.site->file &&
            known->site->line == wanted.site->line && library_function(known) == library_function(&wanted))
            return known;
    }
    wanted.tids = idset_new();
    wanted.cpus = idset_new();
    g_ptr_array_add(suspect->accesses, g_memdup2(&wanted, sizeof wanted));
    return suspect->accesses->pdata[suspect->accesses->len - 1];
}

static void add_visit(struct suspect *suspect, const struct access_cursor *at, const struct access *access) {
    enum method method = method_of(&at->sample);
    GArray *visits = suspect->visits[method];
    struct visit visit = {.time_ns = at->sample.time_ns,
                          .period_ns = at->sample.sample.weight_ns,
                          .line = access_cursor_line(at).line,
                          .thread = at->actor->identities[IDENTITY_THREAD]->number,
                          .cpu = at->cursor->cpu};
    /* The sample may have a visit already, and another shard's may have come since. */
    uint32_t *number = keymap_at(&suspect->latest_visits, visit.cpu, method);
    struct visit *last = *number ? &g_array_index(visits, struct visit, *number - 1) : NULL;
    if (!last || last->time_ns != visit.time_ns || last->thread != visit.thread || last->line != visit.line) {
        *number = g_array_append_val(visits, visit)->len;
        last = &g_array_index(visits, struct visit, *number - 1);
    }
    uint64_t bytes = UINT64_MAX >> (LINE_SIZE - (access->size ?: 1)) << access->offset;
    *(access->write ? &last->written : &last->read) |= bytes;
    last->stalled |= !!(at->cursor->record.access.flags & ACCESS_STALLED);
    last->hits +=
        method == METHOD_WATCH ? (uint32_t)at->sample.sample.period : !!(at->cursor->record.access.flags & ACCESS_HITM);
}

static void count_access(struct suspect *suspect, const struct access_cursor *at, struct access *access) {
    uint32_t flags = at->cursor->record.access.flags;
    enum method method = method_of(&at->sample);
    access->samples += method != METHOD_WATCH;
    access->watch_hits += method == METHOD_WATCH ? (uint32_t)at->sample.sample.period : 0;
    access->atomic |= !!(flags & ACCESS_ATOMIC);
    access->inferred &= !!(flags & ACCESS_INFERRED);
    if (method == METHOD_HARDWARE) {
        ++*(flags & ACCESS_READ ? &suspect->loads : &suspect->stores);
        suspect->hitm += !!(flags & ACCESS_HITM);
        access->hitm += !!(flags & ACCESS_HITM);
    } else if (flags & ACCESS_STALLED) {
        access->stall_ns += at->sample.sample.weight_ns;
        suspect->stall_ns += at->sample.sample.weight_ns;
        suspect->stall_samples++;
    }
    idset_add(access->cpus, at->cursor->cpu);
    if (!at->actor->info->hidden) {
        idset_add(access->tids, at->actor->info->tid);
        idset_add(suspect->pids, at->actor->info->pid);
    }
}

static void add_access(struct gathering *gathering, struct suspect *suspect, const struct access_cursor *at) {
    const struct record *record = &at->cursor->record;
    const struct region *region = record->access.region;
    uint64_t address = access_cursor_address(at);
    uint32_t offset = address % LINE_SIZE;
    if (!suspect->mapping || (suspect->is_spread && address < suspect->address)) {
        g_free(suspect->mapping);
        suspect->address = address - offset;
        suspect->mapping = g_strdup(region->name);
        suspect->mapping_offset = region->file_offset + record->access.offset - offset;
    }
    /* A locked operation always writes, although the hardware may call it a load. */
    bool writes = record->access.flags & ACCESS_WRITE ||
                  (record->access.flags & ACCESS_ATOMIC && method_of(&at->sample) == METHOD_HARDWARE);
    struct access wanted = {offset, MIN(record->access.size, LINE_SIZE - offset), writes, .inferred = true};
    locate(gathering, at, &wanted);
    struct access *access = find_access(suspect, wanted);
    if (!access->cpus->count)
        access->variable = namer_variable(gathering->namer, region, address, &access->field);
    count_access(suspect, at, access);
    add_visit(suspect, at, access);
}

static void read_shard(struct scope *scope, struct shard *shard, void *context) {
    struct gathering *gathering = context;
    g_autoptr(cursor) cursor = cursor_new(scope, shard, RING_SAMPLES);
    cursor->quiet = true;
    for (struct access_cursor at = {cursor}; access_cursor_next(&at);) {
        struct line_key key =
            cursor->record.type == RECORD_ACCESS ? access_cursor_line(&at) : (struct line_key){UINT64_MAX};
        uint32_t number = keymap_get(&gathering->list.numbers, key.space, key.line);
        g_autoptr(GMutexLocker) lock = number ? g_mutex_locker_new(&scope->mutex) : NULL;
        if (number)
            add_access(gathering, gathering->evidence->suspects->pdata[number - 1], &at);
    }
}

static int compare_visits(const void *left, const void *right) {
    const struct visit *a = left, *b = right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

struct evidence *evidence_gather(struct scope *scope, struct namer *namer) {
    g_autoptr(GPtrArray) sites = g_ptr_array_new();
    struct evidence *evidence = g_new(struct evidence, 1);
    struct gathering gathering = {evidence, namer, .sites = sites};
    suspects_find(scope, &gathering.list);
    *evidence = (struct evidence){g_ptr_array_new_with_free_func(suspect_free), gathering.list.tallies};
    bool lacks_cpus = scope->run && doc_bool(doc_get(scope->run->doc, "import"), "lacks_cpus");
    for (unsigned i = 0; i < gathering.list.kinds->len; i++)
        g_ptr_array_add(evidence->suspects,
                        suspect_new(g_array_index(gathering.list.kinds, enum suspicion, i), lacks_cpus));
    if (evidence->suspects->len)
        scope_each_shard(scope, read_shard, &gathering);
    keymap_clear(&gathering.list.numbers);
    g_array_unref(gathering.list.kinds);
    for (unsigned i = 0; i < evidence->suspects->len; i++)
        for (enum method method = 0; method < METHOD_COUNT; method++)
            g_array_sort(((struct suspect *)evidence->suspects->pdata[i])->visits[method], compare_visits);
    return evidence;
}

void evidence_free(struct evidence *evidence) {
    if (evidence)
        g_ptr_array_unref(evidence->suspects);
    g_free(evidence);
}
