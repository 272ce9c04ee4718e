/* Decides where blocks and generations end. Scheduler records, which come by the million, reach their segment writers
 * through a write queue; the others go straight there. */
#include "writer/writer.h"

#include "base/units.h"
#include "writer/ring_writer.h"

#define BLOCK_SIZE_MAX (256 * KIB)
#define QUIET_BLOCK_NS (700 * NS_PER_MS)

/* Besides size, two limits end a generation: its age, since a reader must scan a segment that has no index yet, and the
 * memory of its dictionaries. */
#define GENERATION_AGE_NS (1800 * NS_PER_S)
/* Exited tasks stay in the dictionaries, so a generation with large dictionaries ends sooner. */
#define CHURNING_AGE_NS (180 * NS_PER_S)
#define ENTRIES_SIZE_MAX (32 * MIB)
enum {
    DICTIONARY_ITEMS_MAX = 200000,
    DICTIONARY_ITEMS_PER_RING = 10000,
    CHURNING_ITEMS_PER_RING = 5000
};

/* What the rings that one thread writes to have in common. */
struct ring_group {
    struct entry_table entries; /* of this generation */
    struct compress_scratch scratch;
};

/* One ring in all shards. */
struct ring_set {
    struct ring_group groups[SAMPLE_GROUPS_MAX];
    unsigned group_count; /* 0 if the writer's own thread has all rings, in the first group */
    struct ring_generation generation;
    uint64_t size_limit;
    _Atomic int64_t start_ns; /* of the generation's first block */
    GPtrArray *rings;
    struct write_queue *queue; /* or NULL */
};

struct store_writer {
    struct retention *retention;
    struct ring_set sets[RING_COUNT];
    void (*on_object)(void *context, const char *key);
    void *object_context;
};

static void send_command(struct ring_writer *ring, struct queued_record command) {
    if (ring->stream.queue)
        *write_queue_append(&ring->stream) = command;
    else
        write_queue_execute(ring->segment, &ring->group->scratch, &command);
}

static void drain_queue(const struct ring_set *set) {
    if (set->queue)
        write_queue_finish(set->queue);
}

void ring_writer_add_loss(struct ring_writer *ring, enum lost_kind kind, uint64_t count, int64_t start_ns,
                          int64_t end_ns) {
    send_command(ring, (struct queued_record){end_ns, QUEUE_ADD_LOSS, .detail = kind,
                                              .duration_ns = end_ns - MIN(start_ns, end_ns), .value = count});
}

static void open_block(struct ring_writer *ring) {
    ring->block_limit = (uint32_t)CLAMP(ring->set->size_limit, 1, BLOCK_SIZE_MAX);
    send_command(ring, (struct queued_record){ring->block_start_ns, QUEUE_BEGIN_BLOCK});
    if (ring->checkpoint)
        ring->checkpoint(ring->checkpoint_context, ring->block_start_ns);
    ring->block_records = 0;
}

static void write_block(struct ring_writer *ring, int64_t end_ns) {
    if (!ring->block_limit && end_ns <= ring->block_start_ns)
        return;
    if (!ring->block_limit)
        open_block(ring);
    end_ns = MAX(end_ns, MAX(ring->latest_ns, ring->block_start_ns));
    send_command(ring, (struct queued_record){end_ns, QUEUE_END_BLOCK, .value = ring->block_records});
    if (!ring->set->start_ns)
        ring->set->start_ns = ring->block_start_ns;
    ring->block_limit = 0;
    ring->block_size = 0;
    ring->block_start_ns = end_ns;
}

static void begin_generation(struct ring_set *set) {
    struct ring_generation *generation = &set->generation;
    for (unsigned i = 0; i < SAMPLE_GROUPS_MAX; i++)
        entry_table_clear(&set->groups[i].entries);
    generation->number = retention_next_generation(generation->retention, generation->kind);
    generation->size = generation->dictionary_items = 0;
    generation->broken = false;
    idset_free(generation->cpus);
    generation->cpus = idset_new();
    for (unsigned i = 0; i < set->rings->len; i++) {
        const struct ring_writer *ring = set->rings->pdata[i];
        if (ring->recording)
            idset_add(generation->cpus, ring->segment->cpu);
    }
    set->size_limit = retention_generation_size(generation->retention, generation->kind);
    set->start_ns = 0;
}

static void rotate(struct ring_set *set, int64_t time_ns) {
    for (unsigned i = 0; i < set->rings->len; i++) {
        struct ring_writer *ring = set->rings->pdata[i];
        if (ring->recording || ring->block_limit)
            write_block(ring, time_ns);
        send_command(ring, (struct queued_record){.type = QUEUE_CLOSE});
    }
    drain_queue(set);
    begin_generation(set);
}

