#include "export/segment_filter.h"

#include "base/fd.h"
#include "base/lower_bound.h"
#include "format/decoder.h"
#include "format/encoder.h"

/* A counter reading is stamped at the end of its interval, which may be this long after the selection. */
#define READING_LAG_NS (2 * NS_PER_S)

struct segment_filter {
    struct query_plan *plan;
    const struct segment_range *range;
    int64_t from_ns, to_ns; /* on the segment's clock */
    struct dictionary dictionary;
    struct dictionary_writer new_dictionary;
    struct encoder encoder;
    struct decoder decoder;
    GArray *frames;
    ZSTD_CCtx *zstd;
    struct bytes *out;
    struct bytes index;
    struct block_info last, span;
    bool lacks_entries, wrote_damaged_dictionary, is_damaged;
};

static void add_object(void *objects, const char *key) {
    g_hash_table_add(objects, g_strdup(key));
}

static void index_block(struct segment_filter *filter, struct block_info block) {
    segment_index_add(&filter->index, &block, filter->last.end_ns);
    filter->span = filter->last.type ? filter->span : block;
    filter->span.start_ns = MIN(filter->span.start_ns, block.start_ns);
    filter->span.end_ns = MAX(filter->span.end_ns, block.end_ns);
    filter->last = block;
}

static void add_block(struct segment_filter *filter, struct block_info block, enum block_type type,
                      struct span payload) {
    block.type = type;
    block_encode(&block, payload, filter->zstd, filter->out);
    index_block(filter, block);
}

/* Writes a damaged block, so that the saved file has the same gaps and warnings as the store. */
static void add_damage(struct segment_filter *filter, struct block_info block, enum block_type type) {
    block.type = type;
    block.end_ns = MIN(block.end_ns, filter->to_ns);
    block_encode_damaged(&block, filter->out);
    index_block(filter, block);
    filter->is_damaged = true;
}

/* An off-CPU stack is sampled at the start of its wait, which may be before the range that the wait overlaps. */
static bool is_selected(const struct segment_filter *filter, const struct record *sample) {
    const struct query_plan *plan = filter->plan;
    const struct range *ranges = (const void *)plan->ranges->data;
    int64_t time_ns = sample->time_ns, on_axis_ns = time_ns + filter->range->shift_ns;
    unsigned found = COUNT_LEADING(at, plan->ranges->len, ranges[at].to_ns < time_ns);
    bool is_in_time = sample->sample.flags & SAMPLE_BLOCKING
                          ? time_ns >= filter->from_ns
                          : found < plan->ranges->len && ranges[found].from_ns <= time_ns &&
                                on_axis_ns >= plan->start_ns && on_axis_ns <= plan->end_ns;
    return is_in_time && sample->task && task_registry_admits(plan->registry, sample->task);
}

static void expand_stack(struct segment_filter *filter, struct record *sample) {
    g_array_set_size(filter->frames, 0);
    for (const struct stack_node *node = dictionary_node(&filter->dictionary, sample->sample.stack); node;
         node = dictionary_node(&filter->dictionary, node->parent))
        g_array_append_vals(filter->frames, &node->frame, 1);
    sample->sample.frames = (const void *)filter->frames->data;
    sample->sample.frame_count = filter->frames->len;
}

/* All scheduler records from the block's start are kept: they give the initial state, and the other tasks on the CPU.
 */
