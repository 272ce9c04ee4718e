/* Input past the limits of docs/limits.md is refused with a message, by a program whose address space is capped. Most
 * of these inputs would take far more than the cap if they were believed. */
#include "base/units.h"
#include "common/craft_files.h"
#include "common/fixture.h"
#include "format/dictionary.h"
#include "import/perf_data_records.h"
#include "store/store.h"
#include "wire/remote_protocol.h"

SUITE(limits);

#define KEY "0123456789abcdef0123456789abcdef"
enum {
    ITEM_NODES = 16
};

static void expect_config_refusal(struct bytes *text, const char *words) {
    /* The flag is wrong too, so that no daemon starts if the file is accepted. */
    expect_refusal(CAPPED(path_ringsided(), "--store", store, "--config", forge_file("conf", text), "--freq", "0"), 2,
                   words);
}

Test(limits, config) {
    struct bytes text = {0};
    FORGE_TEXT(&text, "\n", MIB + 1);
    expect_config_refusal(&text, "larger than 1.0 MiB");
    FORGE_TEXT(&text, "store = /a", 500);
    expect_config_refusal(&text, "the line is longer");
    FORGE_TEXT(&text, "event = page-faults\n", 13);
    expect_config_refusal(&text, "the limit is 12 events");
    FORGE_TEXT(&text, "cpu = 0-65536\n", 1);
    expect_config_refusal(&text, "longer than 65536");
}

static void expect_hosts_refusal(struct bytes *text, int status, const char *words) {
    /* With no ssh to be found, nothing is connected to if the file is accepted. */
    expect_refusal(
        CAPPED("env", text_of("PATH=%s", scratch), path_ringside(), "top", "--hosts", forge_file("hosts", text)),
        status, words);
}

Test(limits, hosts) {
    struct bytes text = {0};
    FORGE_TEXT(&text, "#", MIB + 1);
    expect_hosts_refusal(&text, 1, "larger than 1.0 MiB");
    FORGE_TEXT(&text, "\n", 20001);
    expect_hosts_refusal(&text, 2, "more than 20000 lines");
    FORGE_TEXT(&text, "a", 4097);
    expect_hosts_refusal(&text, 2, "the line is too long");
    for (int i = 0; i <= 1000; i++)
        bytes_put(&text, text_of("h%04d.invalid\n", i), strlen("h0000.invalid\n"));
    expect_hosts_refusal(&text, 2, "more than 1000 hosts");
}

static void expect_frame_refusal(struct bytes *body, const char *words) {
    struct bytes frame = {0};
    bytes_put(&frame, &(uint32_t){GUINT32_TO_BE(body->size)}, FRAME_HEADER_SIZE);
    bytes_put(&frame, body->data, body->size);
    bytes_clear(body);
    expect_refusal(CAPPED("sh", "-c", "exec \"$0\" serve --read-only <\"$1\" >/dev/null", path_ringside(),
                          forge_file("frame", &frame)),
                   1, words);
}

/* CBOR: a head whose length takes four bytes. */
static void put_long_head(struct bytes *out, uint8_t first, size_t length) {
    bytes_put(out, &first, 1);
    bytes_put(out, &(uint32_t){GUINT32_TO_BE(length)}, sizeof(uint32_t));
}

static void put_empty_maps(struct bytes *out, size_t count) {
    FORGE_TEXT(out, "\xa1\x61k", 1);
    put_long_head(out, 0x9a, count);
    FORGE_TEXT(out, "\xa0", count);
}

static void expect_packed_refusal(struct bytes *message, const char *words) {
    struct bytes body = {0};
    forge_compress(message);
    FORGE_TEXT(&body, "\xa1\x64zstd", 1);
    put_long_head(&body, 0x5a, message->size);
    bytes_put(&body, message->data, message->size);
    bytes_clear(message);
    expect_frame_refusal(&body, words);
}

