#include "query/contention/evidence.h"

#include "base/order.h"
#include "query/contention/candidate_lines.h"
#include "query/profile/stack_aggregate.h"

enum {
    SAMPLE_TIMES_MAX = 1 << 21
};

struct access_pass {
    struct evidence *evidence;
    struct symbolizer *symbolizer;
    struct candidate_list list;
    GPtrArray *locations;
};

static void access_free(void *pointer) {
    struct access *access = pointer;
    idset_free(access->tids);
    idset_free(access->cpus);
    g_free(access->field);
    g_free(access);
}

struct candidate_line *candidate_line_new(enum candidate_kind kind, bool lacks_cpus) {
    struct candidate_line *candidate = g_new(struct candidate_line, 1);
    *candidate = (struct candidate_line){.is_spread = kind & CANDIDATE_KIND_SPREAD,
                                         .is_hot = kind & CANDIDATE_KIND_HOT,
                                         .has_hitm_evidence = kind & CANDIDATE_KIND_HITM,
                                         .lacks_cpus = lacks_cpus,
                                         .pids = idset_new(),
                                         .accesses = g_ptr_array_new_with_free_func(access_free),
                                         .layout = g_array_new(FALSE, FALSE, sizeof(struct line_member))};
    for (enum method method = 0; method < METHOD_COUNT; method++)
        candidate->line_samples[method] = g_array_new(FALSE, FALSE, sizeof(struct line_sample));
    return candidate;
}

static void candidate_free(void *pointer) {
    struct candidate_line *candidate = pointer;
    g_free(candidate->mapping);
    idset_free(candidate->pids);
    u128_map_clear(&candidate->latest_samples);
    for (enum method method = 0; method < METHOD_COUNT; method++)
        g_array_unref(candidate->line_samples[method]);
    g_ptr_array_unref(candidate->accesses);
    for (unsigned i = 0; i < candidate->layout->len; i++)
        g_free(g_array_index(candidate->layout, struct line_member, i).field);
    g_array_unref(candidate->layout);
    g_free(candidate);
}

static enum method method_of(const struct record *sample) {
    return sample->sample.flags & SAMPLE_WATCHED    ? METHOD_WATCH
           : sample->sample.flags & SAMPLE_HARDWARE ? METHOD_HARDWARE
                                                    : METHOD_TIMER;
}

static void note_frames(struct access_pass *pass, const struct sample_cursor *at, struct access *access) {
    const struct stack_node *node = sample_cursor_node(at);
    for (unsigned i = 0; node && i < ACCESS_FRAMES;
         i++, node = dictionary_node(&at->cursor->dictionary, node->parent)) {
        struct frame frame = frame_moved_by(node->frame, i ? 0 : at->cursor->record.access.instruction);
        access->frames[i] =
            symbolizer_location(pass->symbolizer, frame, at->sample.time_ns - at->cursor->segment_range->shift_ns);
    }
}

/* Sets the access's locations: the instruction's, and if that is in a library the caller's. */
static void locate(struct access_pass *pass, const struct sample_cursor *at, struct access *access) {
    const struct cursor *cursor = at->cursor;
    const struct stack_node *leaf = sample_cursor_node(at);
    struct frame instruction =
        frame_moved_by(leaf ? leaf->frame : (struct frame){0}, cursor->record.access.instruction);
    const struct source_location *innermost = symbolizer_location(pass->symbolizer, instruction,
                                                                  at->sample.time_ns - cursor->segment_range->shift_ns),
                                 *own = innermost;
    while (own->is_library && own->outer)
        own = own->outer;
    if (own->is_library) {
        stack_symbolize(cursor, pass->symbolizer, &at->sample, pass->locations);
        for (unsigned i = 0; own->is_library && i < pass->locations->len; i++)
            own = pass->locations->pdata[i];
    }
    access->location = own->is_library ? innermost : own;
    bool is_elsewhere =
        source_location_outermost(innermost)->function != source_location_outermost(access->location)->function;
    access->library_location = is_elsewhere ? source_location_outermost(innermost) : NULL;
}

static const char *library_function(const struct access *access) {
    return access->library_location ? access->library_location->function : NULL;
}

struct access *candidate_line_access(struct candidate_line *candidate, struct access wanted) {
    for (unsigned i = 0; i < candidate->accesses->len; i++) {
        struct access *known = candidate->accesses->pdata[i];
        if (known->offset == wanted.offset && known->size == wanted.size && known->write == wanted.write &&
            known->location->function == wanted.location->function && known->location->file == wanted.location->file &&
            known->location->line == wanted.location->line && library_function(known) == library_function(&wanted))
            return known;
    }
    wanted.tids = idset_new();
    wanted.cpus = idset_new();
    g_ptr_array_add(candidate->accesses, g_memdup2(&wanted, sizeof wanted));
    return candidate->accesses->pdata[candidate->accesses->len - 1];
}

