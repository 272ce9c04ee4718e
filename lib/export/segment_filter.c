#include "export/segment_filter.h"

#include "base/fd.h"
#include "base/lower_bound.h"
#include "format/decoder.h"
#include "format/encoder.h"

/* A reading of the counters comes at the end of its interval, which may be so long after the selection. */
#define READING_LAG_NS (2 * NS_PER_S)

struct excerpt {
    struct scope *scope;
    const struct piece *piece;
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

static void index_block(struct excerpt *excerpt, struct block_info block) {
    segment_index_add(&excerpt->index, &block, excerpt->last.end_ns);
    excerpt->span = excerpt->last.type ? excerpt->span : block;
    excerpt->span.start_ns = MIN(excerpt->span.start_ns, block.start_ns);
    excerpt->span.end_ns = MAX(excerpt->span.end_ns, block.end_ns);
    excerpt->last = block;
}

static void add_block(struct excerpt *excerpt, struct block_info block, enum block_type type, struct span payload) {
    block.type = type;
    block_encode(&block, payload, excerpt->zstd, excerpt->out);
    index_block(excerpt, block);
}

/* So that the saved file has the gaps and doubts that the store has. */
static void add_damage(struct excerpt *excerpt, struct block_info block, enum block_type type) {
    block.type = type;
    block.end_ns = MIN(block.end_ns, excerpt->to_ns);
    block_encode_damaged(&block, excerpt->out);
    index_block(excerpt, block);
    excerpt->is_damaged = true;
}

/* The stack of a wait is taken at its start, which may lie before the range that the wait reaches into. */
static bool is_selected(const struct excerpt *excerpt, const struct record *sample) {
    const struct scope *scope = excerpt->scope;
    const struct range *ranges = (const void *)scope->ranges->data;
    int64_t time_ns = sample->time_ns, on_axis_ns = time_ns + excerpt->piece->shift_ns;
    unsigned found = COUNT_LEADING(at, scope->ranges->len, ranges[at].to_ns < time_ns);
    bool is_in_time = sample->sample.flags & SAMPLE_BLOCKING
                          ? time_ns >= excerpt->from_ns
                          : found < scope->ranges->len && ranges[found].from_ns <= time_ns &&
                                on_axis_ns >= scope->start_ns && on_axis_ns <= scope->end_ns;
    return is_in_time && sample->task && roster_admits(scope->roster, sample->task);
}

static void unfold_stack(struct excerpt *excerpt, struct record *sample) {
    g_array_set_size(excerpt->frames, 0);
    for (const struct stack_node *node = dictionary_node(&excerpt->dictionary, sample->sample.stack); node;
         node = dictionary_node(&excerpt->dictionary, node->parent))
        g_array_append_vals(excerpt->frames, &node->frame, 1);
    sample->sample.frames = (const void *)excerpt->frames->data;
    sample->sample.frame_count = excerpt->frames->len;
}

/* The scheduler's records stay whole from the block's start: they say how things stood, and who else had the core. */
static void add_records(struct excerpt *excerpt, struct block_info block, struct span payload) {
    decoder_begin(&excerpt->decoder, &excerpt->dictionary, block.start_ns, payload);
    encoder_begin(&excerpt->encoder, &excerpt->new_dictionary, block.start_ns);
    struct record record;
    bool keeps_sample = false;
    int r;
    while ((r = decoder_next(&excerpt->decoder, &record)) > 0 && record.time_ns <= excerpt->to_ns) {
        excerpt->lacks_names |= record.task && record.task->entry.missing;
        keeps_sample = record.type == RECORD_SAMPLE ? is_selected(excerpt, &record) : keeps_sample;
        if (record.type == RECORD_SAMPLE && keeps_sample)
            unfold_stack(excerpt, &record);
        if (keeps_sample || (record.type != RECORD_SAMPLE && record.type != RECORD_ACCESS))
            encoder_add(&excerpt->encoder, &record);
    }
    block.end_ns = MIN(r < 0 ? excerpt->encoder.codec.time_ns : block.end_ns, excerpt->to_ns);
    if (excerpt->lacks_names && !excerpt->has_told_of_names)
        add_damage(excerpt, block, BLOCK_DICTIONARY);
    excerpt->has_told_of_names = excerpt->lacks_names;
    struct span news = dictionary_take_new(&excerpt->new_dictionary);
    if (span_left(&news))
        add_block(excerpt, block, BLOCK_DICTIONARY, news);
    auto_bytes struct bytes encoded = {0};
    encoder_finish(&excerpt->encoder, &encoded);
    add_block(excerpt, block, BLOCK_RECORDS, span_of(encoded.data, encoded.size));
}

static void copy_blocks(struct excerpt *excerpt, int fd) {
    const struct segment *segment = excerpt->piece->segment;
    auto_bytes struct bytes header = {0};
    auto_bytes struct bytes payload = {0};
    for (unsigned i = 0; i < segment->blocks->len; i++) {
        const struct block_place *place = &g_array_index(segment->blocks, struct block_place, i);
        bool has_records = place->type == BLOCK_RECORDS || place->type == BLOCK_LOSS;
        excerpt->lacks_names |= segment_may_lack_dictionary(segment, i);
        if (place->start_ns > excerpt->to_ns || (has_records && place->end_ns < excerpt->from_ns))
            continue;
        struct block_info block = {.start_ns = place->start_ns,
                                   .end_ns = place->end_ns,
                                   .wall_offset_ns = segment->wall_offset_ns,
                                   .boot = segment->boot};
        payload.size = 0;
        bool is_sound =
            block_read(fd, place->offset, NULL, place->type == BLOCK_DOCUMENT ? &header : &payload, NULL) == 0;
        struct span contents = span_of(payload.data, payload.size);
        if (has_records && !excerpt->last.type && header.size)
            add_block(excerpt, block, BLOCK_DOCUMENT, span_of(header.data, header.size));
        if (place->type == BLOCK_DICTIONARY)
            excerpt->lacks_names |= !is_sound || dictionary_load(&excerpt->dictionary, contents) < 0;
        else if (has_records && !is_sound)
            add_damage(excerpt, block, place->type);
        else if (place->type == BLOCK_RECORDS)
            add_records(excerpt, block, contents);
        else if (place->type == BLOCK_LOSS)
            add_block(excerpt, block, BLOCK_LOSS, contents);
    }
}

void excerpt_segment(struct scope *scope, const struct piece *piece, GHashTable *objects, struct bytes *out) {
    auto_fd int fd = segment_open(scope->store, piece->segment);
    if (fd < 0) {
        answer_note(scope->answer, "a segment of CPU %u could not be opened, and its time is a gap in the saved file",
                    piece->segment->cpu);
        return;
    }
    g_autoptr(ZSTD_CCtx) zstd = ZSTD_createCCtx();
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct frame));
    struct excerpt excerpt = {scope,
                              piece,
                              piece->from_ns - piece->shift_ns,
                              piece->to_ns - piece->shift_ns +
                                  (piece->segment->ring == RING_SUMMARY ? READING_LAG_NS : 0),
                              .new_dictionary = {.on_object = add_object, .context = objects},
                              .frames = frames,
                              .zstd = zstd,
                              .out = out};
    copy_blocks(&excerpt, fd);
    if (excerpt.is_damaged || piece->segment->damaged)
        answer_note(scope->answer, "data of CPU %u is damaged, and the saved file lacks it too; see 'ringside check'",
                    piece->segment->cpu);
    if (excerpt.last.type)
        segment_index_finish(&excerpt.index, excerpt.span, zstd, out);
    dictionary_clear(&excerpt.dictionary);
    dictionary_writer_reset(&excerpt.new_dictionary);
    decoder_clear(&excerpt.decoder);
    encoder_clear(&excerpt.encoder);
    bytes_clear(&excerpt.index);
}