Test(limits, wire) {
    struct bytes body = {0};
    FORGE_TEXT(&body, "\0", FRAME_SIZE_MAX + 1);
    expect_frame_refusal(&body, "too large");
    put_empty_maps(&body, FRAME_WEIGHT_MAX / DOC_MAP_WEIGHT);
    expect_frame_refusal(&body, "too large");
    FORGE_TEXT(&body, "\0", MESSAGE_SIZE_MAX + 1);
    expect_packed_refusal(&body, "too large");
    put_empty_maps(&body, MESSAGE_SIZE_MAX / 2);
    expect_packed_refusal(&body, "too large");
    /* Maps as keys of maps: as text, each level would double the quotes' escapes. */
    FORGE_TEXT(&body, "\xa1", DOC_DEPTH_MAX);
    put_long_head(&body, 0x7a, 200000);
    FORGE_TEXT(&body, "\"", 200000);
    FORGE_TEXT(&body, "\x01", DOC_DEPTH_MAX);
    expect_frame_refusal(&body, "not CBOR");
}

static void expect_import_refusal(struct bytes *file, const char *words) {
    struct bytes sample = {0};
    FORGE_WORDS(&sample, UINT64_C(1) << 32 | 1);
    forge_perf_record(file, PERF_RECORD_SAMPLE, &sample);
    expect_refusal(CAPPED_RINGSIDE("import", forge_file("perf.data", file)), 1, words);
    cr_expect_not(g_file_test(store, G_FILE_TEST_EXISTS));
}

static struct bytes start_recording(void) {
    struct bytes file = {0};
    forge_perf_start(&file);
    forge_perf_event(&file, 1, 1);
    return file;
}

/* Appends `copies` compressed records, each of which holds `count` times `record`. */
static void put_compressed(struct bytes *file, struct bytes *record, size_t count, size_t copies) {
    auto_bytes struct bytes body = {0}, packed = {0};
    forge_repeat(&body, record->data, record->size, count);
    forge_compress(&body);
    forge_perf_record(&packed, PERF_DATA_COMPRESSED, &body);
    forge_repeat(file, packed.data, packed.size, copies);
    bytes_clear(record);
}

Test(limits, perf_data_that_unpacks_without_end) {
    struct bytes file = start_recording(), record = {0}, body = {0};
    FORGE_TEXT(&record, "\0", 1);
    put_compressed(&file, &record, 32 * MIB, 4096);
    expect_import_refusal(&file, "unpack to more than 8192 times");

    file = start_recording();
    FORGE_WORDS(&body, UINT64_C(1) << 32 | 1);
    forge_perf_record(&record, PERF_RECORD_SAMPLE, &body);
    put_compressed(&file, &record, 2 * MIB, 4096);
    expect_import_refusal(&file, "unpack to more than 8192 times");
}

Test(limits, perf_data_with_too_long_lists) {
    struct bytes file = start_recording(), record = {0}, body = {0};
    for (int i = 0; i < 4096; i++)
        forge_perf_event(&file, 0, 0);
    expect_import_refusal(&file, "more than 4096 events");

    file = start_recording();
    for (uint64_t i = 0; i < 263; i++)
        forge_perf_event(&file, i * 8000, 8000);
    expect_import_refusal(&file, "more than 2097152 ids");

    file = start_recording();
    FORGE_TEXT(&body, "a", 4000);
    forge_perf_record(&record, PERF_DATA_BUILD_ID, &body);
    put_compressed(&file, &record, 1000, 40);
    expect_import_refusal(&file, "build ids take more than 128 MiB");
}

Test(limits, perf_data_that_forks_a_large_process_often) {
    struct bytes file = start_recording(), body = {0};
    for (uint64_t i = 1; i <= 20000; i++) {
        FORGE_WORDS(&body, UINT64_C(1) << 32 | 1, i << 13, 4096, 0, 0);
        forge_perf_record(&file, PERF_RECORD_MMAP, &body);
    }
    for (uint64_t pid = 2; pid <= 20000; pid++) {
        FORGE_WORDS(&body, UINT64_C(1) << 32 | pid, UINT64_C(1) << 32 | pid, 0);
        forge_perf_record(&file, PERF_RECORD_FORK, &body);
    }
    expect_import_refusal(&file, "tasks and mappings take more than 256.0 MiB");
}

