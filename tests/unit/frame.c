/* Frames on the control socket. */
#include "wire/frame.h"
#include "fixture.h"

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
