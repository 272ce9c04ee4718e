#include "writer/segment_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "store/segment.h"

/* One for each tick of two seconds, at the highest tick rate. */
enum {
    THROTTLES_MAX = 2000
};

static ZSTD_CCtx *zstd_of(struct compress_scratch *scratch) {
    return scratch->zstd = scratch->zstd ?: ZSTD_createCCtx();
}

void compress_scratch_clear(struct compress_scratch *scratch) {
    g_clear_pointer(&scratch->zstd, ZSTD_freeCCtx);
    bytes_clear(&scratch->payload);
    bytes_clear(&scratch->out);
}

static struct block_info block_for(const struct segment_writer *writer, int64_t start_ns, int64_t end_ns) {
    return (struct block_info){.start_ns = start_ns,
                               .end_ns = end_ns,
                               .wall_offset_ns = writer->generation->wall_offset_ns,
                               .boot = writer->generation->boot};
}

static void stage_block(struct segment_writer *writer, struct compress_scratch *scratch, enum block_type type,
                        struct span payload, int64_t start_ns, int64_t end_ns) {
    struct block_info block = block_for(writer, start_ns, end_ns);
    block.type = type;
    block_encode(&block, payload, zstd_of(scratch), &scratch->out);
    segment_index_add(&writer->index, &block, writer->last_block_end_ns);
    writer->last_block_end_ns = end_ns;
    writer->start_ns = MIN(writer->start_ns, start_ns);
    writer->end_ns = MAX(writer->end_ns, end_ns);
}

static void stage_records(struct segment_writer *writer, struct compress_scratch *scratch, enum block_type type,
                          int64_t start_ns, int64_t end_ns) {
    struct bytes *payload = &scratch->payload;
    payload->size = 0;
    encoder_finish(&writer->encoder, payload);
    stage_block(writer, scratch, type, span_of(payload->data, payload->size), start_ns, end_ns);
}

static void stage_loss(struct segment_writer *writer, struct compress_scratch *scratch, uint32_t kind,
                       const struct loss *loss) {
    encoder_begin(&writer->encoder, &writer->dictionary, loss->start_ns);
    encoder_add(&writer->encoder, &(struct record){.type = RECORD_LOST,
                                                   .time_ns = loss->end_ns,
                                                   .duration_ns = loss->end_ns - loss->start_ns,
                                                   .lost = {kind, loss->count}});
    stage_records(writer, scratch, BLOCK_LOSS, loss->start_ns, loss->end_ns);
}

static void stage_losses(struct segment_writer *writer, struct compress_scratch *scratch) {
    for (unsigned i = 0; writer->throttles && i < writer->throttles->len; i++)
        stage_loss(writer, scratch, LOST_THROTTLED, &g_array_index(writer->throttles, struct loss, i));
    for (uint32_t kind = 0; kind < LOST_KIND_COUNT; kind++)
        if (writer->losses[kind].end_ns)
            stage_loss(writer, scratch, kind, &writer->losses[kind]);
}

void segment_writer_add_loss(struct segment_writer *writer, enum lost_kind kind, struct loss loss) {
    if (kind == LOST_THROTTLED && (!writer->throttles || writer->throttles->len < THROTTLES_MAX)) {
        writer->throttles = g_array_append_val(writer->throttles ?: g_array_new(FALSE, FALSE, sizeof loss), loss);
        return;
    }
    struct loss *sum = &writer->losses[kind];
    *sum = (struct loss){sum->end_ns ? MIN(sum->start_ns, loss.start_ns) : loss.start_ns, MAX(sum->end_ns, loss.end_ns),
                         sum->count + loss.count};
}

static void stage_segment_header(struct segment_writer *writer, struct compress_scratch *scratch) {
    g_autoptr(json_object) header = json_object_new_object();
    doc_set_int(header, "version", STORE_VERSION);
    doc_set_string(header, "ring", ring_kind_name(writer->generation->kind));
    doc_set_int(header, "cpu", writer->cpu);
    doc_set_string(header, "host", g_get_host_name());
    doc_set_string(header, "siblings", writer->siblings);
    g_autofree char *cpus = idset_format(writer->generation->cpus);
    doc_set_string(header, "cpus", cpus);
    auto_bytes struct bytes cbor = {0};
    doc_encode(header, &cbor);
    writer->start_ns = writer->end_ns = writer->block_start_ns;
    writer->last_block_end_ns = 0;
    stage_block(writer, scratch, BLOCK_DOCUMENT, span_of(cbor.data, cbor.size), writer->start_ns, writer->start_ns);
}

static int create_segment(struct segment_writer *writer, const char *name) {
    int r = retention_add_shard(writer->generation->retention, writer->cpu);
    if (r < 0)
        return r;
    writer->fd = store_create_file(writer->generation->store, name);
    return writer->fd == -EEXIST && writer->failure ? writer->failure : MIN(writer->fd, 0);
}

