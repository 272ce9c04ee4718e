/* Blocks: their layout, and that no damage goes unnoticed. */
#include "base/fd.h"
#include "fixture.h"

static const struct block_info example = {
    .type = BLOCK_RECORDS, .start_ns = 0x0102, .end_ns = 0x0304, .wall_offset_ns = -1, .boot = {{9}}};
static const char payload[200] = "compressible";

static void encode(bool compress, struct bytes *out) {
    g_autoptr(ZSTD_CCtx) zstd = compress ? ZSTD_createCCtx() : NULL;
    struct block_info info = example;
    block_encode(&info, span_of(payload, sizeof payload), zstd, out);
}

static int read_block(const uint8_t *data, size_t size) {
    auto_fd int fd = memory_file(data, size);
    auto_bytes struct bytes out = {0};
    return block_read(fd, 0, NULL, &out, NULL);
}

Test(block, round_trip) {
    for (int compress = 0; compress < 2; compress++) {
        auto_bytes struct bytes block = {0}, out = {0};
        encode(compress, &block);
        cr_assert_eq(block.size < BLOCK_HEADER_SIZE + sizeof payload, compress);
        auto_fd int fd = memory_file(block.data, block.size);
        struct block_info info, expected = example;
        expected.size = block.size;
        expected.payload_size = sizeof payload;
        cr_assert_eq(block_read(fd, 0, NULL, &out, &info), 0);
        cr_assert(out.size == sizeof payload && memcmp(out.data, payload, sizeof payload) == 0);
        cr_assert(info.type == expected.type && info.size == expected.size &&
                  info.payload_size == expected.payload_size);
        cr_assert(info.start_ns == expected.start_ns && info.end_ns == expected.end_ns);
        cr_assert(info.wall_offset_ns == expected.wall_offset_ns &&
                  memcmp(&info.boot, &expected.boot, sizeof info.boot) == 0);
        cr_assert_eq(block_read_header(fd, block.size, &info), -ENODATA);
    }
}

Test(block, the_header_is_as_documented) {
    auto_bytes struct bytes block = {0};
    encode(false, &block);
    const uint8_t expected[56] = {[6] = BLOCK_RECORDS, [8] = 200, [12] = 200, [16] = 2, 1, [24] = 4, 3,
                                  [32 ... 39] = 0xff,  [40] = 9};
    cr_assert(memcmp(block.data, "RSBK", 4) == 0 && memcmp(block.data + 6, expected + 6, sizeof expected - 6) == 0);
}

Test(block, every_flipped_bit_and_every_cut_is_caught) {
    for (int compress = 0; compress < 2; compress++) {
        auto_bytes struct bytes block = {0};
        encode(compress, &block);
        for (size_t at = 0; at < block.size; at++) {
            int caught = 0;
            for (int bit = 0; bit < 8; bit++) {
                block.data[at] ^= 1 << bit;
                caught += read_block(block.data, block.size) < 0;
                block.data[at] ^= 1 << bit;
            }
            cr_assert(caught == 8 && read_block(block.data, at) == -ENODATA, "at byte %zu", at);
        }
    }
}

Test(block, is_found_behind_garbage_of_any_length) {
    const size_t lengths[] = {0, 1, 63, 16379, 16380, 16381, 16382, 16383, 16384, 16385, 40000};
    for (size_t i = 0; i < G_N_ELEMENTS(lengths); i++) {
        auto_bytes struct bytes file = {0};
        for (size_t at = 0; at < lengths[i]; at++)
            bytes_put(&file, at < 4 && i % 2 ? &"RSBK"[at] : "x", 1);
        encode(false, &file);
        auto_fd int fd = memory_file(file.data, file.size);
        uint64_t offset = 0;
        cr_assert(block_find(fd, 0, &offset) == 0 && offset == lengths[i], "behind %zu bytes", lengths[i]);
        cr_assert_eq(block_find(fd, offset + 1, &offset), -ENODATA);
    }
}