static void add_records(struct segment_filter *filter, struct block_info block, struct span payload) {
    decoder_begin(&filter->decoder, &filter->dictionary, block.start_ns, payload);
    encoder_begin(&filter->encoder, &filter->new_dictionary, block.start_ns);
    struct record record;
    bool keeps_sample = false;
    int r;
    while ((r = decoder_next(&filter->decoder, &record)) > 0 && record.time_ns <= filter->to_ns) {
        filter->lacks_entries |= record.task && record.task->entry.missing;
        keeps_sample = record.type == RECORD_SAMPLE ? is_selected(filter, &record) : keeps_sample;
        if (record.type == RECORD_SAMPLE && keeps_sample)
            expand_stack(filter, &record);
        if (keeps_sample || (record.type != RECORD_SAMPLE && record.type != RECORD_ACCESS))
            encoder_add(&filter->encoder, &record);
    }
    block.end_ns = MIN(r < 0 ? filter->encoder.delta.time_ns : block.end_ns, filter->to_ns);
    if (filter->lacks_entries && !filter->wrote_damaged_dictionary)
        add_damage(filter, block, BLOCK_DICTIONARY);
    filter->wrote_damaged_dictionary = filter->lacks_entries;
    auto_bytes struct bytes encoded = {0};
    struct span new_entries = dictionary_take_new(&filter->new_dictionary, &encoded);
    if (span_left(&new_entries))
        add_block(filter, block, BLOCK_DICTIONARY, new_entries);
    encoded.size = 0;
    encoder_finish(&filter->encoder, &encoded);
    add_block(filter, block, BLOCK_RECORDS, span_of(encoded.data, encoded.size));
}

static void copy_blocks(struct segment_filter *filter, int fd) {
    const struct segment *segment = filter->range->segment;
    auto_bytes struct bytes header = {0};
    auto_bytes struct bytes payload = {0};
    for (unsigned i = 0; i < segment->blocks->len; i++) {
        const struct block_place *place = &g_array_index(segment->blocks, struct block_place, i);
        bool has_records = place->type == BLOCK_RECORDS || place->type == BLOCK_LOSS;
        filter->lacks_entries |= segment_may_lack_dictionary(segment, i);
        if (place->start_ns > filter->to_ns || (has_records && place->end_ns < filter->from_ns))
            continue;
        struct block_info block = {.start_ns = place->start_ns,
                                   .end_ns = place->end_ns,
                                   .wall_offset_ns = segment->wall_offset_ns,
                                   .boot = segment->boot};
        payload.size = 0;
        bool is_intact =
            block_read(fd, place->offset, NULL, place->type == BLOCK_DOCUMENT ? &header : &payload, NULL) == 0;
        struct span contents = span_of(payload.data, payload.size);
        if (has_records && !filter->last.type && header.size)
            add_block(filter, block, BLOCK_DOCUMENT, span_of(header.data, header.size));
        if (place->type == BLOCK_DICTIONARY)
            filter->lacks_entries |= !is_intact || dictionary_load(&filter->dictionary, contents) < 0;
        else if (has_records && !is_intact)
            add_damage(filter, block, place->type);
        else if (place->type == BLOCK_RECORDS)
            add_records(filter, block, contents);
        else if (place->type == BLOCK_LOSS)
            add_block(filter, block, BLOCK_LOSS, contents);
    }
}

void segment_filter_write(struct query_plan *plan, const struct segment_range *range, GHashTable *objects,
                          struct bytes *out) {
    auto_fd int fd = segment_open(plan->store, range->segment);
    if (fd < 0) {
        answer_note(plan->answer, "a segment of CPU %u could not be opened, and its time is a gap in the saved file",
                    range->segment->cpu);
        return;
    }
    g_autoptr(ZSTD_CCtx) zstd = ZSTD_createCCtx();
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
    struct entry_table entries = {.on_object = add_object, .context = objects};
    struct segment_filter filter = {plan,
                                    range,
                                    range->from_ns - range->shift_ns,
                                    range->to_ns - range->shift_ns +
                                        (range->segment->ring == RING_SUMMARY ? READING_LAG_NS : 0),
                                    .new_dictionary = {&entries},
                                    .frames = frames,
                                    .zstd = zstd,
                                    .out = out};
    copy_blocks(&filter, fd);
    if (filter.is_damaged || range->segment->damaged)
        answer_note(plan->answer, "data of CPU %u is damaged, and the saved file lacks it too; see 'ringside check'",
                    range->segment->cpu);
    if (filter.last.type)
        segment_index_finish(&filter.index, filter.span, zstd, out);
    dictionary_clear(&filter.dictionary);
    dictionary_writer_reset(&filter.new_dictionary);
    entry_table_clear(&entries);
    decoder_clear(&filter.decoder);
    encoder_clear(&filter.encoder);
    bytes_clear(&filter.index);
}