static void add_line_sample(struct candidate_line *candidate, const struct sample_cursor *at, struct access *access,
                            const struct candidate_line *locked_line) {
    enum method method = method_of(&at->sample);
    GArray *samples = candidate->line_samples[method];
    struct line_sample sample = {.time_ns = at->sample.time_ns,
                                 .period_ns = at->sample.sample.weight_ns,
                                 .line = sample_cursor_line(at).line,
                                 .thread = at->ref->identities[IDENTITY_THREAD]->number,
                                 .cpu = at->cursor->cpu,
                                 .access = access};
    /* A sample's accesses to one line share a line_sample. Other shards may have appended theirs since. */
    uint32_t *number = u128_map_at(&candidate->latest_samples, sample.cpu, method);
    struct line_sample *last = *number ? &g_array_index(samples, struct line_sample, *number - 1) : NULL;
    if (!last || last->time_ns != sample.time_ns || last->thread != sample.thread || last->line != sample.line) {
        *number = g_array_append_val(samples, sample)->len;
        last = &g_array_index(samples, struct line_sample, *number - 1);
    }
    uint64_t bytes = UINT64_MAX >> (LINE_SIZE - (access->size ?: 1)) << access->offset;
    *(access->write ? &last->written : &last->read) |= bytes;
    last->stalled |= !!(at->cursor->record.access.flags & ACCESS_STALLED);
    last->atomic |= !!(at->cursor->record.access.flags & ACCESS_ATOMIC);
    if (at->cursor->record.access.flags & ACCESS_PENDING) {
        last->access = access;
        last->is_pending = true;
        last->locked_line = locked_line;
    }
    last->hits +=
        method == METHOD_WATCH ? (uint32_t)at->sample.sample.period : !!(at->cursor->record.access.flags & ACCESS_HITM);
}

static void count_access(struct candidate_line *candidate, const struct sample_cursor *at, struct access *access) {
    uint32_t flags = at->cursor->record.access.flags;
    enum method method = method_of(&at->sample);
    access->samples += method != METHOD_WATCH;
    access->watchpoint_hits += method == METHOD_WATCH ? (uint32_t)at->sample.sample.period : 0;
    access->atomic |= !!(flags & ACCESS_ATOMIC);
    access->reads |= !!(flags & ACCESS_READ);
    access->inferred &= !!(flags & ACCESS_INFERRED);
    if (method == METHOD_HARDWARE) {
        ++*(flags & ACCESS_READ ? &candidate->loads : &candidate->stores);
        candidate->hitm += !!(flags & ACCESS_HITM);
        access->hitm += !!(flags & ACCESS_HITM);
    } else if (flags & ACCESS_STALLED) {
        access->stall_ns += at->sample.sample.weight_ns;
        candidate->stall_ns += at->sample.sample.weight_ns;
        candidate->atomic_ns += flags & ACCESS_ATOMIC ? at->sample.sample.weight_ns : 0;
        candidate->stall_samples++;
    }
    idset_add(access->cpus, at->cursor->cpu);
    if (!at->ref->info->hidden) {
        idset_add(access->tids, at->ref->info->tid);
        idset_add(candidate->pids, at->ref->info->pid);
    }
}

/* Not every sample of a Java access has its field. */
static void name_java_field(struct access_pass *pass, const struct sample_cursor *at, struct access *access) {
    const struct stack_node *node = at->cursor->record.access.field && !access->field ? sample_cursor_node(at) : NULL;
    const struct source_location *field =
        node ? symbolizer_location(pass->symbolizer,
                                   (struct frame){node->frame.module, at->cursor->record.access.field}, 0)
             : NULL;
    if (!field || !field->place || field->place->kind != PLACE_FIELD)
        return;
    access->field = g_strdup(field->function);
    access->type = field->file;
}

static void add_access(struct access_pass *pass, struct candidate_line *candidate, const struct sample_cursor *at,
                       const struct candidate_line *locked_line) {
    const struct record *record = &at->cursor->record;
    const struct region *region = record->access.region;
    uint64_t address = sample_cursor_address(at);
    uint32_t offset = address % LINE_SIZE;
    if (!candidate->mapping || (candidate->is_spread && address < candidate->address)) {
        g_free(candidate->mapping);
        candidate->address = address - offset;
        candidate->mapping = g_strdup(region->name);
        candidate->mapping_offset = region->file_offset + record->access.offset - offset;
    }
    /* A locked operation always writes, although the hardware may call it a load. */
    bool writes = record->access.flags & ACCESS_WRITE ||
                  (record->access.flags & ACCESS_ATOMIC && method_of(&at->sample) == METHOD_HARDWARE);
    struct access wanted = {offset, MIN(record->access.size, LINE_SIZE - offset), writes, .inferred = true};
    locate(pass, at, &wanted);
    struct access *access = candidate_line_access(candidate, wanted);
    if (!access->cpus->count) {
        access->variable = symbolizer_variable(pass->symbolizer, region, address, &access->field);
        access->global = symbolizer_global(pass->symbolizer, region, address);
        note_frames(pass, at, access);
    }
    name_java_field(pass, at, access);
    candidate->process_samples =
        MAX(candidate->process_samples, u128_map_get(&pass->list.space_samples, sample_cursor_space(at), 0));
    count_access(candidate, at, access);
    add_line_sample(candidate, at, access, locked_line);
}