Test(limits, saved_file_with_too_large_a_directory) {
    struct bytes file = {0}, payload = {0};
    put_empty_maps(&payload, 32 * MIB);
    forge_block(&file, (struct block_info){BLOCK_DOCUMENT}, &payload);
    expect_refusal(CAPPED(path_ringside(), "top", "--store", forge_file("saved", &file)), 1, "its start is damaged");
}

static struct block_info in_first_second(enum block_type type) {
    return (struct block_info){.type = type, .start_ns = NS_PER_S, .end_ns = 2 * NS_PER_S};
}

/* Appends a block with one record, which is given as its fields. */
static void put_record(struct bytes *segment, struct block_info info, const uint64_t *fields, size_t count) {
    auto_bytes struct bytes column = {0}, payload = {0};
    for (size_t i = 0; i < count; i++)
        bytes_put_number(&column, fields[i]);
    bytes_put_number(&payload, column.size);
    bytes_put(&payload, column.data, column.size);
    bytes_put_number(&payload, 1);
    forge_block(segment, info, &payload);
}

static void put_sample(struct bytes *segment, struct block_info info, uint64_t task, uint64_t stack) {
    put_record(segment, info, (const uint64_t[]){RECORD_SAMPLE, task, 0, 0, 1, 1000, stack}, 7);
}

/* Makes a store in which each of so many CPUs has that segment. */
static void forge_store(struct bytes *segment, enum ring_kind ring, unsigned cpus) {
    struct bytes file = {0};
    store_encode_marker(0, NULL, &file);
    forge_file("store/" STORE_MARKER, &file);
    for (unsigned cpu = 0; cpu < cpus; cpu++) {
        g_autofree char *name = store_segment_name(cpu, ring, 1);
        bytes_put(&file, segment->data, segment->size);
        forge_file(text_of("store/%s", name), &file);
    }
    bytes_clear(segment);
}

/* The query answers, with a word on what it left out, and `check` finds fault. */
static void expect_damage(const char *command, const char *words) {
    struct child *answer = succeed(CAPPED_RINGSIDE(command));
    cr_expect(strstr(answer->out, words) || strstr(answer->err, words), "no '%s' in: %s%s", words, answer->out,
              answer->err);
    cr_expect_eq(CAPPED_RINGSIDE("check")->status, 1);
}

Test(limits, block_that_unpacks_to_too_much) {
    struct bytes segment = {0}, payload = {0};
    put_sample(&segment, in_first_second(BLOCK_RECORDS), 1, 0);
    FORGE_TEXT(&payload, "\0", BLOCK_PAYLOAD_MAX + 1);
    forge_block(&segment, (struct block_info){BLOCK_RECORDS, .start_ns = 2 * NS_PER_S, .end_ns = 3 * NS_PER_S},
                &payload);
    put_sample(&segment, (struct block_info){BLOCK_RECORDS, .start_ns = 3 * NS_PER_S, .end_ns = 4 * NS_PER_S}, 1, 0);
    forge_store(&segment, RING_SAMPLES, 1);
    expect_damage("top", "damaged");
}

/* `events` reads all shards at once, and tables that are indexed by id would take 400 MB for each. */
Test(limits, record_with_a_forged_id) {
    struct bytes segment = {0};
    put_record(&segment, in_first_second(BLOCK_RECORDS),
               (const uint64_t[]){RECORD_SWITCH, 1, DICTIONARY_ID_LIMIT - 1, 0}, 4);
    forge_store(&segment, RING_SCHED, 32);
    expect_damage("events", "damaged");
}