static void rotate_if_due(struct ring_set *set, int64_t time_ns) {
    struct ring_generation *generation = &set->generation;
    set->size_limit = retention_generation_size(generation->retention, generation->kind);
    size_t entries_size = 0;
    for (unsigned i = 0; i < SAMPLE_GROUPS_MAX; i++)
        entries_size += entry_table_size(&set->groups[i].entries);
    bool is_churning = generation->dictionary_items > (uint64_t)CHURNING_ITEMS_PER_RING * set->rings->len;
    if (generation->broken || generation->size >= set->size_limit ||
        generation->dictionary_items > DICTIONARY_ITEMS_MAX + DICTIONARY_ITEMS_PER_RING * set->rings->len ||
        entries_size > ENTRIES_SIZE_MAX ||
        (set->start_ns && time_ns - set->start_ns > (is_churning ? CHURNING_AGE_NS : GENERATION_AGE_NS)))
        rotate(set, time_ns);
}

static inline uint32_t handle_of(void *entries, enum entry_kind kind, const void *entry) {
    return entry_table_handle(entries, kind, entry);
}

/* These two return the bytes that the record adds to its block, without new entries. */
static size_t add_to_queue(struct ring_writer *ring, const struct record *record) {
    bool is_queueable = queued_record_from(record, handle_of, &ring->group->entries, write_queue_append(&ring->stream));
    g_assert(is_queueable);
    return QUEUED_RECORD_SIZE;
}

static size_t add_directly(struct segment_writer *segment, const struct record *record) {
    size_t before = encoder_size(&segment->encoder) + segment->dictionary.new_nodes.size;
    encoder_add(&segment->encoder, record);
    return encoder_size(&segment->encoder) + segment->dictionary.new_nodes.size - before;
}

void ring_writer_prepare_block(struct ring_writer *ring, int64_t time_ns) {
    if (ring->block_limit && time_ns > ring->block_start_ns) {
        write_block(ring, time_ns);
        if (!ring->set->group_count)
            rotate_if_due(ring->set, time_ns);
    }
    if (!ring->block_limit)
        open_block(ring);
}

uint32_t ring_writer_add_task(struct ring_writer *ring, const struct task_info *task) {
    size_t known = entry_table_size(ring->entries);
    uint32_t handle = entry_table_find(ring->entries, ENTRY_TASK, &task->entry);
    ring->block_size += (uint32_t)(entry_table_size(ring->entries) - known);
    return handle;
}

void ring_writer_add(struct ring_writer *ring, const struct record *record) {
    /* An access stays in the block of its sample. */
    if (ring->block_size >= ring->block_limit && (record->type != RECORD_ACCESS || !ring->block_limit))
        ring_writer_prepare_block(ring, record->time_ns);
    struct entry_table *entries = ring->entries;
    size_t known = entry_table_size(entries);
    if (G_UNLIKELY(record->type == RECORD_TOTALS)) /* too large for the queue, and written only when that is idle */
        drain_queue(ring->set);
    size_t size = ring->stream.queue && record->type != RECORD_TOTALS ? add_to_queue(ring, record)
                                                                      : add_directly(ring->segment, record);
    ring->block_size += (uint32_t)(size + entry_table_size(entries) - known);
    ring->latest_ns = MAX(ring->latest_ns, record->time_ns);
    ring->block_records++;
}

void store_writer_watch_objects(struct store_writer *writer, void (*on_object)(void *context, const char *key),
                                void *context) {
    writer->on_object = on_object;
    writer->object_context = context;
}

void store_writer_need_object(struct store_writer *writer, const char *key) {
    retention_refer(writer->retention, key);
    if (writer->on_object)
        writer->on_object(writer->object_context, key);
}

static void refer_to_object(void *writer, const char *key) {
    store_writer_need_object(writer, key);
}

static void join_group(struct ring_writer *ring) {
    ring->group = &ring->set->groups[sample_group_of(ring->segment->cpu, MAX(ring->set->group_count, 1))];
    ring->segment->dictionary.table = ring->entries = &ring->group->entries;
}

void store_writer_group_samples(struct store_writer *writer, unsigned groups, int64_t time_ns) {
    struct ring_set *set = &writer->sets[RING_SAMPLES];
    if (groups != set->group_count && set->rings->len)
        rotate(set, time_ns);
    set->group_count = groups;
    for (unsigned i = 0; i < set->rings->len; i++)
        join_group(set->rings->pdata[i]);
}

struct ring_writer *store_writer_ring(struct store_writer *writer, uint32_t cpu, enum ring_kind kind) {
    struct ring_set *set = &writer->sets[kind];
    for (unsigned i = 0; i < set->rings->len; i++)
        if (((struct ring_writer *)set->rings->pdata[i])->segment->cpu == cpu)
            return set->rings->pdata[i];
    struct ring_writer *ring = g_aligned_alloc(1, sizeof *ring, 64);
    *ring = (struct ring_writer){.set = set, .segment = g_new(struct segment_writer, 1)};
    *ring->segment = (struct segment_writer){.generation = &set->generation, .cpu = cpu, .fd = -1};
    join_group(ring);
    if (set->queue)
        write_queue_add_stream(set->queue, &ring->stream, ring->segment);
    g_ptr_array_add(set->rings, ring);
    return ring;
}