static void read_shard(struct query_plan *plan, struct shard *shard, void *context) {
    struct access_pass *pass = context;
    g_autoptr(cursor) cursor = cursor_new(plan, shard, RING_SAMPLES);
    cursor->quiet = true;
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(struct sample_time));
    struct u128_map counts = {0};
    const struct candidate_line *stalled_line = NULL; /* of the current sample */
    for (struct sample_cursor at = {cursor}; sample_cursor_next(&at);) {
        if (cursor->record.type == RECORD_SAMPLE && at.sample.sample.flags & SAMPLE_EXAMINED) {
            struct sample_time time = {at.sample.time_ns, at.ref->identities[IDENTITY_THREAD]->number};
            ++*u128_map_at(&counts, time.thread, 0);
            g_array_append_vals(times, &time, times->len < SAMPLE_TIMES_MAX / plan->shard_count);
        }
        struct line_key key =
            cursor->record.type == RECORD_ACCESS ? sample_cursor_line(&at) : (struct line_key){UINT64_MAX};
        uint32_t number = u128_map_get(&pass->list.numbers, key.space, key.line);
        g_autoptr(GMutexLocker) lock = number ? g_mutex_locker_new(&plan->mutex) : NULL;
        struct candidate_line *candidate = number ? pass->evidence->candidates->pdata[number - 1] : NULL;
        if (cursor->record.type != RECORD_ACCESS || cursor->record.access.flags & ACCESS_STALLED)
            stalled_line = candidate;
        if (candidate)
            add_access(pass, candidate, &at, stalled_line);
    }
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
    g_array_append_vals(pass->evidence->times.list, times->data, times->len);
    for (const struct u128_map_slot *slot = counts.slots; slot < counts.slots + counts.capacity; slot++)
        if (slot->used)
            *u128_map_at(&pass->evidence->times.counts, slot->a, 0) += slot->value;
    u128_map_clear(&counts);
}

static int compare_sample_times(const void *left, const void *right) {
    return ORDER_OF(((const struct sample_time *)left)->time_ns, ((const struct sample_time *)right)->time_ns);
}

int line_sample_compare_times(const void *left, const void *right) {
    const struct line_sample *a = left, *b = right;
    return ORDER_OF(a->time_ns, b->time_ns);
}

struct evidence *evidence_gather(struct query_plan *plan, struct symbolizer *symbolizer) {
    g_autoptr(GPtrArray) locations = g_ptr_array_new();
    struct evidence *evidence = g_new(struct evidence, 1);
    struct access_pass pass = {evidence, symbolizer, .locations = locations};
    candidate_lines_find(plan, &pass.list);
    *evidence = (struct evidence){g_ptr_array_new_with_free_func(candidate_free),
                                  pass.list.counts,
                                  {g_array_new(FALSE, FALSE, sizeof(struct sample_time))}};
    bool lacks_cpus = plan->run && doc_bool(doc_get(plan->run->doc, "import"), "lacks_cpus");
    for (unsigned i = 0; i < pass.list.kinds->len; i++)
        g_ptr_array_add(evidence->candidates,
                        candidate_line_new(g_array_index(pass.list.kinds, enum candidate_kind, i), lacks_cpus));
    if (evidence->candidates->len)
        plan_each_shard(plan, read_shard, &pass);
    u128_map_clear(&pass.list.numbers);
    u128_map_clear(&pass.list.space_samples);
    g_array_unref(pass.list.kinds);
    g_array_sort(evidence->times.list, compare_sample_times);
    for (unsigned i = 0; i < evidence->candidates->len; i++) {
        struct candidate_line *candidate = evidence->candidates->pdata[i];
        candidate->all_samples = &evidence->times;
        for (enum method method = 0; method < METHOD_COUNT; method++)
            g_array_sort(candidate->line_samples[method], line_sample_compare_times);
    }
    return evidence;
}

void evidence_free(struct evidence *evidence) {
    if (!evidence)
        return;
    g_ptr_array_unref(evidence->candidates);
    g_array_unref(evidence->times.list);
    u128_map_clear(&evidence->times.counts);
    g_free(evidence);
}
