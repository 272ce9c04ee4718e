#include "craft_files.h"

#include <stdio.h>

#include "fixture.h"
#include "import/perf_data_records.h"

void forge_repeat(struct bytes *out, const void *data, size_t size, size_t count) {
    size_t total = size * count;
    uint8_t *start = bytes_reserve(out, total);
    memcpy(start, data, MIN(size, total));
    for (size_t done = size; done < total; done *= 2)
        memcpy(start + done, start, MIN(done, total - done));
    out->size += total;
}

const char *forge_file(const char *name, struct bytes *contents) {
    const char *path = path_join(scratch, name);
    g_autofree char *folder = g_path_get_dirname(path);
    cr_assert_eq(g_mkdir_with_parents(folder, 0700), 0);
    remove(path);
    cr_assert(g_file_set_contents_full(path, (const char *)contents->data, (gssize)contents->size,
                                       G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    bytes_clear(contents);
    return path;
}

void forge_compress(struct bytes *bytes) {
    struct bytes packed = {0};
    size_t room = ZSTD_compressBound(bytes->size);
    packed.size = ZSTD_compress(bytes_reserve(&packed, room), room, bytes->data, bytes->size, 1);
    cr_assert_not(ZSTD_isError(packed.size));
    bytes_clear(bytes);
    *bytes = packed;
}

void forge_perf_start(struct bytes *out) {
    FORGE_TEXT(out, "PERFILE2", 1);
    FORGE_WORDS(out, 16);
}

void forge_perf_event(struct bytes *out, uint64_t first_id, unsigned id_count) {
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .size = sizeof attr, .sample_period = 1000, .sample_type = PERF_SAMPLE_TID};
    struct bytes body = {0};
    bytes_put(&body, &attr, sizeof attr);
    for (unsigned i = 0; i < id_count; i++)
        FORGE_WORDS(&body, first_id + i);
    forge_perf_record(out, PERF_DATA_ATTR, &body);
}

void forge_perf_record(struct bytes *out, uint32_t type, struct bytes *body) {
    struct perf_event_header header = {type, 0, (uint16_t)(sizeof header + body->size)};
    if (header.size < body->size)
        cr_assert_fail("a record cannot hold %zu bytes", body->size);
    bytes_put(out, &header, sizeof header);
    bytes_put(out, body->data, body->size);
    bytes_clear(body);
}

void forge_block(struct bytes *out, struct block_info info, struct bytes *payload) {
    g_autoptr(ZSTD_CCtx) zstd = ZSTD_createCCtx();
    block_encode(&info, span_of(payload->data, payload->size), zstd, out);
    bytes_clear(payload);
}

void forge_item(struct bytes *out, unsigned kind, uint32_t id, struct bytes *body) {
    bytes_put_number(out, kind);
    bytes_put_number(out, id);
    bytes_put_number(out, body->size);
    bytes_put(out, body->data, body->size);
    bytes_clear(body);
}

/* The C library reserves 64 MiB of addresses for each arena, and would have more of them on more cores. */
struct child *run_capped(const char *const *argv) {
    need_program("prlimit");
    struct child *process = own(child_start_joined(
        ARGS("env", "MALLOC_ARENA_MAX=1", "prlimit", "--as=1073741824", "--cpu=20", "--core=0"), argv));
    child_wait(process);
    return process;
}