void ring_writer_begin(struct ring_writer *ring, int64_t time_ns) {
    ring->block_start_ns = MAX(time_ns, ring->block_start_ns);
    ring->recording = true;
    drain_queue(ring->set);
    idset_add(ring->set->generation.cpus, ring->segment->cpu);
}

void ring_writer_set_siblings(struct ring_writer *ring, const char *siblings) {
    drain_queue(ring->set);
    g_free(ring->segment->siblings);
    ring->segment->siblings = g_strdup(siblings);
}

void ring_writer_set_checkpoint(struct ring_writer *ring, checkpoint_fn *checkpoint, void *context) {
    ring->checkpoint = checkpoint;
    ring->checkpoint_context = context;
}

void ring_writer_end(struct ring_writer *ring, int64_t time_ns) {
    if (!ring || !ring->recording)
        return;
    write_block(ring, time_ns);
    drain_queue(ring->set);
    ring->recording = false;
    ring->checkpoint = NULL;
}

void store_writer_flush(struct store_writer *writer, int64_t time_ns, bool everything) {
    for (struct ring_set *set = writer->sets; set < writer->sets + RING_COUNT; set++) {
        for (unsigned i = 0; i < set->rings->len; i++) {
            struct ring_writer *ring = set->rings->pdata[i];
            if (ring->recording && (everything || ring->block_limit || time_ns - ring->block_start_ns > QUIET_BLOCK_NS))
                write_block(ring, time_ns);
        }
        if (set->queue)
            write_queue_submit(set->queue);
        if (everything)
            drain_queue(set);
        rotate_if_due(set, time_ns);
    }
}

void store_writer_wait(struct store_writer *writer) {
    drain_queue(&writer->sets[RING_SCHED]);
}

void store_writer_set_wall_offset(struct store_writer *writer, int64_t time_ns, int64_t wall_offset_ns) {
    for (struct ring_set *set = writer->sets; set < writer->sets + RING_COUNT; set++) {
        rotate(set, time_ns);
        set->generation.wall_offset_ns = wall_offset_ns;
    }
}

int store_writer_failure(const struct store_writer *writer) {
    int failures[2] = {0}; /* of the rings that have ended, and of the others */
    bool is_recording = false;
    for (const struct ring_set *set = writer->sets; set < writer->sets + RING_COUNT; set++) {
        for (unsigned i = 0; i < set->rings->len; i++) {
            const struct ring_writer *ring = set->rings->pdata[i];
            failures[ring->recording] = failures[ring->recording] ?: ring->segment->failure;
            is_recording |= ring->recording;
        }
    }
    return failures[is_recording];
}

void store_writer_describe_unwritten(const struct store_writer *writer, json_object *list) {
    for (const struct ring_set *set = writer->sets; set < writer->sets + RING_COUNT; set++) {
        for (unsigned i = 0; i < set->rings->len; i++) {
            const struct segment_writer *segment = ((const struct ring_writer *)set->rings->pdata[i])->segment;
            if (!segment->unwritten_count)
                continue;
            json_object *loss = doc_append_map(list);
            doc_set_string(loss, "ring", ring_kind_name(set->generation.kind));
            doc_set_int(loss, "cpu", segment->cpu);
            doc_set_int(loss, "count", (int64_t)segment->unwritten_count);
            doc_set_int(loss, "since_ns", segment->unwritten_since_ns + set->generation.wall_offset_ns);
        }
    }
}

static void ring_free(void *pointer) {
    struct ring_writer *ring = pointer;
    segment_writer_close(ring->segment, &ring->group->scratch);
    segment_writer_clear(ring->segment);
    g_free(ring->segment);
    g_aligned_free(ring);
}

struct store_writer *store_writer_new(const struct store *store, struct retention *retention, struct boot_id boot,
                                      int64_t wall_offset_ns) {
    struct store_writer *writer = g_new0(struct store_writer, 1);
    writer->retention = retention;
    for (enum ring_kind kind = 0; kind < RING_COUNT; kind++) {
        struct ring_set *set = &writer->sets[kind];
        set->generation = (struct ring_generation){store, retention, kind, boot, wall_offset_ns};
        for (unsigned i = 0; i < SAMPLE_GROUPS_MAX; i++)
            set->groups[i].entries = (struct entry_table){.on_object = refer_to_object, .context = writer};
        set->rings = g_ptr_array_new_with_free_func(ring_free);
        set->queue = kind == RING_SCHED ? write_queue_new(&set->groups[0].entries) : NULL;
        begin_generation(set);
    }
    return writer;
}

void store_writer_free(struct store_writer *writer) {
    if (!writer)
        return;
    for (struct ring_set *set = writer->sets; set < writer->sets + RING_COUNT; set++) {
        drain_queue(set);
        write_queue_free(set->queue);
        g_ptr_array_unref(set->rings);
        for (unsigned i = 0; i < SAMPLE_GROUPS_MAX; i++) {
            entry_table_clear(&set->groups[i].entries);
            compress_scratch_clear(&set->groups[i].scratch);
        }
        idset_free(set->generation.cpus);
    }
    g_free(writer);
}
