/* Segments as the writer makes them and as a reader finds them, whole, torn or damaged. */
#include <unistd.h>

#include "base/fd.h"
#include "fixture.h"
#include "format/dictionary_entry.h"

#define PATH "store/cpu0003/sched-0000000002.seg"

enum {
    CPU = 3,
    BLOCKS = 5,
    PER_BLOCK = 100,
    ALL = BLOCKS * PER_BLOCK,
    DICTIONARY_AT = 1, /* after the segment's header, and before the records */
    RECORDS_AT = 2
};

TestSuite(segment, .init = scratch_enter, .fini = scratch_leave);

/* A block a second. Leaves the segment open. */
static struct recorder record_from(int64_t start_ns) {
    struct task_info task = {.tid = 7, .comm = "worker"};
    entry_hash(ENTRY_TASK, &task.entry);
    struct recorder recorder = recorder_open(64 * MIB);
    struct ring_writer *ring = recorder_begin(&recorder, CPU, RING_SCHED, start_ns);
    for (int block = 0; block < BLOCKS; block++) {
        for (int i = 0; i < PER_BLOCK; i++)
            ring_writer_add(ring, &(struct record){RECORD_WAKEUP, start_ns + block * NS_PER_S + i, .task = &task});
        store_writer_flush(recorder.writer, start_ns + (block + 1) * NS_PER_S, true);
    }
    return recorder;
}

static GArray *list_blocks(const struct store *store) {
    g_autoptr(GPtrArray) segments = segment_list(store, CPU, RING_SCHED);
    cr_assert_eq(segments->len, 1);
    struct segment *segment = segments->pdata[0];
    auto_fd int fd = segment_open(store, segment);
    cr_assert(fd >= 0 && segment->wall_offset_ns == WALL_OFFSET_NS && segment->boot.bytes[2] == 3);
    return g_array_ref(segment->blocks);
}

/* Records a segment and returns where one of its blocks lies. Without its index, it is as a crash leaves it. */
static struct block_place record_and_locate(unsigned block, bool indexed) {
    struct recorder recorder = record_from(START_NS);
    g_autoptr(GArray) blocks = list_blocks(recorder.store);
    uint64_t length = file_length(PATH);
    recorder_close(&recorder);
    cr_assert(indexed || truncate(PATH, (off_t)length) == 0);
    return g_array_index(blocks, struct block_place, block);
}

Test(segment, is_readable_while_written_and_indexed_once_closed) {
    struct recorder recorder = record_from(START_NS);
    struct readback open = read_back(CPU, RING_SCHED);
    cr_assert(open.records[RECORD_WAKEUP] == ALL && open.indexed == 0 && open.unnamed == 0);
    cr_assert(open.start_ns == START_NS && open.end_ns == START_NS + BLOCKS * NS_PER_S);
    g_autoptr(GArray) walked = list_blocks(recorder.store);

    g_clear_pointer(&recorder.writer, store_writer_free);
    struct readback closed = read_back(CPU, RING_SCHED);
    cr_assert(closed.indexed == 1 && closed.start_ns == open.start_ns && closed.end_ns == open.end_ns);
    g_autoptr(GArray) indexed = list_blocks(recorder.store);
    cr_assert(walked->len == RECORDS_AT + BLOCKS && indexed->len == walked->len);
    cr_assert(memcmp(walked->data, indexed->data, walked->len * sizeof(struct block_place)) == 0);
    recorder_close(&recorder);
}

Test(segment, a_torn_tail_costs_the_last_block_and_a_restart_carries_on) {
    struct block_place last = record_and_locate(RECORDS_AT + BLOCKS - 1, false);
    for (uint32_t kept = last.size; kept-- > 1;) {
        cr_assert_eq(truncate(PATH, (off_t)(last.offset + kept)), 0);
        struct readback found = read_back(CPU, RING_SCHED);
        cr_assert(found.records[RECORD_WAKEUP] == ALL - PER_BLOCK && found.end_ns == last.start_ns);
        cr_assert(found.damaged == 0 && found.bad_blocks == 0);
    }
    struct recorder recorder = record_from(2 * START_NS);
    recorder_close(&recorder);
    struct readback found = read_back(CPU, RING_SCHED);
    cr_assert(found.segments == 2 && found.records[RECORD_WAKEUP] == 2 * ALL - PER_BLOCK && found.unnamed == 0);
}

