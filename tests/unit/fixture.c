/* The helpers of fixture.h. */
#include "fixture.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "format/decoder.h"

static char *scratch;

/* A user would see GLib's complaint on stderr, so it fails the test. */
__attribute__((constructor)) static void make_criticals_fatal(void) {
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
}

void check_text(char *owned, const char *expected, const char *file, int line) {
    g_autofree char *text = owned;
    cr_assert(g_strcmp0(text, expected) == 0, "%s:%d: got '%s', expected '%s'", file, line, text, expected);
}

void check_error(GError **error, const char *words, const char *file, int line) {
    const char *message = *error ? (*error)->message : "";
    cr_assert(*error && strstr(message, words), "%s:%d: the error '%s' lacks '%s'", file, line, message, words);
    g_clear_error(error);
}

void scratch_enter(void) {
    scratch = g_dir_make_tmp("ringside-unit-XXXXXX", NULL);
    cr_assert(scratch && chdir(scratch) == 0);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

void scratch_leave(void) {
    nftw(scratch, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    g_clear_pointer(&scratch, g_free);
}

void file_write(const char *path, const void *data, size_t size) {
    cr_assert(g_file_set_contents_full(path, data, (gssize)size, G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL));
}

void file_flip_byte(const char *path, uint64_t offset) {
    auto_fd int fd = open(path, O_RDWR | O_CLOEXEC);
    uint8_t byte = 0;
    cr_assert_eq(fd_read_at(fd, &byte, 1, offset), 0);
    byte ^= 0xff;
    cr_assert_eq(pwrite(fd, &byte, 1, (off_t)offset), 1);
}

uint64_t file_length(const char *path) {
    struct stat status = {0};
    cr_assert_eq(stat(path, &status), 0, "%s is not there", path);
    return status.st_size;
}

uint64_t disk_usage(const char *path) {
    struct stat status;
    if (lstat(path, &status) < 0)
        return 0;
    uint64_t bytes = MAX(status.st_size, status.st_blocks * 512);
    g_autoptr(GDir) folder = S_ISDIR(status.st_mode) ? g_dir_open(path, 0, NULL) : NULL;
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *child = g_build_filename(path, name, NULL);
        bytes += disk_usage(child);
    }
    return bytes;
}

int memory_file(const void *data, size_t size) {
    int fd = memfd_create("test", MFD_CLOEXEC);
    if (fd < 0 || fd_write_all(fd, data, size) < 0)
        cr_assert_fail("cannot make a file in memory");
    return fd;
}

uint64_t random_number(GRand *random) {
    uint64_t high = g_rand_int(random), bits = high << 32 | g_rand_int(random);
    return bits >> g_rand_int_range(random, 0, 64);
}

struct recorder recorder_open(uint64_t max_size) {
    struct recorder recorder = {0};
    cr_assert_eq(store_open_for_writing("store", &recorder.store, NULL), 0);
    recorder.retention = retention_new(recorder.store);
    retention_set_max_size(recorder.retention, max_size);
    recorder.writer = store_writer_new(recorder.store, recorder.retention, (struct boot_id){{1, 2, 3}}, WALL_OFFSET_NS);
    return recorder;
}

void recorder_close(struct recorder *recorder) {
    g_clear_pointer(&recorder->writer, store_writer_free);
    g_clear_pointer(&recorder->retention, retention_free);
    g_clear_pointer(&recorder->store, store_free);
}

struct ring_writer *recorder_begin(struct recorder *recorder, uint32_t cpu, enum ring_kind kind, int64_t time_ns) {
    struct ring_writer *ring = store_writer_ring(recorder->writer, cpu, kind);
    ring_writer_begin(ring, time_ns);
    return ring;
}

static int count_records(struct dictionary *dictionary, int64_t start_ns, struct span payload, struct readback *found) {
    struct decoder decoder = {0};
    struct record record;
    int r = 0;
    decoder_begin(&decoder, dictionary, start_ns, payload);
    while ((r = decoder_next(&decoder, &record)) > 0) {
        found->records[record.type]++;
        found->unnamed += record.task && record.task->entry.missing;
        found->lost += record.type == RECORD_LOST ? record.lost.count : 0;
        if (found->visit)
            found->visit(found->context, &record);
    }
    decoder_clear(&decoder);
    return r;
}

static void read_segment(const struct store *store, struct segment *segment, struct readback *found) {
    auto_fd int fd = segment_open(store, segment);
    cr_assert_geq(fd, 0);
    struct dictionary dictionary = {0};
    for (unsigned i = 0; i < segment->blocks->len; i++) {
        const struct block_place *place = &g_array_index(segment->blocks, struct block_place, i);
        auto_bytes struct bytes payload = {0};
        int r = block_read(fd, place->offset, NULL, &payload, NULL);
        if (r == 0 && place->type == BLOCK_DICTIONARY)
            r = dictionary_load(&dictionary, span_of(payload.data, payload.size));
        else if (r == 0 && (place->type == BLOCK_RECORDS || place->type == BLOCK_LOSS))
            r = count_records(&dictionary, place->start_ns, span_of(payload.data, payload.size), found);
        found->bad_blocks += r < 0;
    }
    dictionary_clear(&dictionary);
    found->start_ns = found->segments++ ? found->start_ns : segment->start_ns;
    found->end_ns = segment->end_ns;
    found->indexed += segment->index_offset != 0;
    found->damaged += segment->damaged;
}

struct readback read_back(uint32_t cpu, enum ring_kind kind) {
    return read_back_into(cpu, kind, (struct readback){0});
}

struct readback read_back_into(uint32_t cpu, enum ring_kind kind, struct readback found) {
    g_autoptr(store) store = NULL;
    cr_assert_eq(store_open("store", &store, NULL), 0);
    g_autoptr(GPtrArray) segments = segment_list(store, cpu, kind);
    for (unsigned i = 0; i < segments->len; i++)
        read_segment(store, segments->pdata[i], &found);
    return found;
}