Test(limits, dictionary_with_forged_ids) {
    for (const unsigned *kind = (const unsigned[]){ENTRY_EVENT, ITEM_NODES, 0}; *kind; kind++) {
        struct bytes segment = {0}, payload = {0}, body = {0};
        bytes_put(&body, *kind == ITEM_NODES ? "\1\1\0" : "\xa1\x60\0", 3);
        forge_item(&payload, *kind, DICTIONARY_ID_LIMIT - 2, &body);
        forge_block(&segment, in_first_second(BLOCK_DICTIONARY), &payload);
        put_sample(&segment, in_first_second(BLOCK_RECORDS), 1, 0);
        forge_store(&segment, RING_SAMPLES, 64);
        expect_damage("events", "is damaged");
    }
}

Test(limits, dictionary_that_unpacks_to_too_much) {
    struct bytes segment = {0}, payload = {0}, body = {0};
    for (uint32_t id = 1; id <= 34; id++) {
        FORGE_TEXT(&body, "\xa1\x64name", 1);
        put_long_head(&body, 0x7a, 16 * MIB);
        FORGE_TEXT(&body, "a", 16 * MIB);
        forge_item(&payload, ENTRY_EVENT, id, &body);
        forge_block(&segment, in_first_second(BLOCK_DICTIONARY), &payload);
    }
    put_sample(&segment, in_first_second(BLOCK_RECORDS), 1, 0);
    forge_store(&segment, RING_SAMPLES, 1);
    expect_damage("top", "is damaged");
}

Test(limits, object_that_unpacks_to_too_much) {
    struct bytes segment = {0}, payload = {0}, body = {0};
    doc_encode(parsed("{\"kind\": 1, \"path\": \"/forged\", \"object\": \"" KEY "\"}"), &body);
    forge_item(&payload, ENTRY_MODULE, 1, &body);
    FORGE_TEXT(&body, "\1\1\0", 1);
    forge_item(&payload, ITEM_NODES, 1, &body);
    forge_block(&segment, in_first_second(BLOCK_DICTIONARY), &payload);
    put_sample(&segment, in_first_second(BLOCK_RECORDS), 1, 1);
    forge_store(&segment, RING_SAMPLES, 1);

    static const size_t shapes[][2] = {{MIB, 8192}, {MIB, 1023}, {32 * MIB, 100}};
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        auto_bytes struct bytes chunk = {0}, object = {0};
        FORGE_TEXT(&payload, "\0", shapes[i][0]);
        forge_block(&chunk, (struct block_info){BLOCK_CHUNK}, &payload);
        forge_repeat(&object, chunk.data, chunk.size, shapes[i][1]);
        forge_block(&object, (struct block_info){BLOCK_CHUNK}, &payload);
        forge_file("store/objects/" KEY ".symbols", &object);
        struct child *top = succeed(CAPPED_RINGSIDE("top"));
        cr_expect_not_null(strstr(top->out, "no symbols of forged"), "%s%s", top->out, top->err);
    }
}

/* Sums and differences of these overflow. Whatever a query makes of them, it must end in the ordinary way. */
Test(limits, times_at_the_ends_of_their_range) {
    static const int64_t times[][3] = {
        {INT64_MIN, INT64_MAX, 0}, {1, INT64_MAX, INT64_MAX}, {INT64_MAX, 1, INT64_MIN}, {INT64_MAX - 1, INT64_MAX, 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(times); i++) {
        struct block_info info = {BLOCK_RECORDS, .start_ns = times[i][0], times[i][1], times[i][2]};
        struct bytes segment = {0};
        put_sample(&segment, info, 1, 0);
        forge_store(&segment, RING_SAMPLES, 1);
        put_record(&segment, info, (const uint64_t[]){RECORD_SWITCH, 1, 1, 0}, 4);
        forge_store(&segment, RING_SCHED, 1);
        for (const char *const *command = ARGS("top", "sched", "stat", "events", "explain", "check"); *command;
             command++) {
            struct child *answer = CAPPED_RINGSIDE(*command);
            cr_expect(answer->status <= 1 && !strstr(answer->err, "CRITICAL"), "%s, case %zu: status %d: %s", *command,
                      i, answer->status, answer->err);
        }
    }
}
