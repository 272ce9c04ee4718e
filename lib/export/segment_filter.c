#include "export/segment_filter.h"

#include "base/fd.h"
#include "base/lower_bound.h"
#include "format/decoder.h"
#include "format/encoder.h"

/* A reading of the counters comes at the end of its interval, which may be so long after the selection. */
#define READING_LAG_NS (2 * NS_PER_S)

struct segment_filter {
    struct query_plan *plan;
    const struct segment_range *segment_range;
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
    bool lacks_names, has_told_of_names, is_damaged;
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

/* So that the saved file has the gaps and doubts that the store has. */
static void add_damage(struct segment_filter *filter, struct block_info block, enum block_type type) {
    block.type = type;
    block.end_ns = MIN(block.end_ns, filter->to_ns);
    block_encode_damaged(&block, filter->out);
    index_block(filter, block);
    filter->is_damaged = true;
}

/* The stack of a wait is taken at its start, which may lie before the range that the wait reaches into. */
static bool is_selected(const struct segment_filter *filter, const struct record *sample) {
    const struct query_plan *plan = filter->plan;
    const struct range *ranges = (const void *)plan->ranges->data;
    int64_t time_ns = sample->time_ns, on_axis_ns = time_ns + filter->segment_range->shift_ns;
    unsigned found = COUNT_LEADING(at, plan->ranges->len, ranges[at].to_ns < time_ns);
    bool is_in_time = sample->sample.flags & SAMPLE_BLOCKING
                          ? time_ns >= filter->from_ns
                          : found < plan->ranges->len && ranges[found].from_ns <= time_ns &&
                                on_axis_ns >= plan->start_ns && on_axis_ns <= plan->end_ns;
    return is_in_time && sample->task && task_registry_admits(plan->registry, sample->task);
}

static void unfold_stack(struct segment_filter *filter, struct record *sample) {
    g_array_set_size(filter->frames, 0);
    for (const struct stack_node *node = dictionary_node(&filter->dictionary, sample->sample.stack); node;
         node = dictionary_node(&filter->dictionary, node->parent))
        g_array_append_vals(filter->frames, &node->frame, 1);
    sample->sample.frames = (const void *)filter->frames->data;
    sample->sample.frame_count = filter->frames->len;
}

/* The scheduler's records stay whole from the block's start: they say how things stood, and who else had the core. */
static void add_records(struct segment_filter *filter, struct block_info block, struct span payload) {
    decoder_begin(&filter->decoder, &filter->dictionary, block.start_ns, payload);
    encoder_begin(&filter->encoder, &filter->new_dictionary, block.start_ns);
    struct record record;
    bool keeps_sample = false;
    int r;
    while ((r = decoder_next(&filter->decoder, &record)) > 0 && record.time_ns <= filter->to_ns) {
        filter->lacks_names |= record.task && record.task->entry.missing;
        keeps_sample = record.type == RECORD_SAMPLE ? is_selected(filter, &record) : keeps_sample;
        if (record.type == RECORD_SAMPLE && keeps_sample)
            unfold_stack(filter, &record);
        if (keeps_sample || (record.type != RECORD_SAMPLE && record.type != RECORD_ACCESS))
            encoder_add(&filter->encoder, &record);
    }
    block.end_ns = MIN(r < 0 ? filter->encoder.delta.time_ns : block.end_ns, filter->to_ns);
    if (filter->lacks_names && !filter->has_told_of_names)
        add_damage(filter, block, BLOCK_DICTIONARY);
    filter->has_told_of_names = filter->lacks_names;
    auto_bytes struct bytes encoded = {0};
    struct span news = dictionary_take_new(&filter->new_dictionary, &encoded);
    if (span_left(&news))
        add_block(filter, block, BLOCK_DICTIONARY, news);
    encoded.size = 0;
    encoder_finish(&filter->encoder, &encoded);
    add_block(filter, block, BLOCK_RECORDS, span_of(encoded.data, encoded.size));
}

static void copy_blocks(struct segment_filter *filter, int fd) {
    const struct segment *segment = filter->segment_range->segment;
    auto_bytes struct bytes header = {0};
    auto_bytes struct bytes payload = {0};
    for (unsigned i = 0; i < segment->blocks->len; i++) {
        const struct block_place *place = &g_array_index(segment->blocks, struct block_place, i);
        bool has_records = place->type == BLOCK_RECORDS || place->type == BLOCK_LOSS;
        filter->lacks_names |= segment_may_lack_dictionary(segment, i);
        if (place->start_ns > filter->to_ns || (has_records && place->end_ns < filter->from_ns))
            continue;
        struct block_info block = {.start_ns = place->start_ns,
                                   .end_ns = place->end_ns,
                                   .wall_offset_ns = segment->wall_offset_ns,
                                   .boot = segment->boot};
        payload.size = 0;
        bool is_sound =
            block_read(fd, place->offset, NULL, place->type == BLOCK_DOCUMENT ? &header : &payload, NULL) == 0;
        struct span contents = span_of(payload.data, payload.size);
        if (has_records && !filter->last.type && header.size)
            add_block(filter, block, BLOCK_DOCUMENT, span_of(header.data, header.size));
        if (place->type == BLOCK_DICTIONARY)
            filter->lacks_names |= !is_sound || dictionary_load(&filter->dictionary, contents) < 0;
        else if (has_records && !is_sound)
            add_damage(filter, block, place->type);
        else if (place->type == BLOCK_RECORDS)
            add_records(filter, block, contents);
        else if (place->type == BLOCK_LOSS)
            add_block(filter, block, BLOCK_LOSS, contents);
    }
}

void segment_filter_segment(struct query_plan *plan, const struct segment_range *segment_range, GHashTable *objects,
                            struct bytes *out) {
    auto_fd int fd = segment_open(plan->store, segment_range->segment);
    if (fd < 0) {
        answer_note(plan->answer, "a segment of CPU %u could not be opened, and its time is a gap in the saved file",
                    segment_range->segment->cpu);
        return;
    }
    g_autoptr(ZSTD_CCtx) zstd = ZSTD_createCCtx();
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
    struct entry_table entries = {.on_object = add_object, .context = objects};
    struct segment_filter filter = {plan,
                                    segment_range,
                                    segment_range->from_ns - segment_range->shift_ns,
                                    segment_range->to_ns - segment_range->shift_ns +
                                        (segment_range->segment->ring == RING_SUMMARY ? READING_LAG_NS : 0),
                                    .new_dictionary = {&entries},
                                    .frames = frames,
                                    .zstd = zstd,
                                    .out = out};
    copy_blocks(&filter, fd);
    if (filter.is_damaged || segment_range->segment->damaged)
        answer_note(plan->answer, "data of CPU %u is damaged, and the saved file lacks it too; see 'ringside check'",
                    segment_range->segment->cpu);
    if (filter.last.type)
        segment_index_finish(&filter.index, filter.span, zstd, out);
    dictionary_clear(&filter.dictionary);
    dictionary_writer_reset(&filter.new_dictionary);
    entry_table_clear(&entries);
    decoder_clear(&filter.decoder);
    encoder_clear(&filter.encoder);
    bytes_clear(&filter.index);
}