Test(segment, a_damaged_header_is_stepped_over) {
    file_flip_byte(PATH, record_and_locate(RECORDS_AT + 1, false).offset + 8);
    struct readback found = read_back(CPU, RING_SCHED);
    cr_assert(found.damaged == 1 && found.records[RECORD_WAKEUP] == ALL - PER_BLOCK);
}

Test(segment, a_damaged_payload_costs_its_block) {
    file_flip_byte(PATH, record_and_locate(RECORDS_AT + 1, true).offset + BLOCK_HEADER_SIZE);
    struct readback found = read_back(CPU, RING_SCHED);
    cr_assert(found.bad_blocks == 1 && found.records[RECORD_WAKEUP] == ALL - PER_BLOCK);
}

Test(segment, a_damaged_dictionary_costs_names_in_its_segment_only) {
    file_flip_byte(PATH, record_and_locate(DICTIONARY_AT, true).offset + BLOCK_HEADER_SIZE);
    struct recorder recorder = record_from(2 * START_NS);
    recorder_close(&recorder);
    struct readback found = read_back(CPU, RING_SCHED);
    cr_assert(found.records[RECORD_WAKEUP] == 2 * ALL && found.unnamed == ALL);
}

Test(segment, a_damaged_index_costs_nothing) {
    struct block_place last = record_and_locate(RECORDS_AT + BLOCKS - 1, true);
    for (uint64_t at = last.offset + last.size, end = file_length(PATH); at < end; at++) {
        file_flip_byte(PATH, at);
        cr_assert_eq(read_back(CPU, RING_SCHED).records[RECORD_WAKEUP], ALL, "at byte %lu", (unsigned long)at);
        file_flip_byte(PATH, at);
    }
}

Test(segment, a_loss_has_a_block_with_its_own_time) {
    struct recorder recorder = record_from(START_NS);
    struct ring_writer *ring = store_writer_ring(recorder.writer, CPU, RING_SCHED);
    ring_writer_add_loss(ring, LOST_IN_KERNEL, 30, START_NS + 5, START_NS + 6);
    ring_writer_add_loss(ring, LOST_IN_KERNEL, 12, START_NS + 8, START_NS + 9);
    ring_writer_end(ring, 2 * START_NS);
    g_clear_pointer(&recorder.writer, store_writer_free);
    g_autoptr(GArray) blocks = list_blocks(recorder.store);
    struct block_place last = g_array_index(blocks, struct block_place, blocks->len - 1);
    cr_assert(last.type == BLOCK_LOSS && last.start_ns == START_NS + 5 && last.end_ns == START_NS + 9);
    cr_assert_eq(read_back(CPU, RING_SCHED).lost, 42);
    recorder_close(&recorder);
}

Test(segment, a_failed_write_becomes_a_loss) {
    struct recorder recorder = recorder_open(64 * MIB);
    struct ring_writer *ring = recorder_begin(&recorder, CPU, RING_SCHED, START_NS);
    file_write("store/cpu0003", "", 0);
    for (int i = 0; i < 3; i++)
        ring_writer_add(ring, &(struct record){RECORD_LEFT, START_NS + i});
    store_writer_flush(recorder.writer, START_NS + NS_PER_S, true);
    cr_assert_eq(store_writer_failure(recorder.writer), -ENOTDIR);

    cr_assert_eq(unlink("store/cpu0003"), 0);
    store_writer_flush(recorder.writer, START_NS + 2 * NS_PER_S, true);
    cr_assert_eq(store_writer_failure(recorder.writer), 0);
    cr_assert_eq(read_back(CPU, RING_SCHED).lost, 3);
    recorder_close(&recorder);
}

Test(segment, a_step_of_the_wall_clock_starts_a_new_one) {
    struct recorder recorder = record_from(START_NS);
    store_writer_set_wall_offset(recorder.writer, 2 * START_NS, 42);
    store_writer_flush(recorder.writer, 3 * START_NS, true);
    g_autoptr(GPtrArray) segments = segment_list(recorder.store, CPU, RING_SCHED);
    cr_assert_eq(segments->len, 2);
    const struct segment *before = segments->pdata[0], *after = segments->pdata[1];
    cr_assert(before->wall_offset_ns == WALL_OFFSET_NS && after->wall_offset_ns == 42);
    cr_assert_eq(before->end_ns, after->start_ns);
    recorder_close(&recorder);
}
