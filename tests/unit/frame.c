/* Frames on the control socket, and between hosts. */
#include <endian.h>
#include <zstd.h>

#include "fixture.h"
#include "wire/remote_protocol.h"

Test(frame, is_a_big_endian_length_and_a_map) {
    g_autoptr(json_object) message = json_tokener_parse("{\"k\": 1}");
    auto_bytes struct bytes frame = {0};
    frame_encode(message, &frame);
    cr_assert(frame.size == 8 && memcmp(frame.data, "\0\0\0\4\xa1\x61k\1", 8) == 0);
}

Test(frame, arrives_in_pieces_of_any_size) {
    auto_bytes struct bytes stream = {0};
    for (int i = 0; i < 3; i++) {
        g_autoptr(json_object) message = json_object_new_object();
        doc_set_int(message, "n", i);
        frame_encode(message, &stream);
    }
    for (size_t piece = 1; piece <= stream.size; piece++) {
        auto_bytes struct bytes received = {0};
        int taken = 0;
        for (size_t at = 0; at < stream.size; at += piece) {
            bytes_put(&received, stream.data + at, MIN(piece, stream.size - at));
            for (json_object *message = NULL; frame_take(&received, &message) > 0; json_object_put(message))
                cr_assert_eq(doc_int(message, "n"), taken++);
        }
        cr_assert(taken == 3 && received.size == 0);
    }
}

static int take(const char *data, size_t size) {
    auto_bytes struct bytes received = {0};
    g_autoptr(json_object) message = NULL;
    bytes_put(&received, data, size);
    return frame_take(&received, &message);
}

Test(frame, wrong_frames_are_refused_early) {
    cr_assert_eq(take("", 0), 0);
    cr_assert_eq(take("\0\4\0\0", 4), 0);
    cr_assert_eq(take("\0\4\0\1", 4), -EMSGSIZE);
    cr_assert_eq(take("\0\0\0\0", 4), -EBADMSG);
    cr_assert_eq(take("\0\0\0\1\x80", 5), -EBADMSG);
    cr_assert_eq(take("\0\0\0\3\xa1\x61k\1", 8), -EBADMSG);
}

/* A map with one list of so many empty maps. */
static void put_empty_maps(uint32_t count, struct bytes *out) {
    bytes_put(out, "\xa1\x61k\x9a", 4);
    bytes_put(out, &(uint32_t){htobe32(count)}, sizeof count);
    memset(bytes_reserve(out, count), 0xa0, count);
    out->size += count;
}

static int take_empty_maps(uint32_t count) {
    auto_bytes struct bytes frame = {0};
    bytes_put(&frame, &(uint32_t){htobe32(count + 8)}, FRAME_HEADER_SIZE);
    put_empty_maps(count, &frame);
    return take((const char *)frame.data, frame.size);
}

Test(frame, a_short_one_that_would_take_much_memory_is_refused) {
    cr_assert_eq(take_empty_maps(10000), 10012);
    cr_assert_eq(take_empty_maps(200000), -EMSGSIZE);
}

Test(frame, so_is_a_compressed_one) {
    auto_bytes struct bytes encoded = {0};
    put_empty_maps(400000, &encoded);
    char packed[1000];
    size_t size = ZSTD_compress(packed, sizeof packed, encoded.data, encoded.size, 1);
    cr_assert_not(ZSTD_isError(size));
    g_autoptr(json_object) wrapper = json_object_new_object(), message = NULL;
    doc_set(wrapper, "zstd", json_object_new_string_len(packed, (int)size));
    struct channel channel = {-1, -1, -1};
    frame_encode(wrapper, &channel.received);
    GError *error = NULL;
    cr_assert_eq(remote_receive(&channel, &message, &error), -EBADMSG);
    assert_error(&error, "too large");
    bytes_clear(&channel.received);
}