static int write_staged(struct segment_writer *writer, struct compress_scratch *scratch) {
    struct ring_generation *generation = writer->generation;
    size_t size = scratch->out.size;
    scratch->out.size = 0;
    g_autofree char *name = store_segment_name(writer->cpu, generation->kind, generation->number);
    int r = retention_charge_segment(generation->retention, generation->kind, writer->size, writer->size + size);
    if (r == 0 && writer->fd < 0)
        r = create_segment(writer, name);
    if (r == 0)
        r = fd_write_all(writer->fd, scratch->out.data, size);
    if (r < 0)
        return r;
    syncer_add(generation->store->syncer, name);
    writer->size += size;
    generation->size += size;
    return 0;
}

static void reset_segment(struct segment_writer *writer) {
    fd_close(&writer->fd);
    dictionary_writer_reset(&writer->dictionary);
    bytes_clear(&writer->index);
    writer->size = writer->dictionary_items = 0;
}

void segment_writer_close(struct segment_writer *writer, struct compress_scratch *scratch) {
    if (writer->fd >= 0) {
        segment_index_finish(&writer->index, block_for(writer, writer->start_ns, writer->end_ns), zstd_of(scratch),
                             &scratch->out);
        write_staged(writer, scratch); /* a segment without its index is only slower to read */
    }
    reset_segment(writer);
}

static void abandon_segment(struct segment_writer *writer) {
    if (writer->fd >= 0 && writer->size == 0) {
        g_autofree char *name = store_segment_name(writer->cpu, writer->generation->kind, writer->generation->number);
        unlinkat(writer->generation->store->fd, name, 0);
    }
    reset_segment(writer);
    writer->generation->broken = true;
}

void segment_writer_begin_block(struct segment_writer *writer, int64_t start_ns) {
    encoder_begin(&writer->encoder, &writer->dictionary, writer->block_start_ns = start_ns);
}

/* In passes, so that the cache misses of many records overlap. */
void segment_writer_add_queued(struct segment_writer *writer, struct queued_record *records, unsigned count) {
    struct dictionary_writer *dictionary = &writer->dictionary;
    for (unsigned i = 0; dictionary->slots && i < count; i++) {
        __builtin_prefetch(dictionary_home_slot(dictionary, records[i].entry));
        __builtin_prefetch(dictionary_home_slot(dictionary, records[i].offcpu.waker.task));
    }
    for (struct queued_record *record = records; record < records + count; record++) {
        record->entry = dictionary_id_of_handle(dictionary, record->type == RECORD_INTERRUPT ? ENTRY_EVENT : ENTRY_TASK,
                                                record->entry);
        record->offcpu.waker.task = dictionary_id_of_handle(dictionary, ENTRY_TASK, record->offcpu.waker.task);
        __builtin_prefetch(delta_state_recall(&writer->encoder.delta, record->entry), 1);
    }
    encoder_add_queued(&writer->encoder, records, count);
}

static void stage_dictionary(struct segment_writer *writer, struct compress_scratch *scratch, int64_t end_ns) {
    struct span new_entries = dictionary_take_new(&writer->dictionary, &scratch->payload);
    if (span_left(&new_entries))
        stage_block(writer, scratch, BLOCK_DICTIONARY, new_entries, writer->block_start_ns, end_ns);

    uint64_t items = writer->dictionary.entry_count + writer->dictionary.node_count;
    writer->generation->dictionary_items += items - writer->dictionary_items;
    writer->dictionary_items = items;
}

static bool is_deleted(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_nlink == 0;
}

void segment_writer_end_block(struct segment_writer *writer, struct compress_scratch *scratch, int64_t end_ns,
                              uint64_t record_count) {
    if (writer->size == 0)
        stage_segment_header(writer, scratch);
    stage_dictionary(writer, scratch, end_ns);
    stage_records(writer, scratch, BLOCK_RECORDS, writer->block_start_ns, end_ns);
    stage_losses(writer, scratch);
    int r = write_staged(writer, scratch);
    writer->failure = r = r == 0 && is_deleted(writer->fd) ? -ENOENT : r;
    if (r == 0) {
        memset(writer->losses, 0, sizeof writer->losses);
        g_clear_pointer(&writer->throttles, g_array_unref);
    } else {
        abandon_segment(writer);
        segment_writer_add_loss(writer, LOST_ON_DISK, (struct loss){writer->block_start_ns, end_ns, record_count});
    }
    writer->unwritten_count = writer->losses[LOST_ON_DISK].count;
    writer->unwritten_since_ns = writer->losses[LOST_ON_DISK].start_ns;
}

void segment_writer_clear(struct segment_writer *writer) {
    encoder_clear(&writer->encoder);
    g_clear_pointer(&writer->throttles, g_array_unref);
    g_free(writer->siblings);
}
