/* Documents and their CBOR form. */
#include <math.h>

#include "fixture.h"

static json_object *example(void) {
    return json_tokener_parse("{\"null\": null, \"yes\": true, \"half\": 0.5, \"text\": \"h\xc3\xa9\", \"empty\": \"\","
                              " \"ints\": [0, 23, 24, 256, 65536, 4294967296, -1, -25, 9223372036854775807,"
                              " -9223372036854775808], \"map\": {\"list\": [[], {}]}}");
}

/* Works on a copy of the exact size, so that ASan sees a read past the end. */
static int decode(const void *data, size_t size) {
    g_autofree void *copy = g_memdup2(data, size);
    g_autoptr(json_object) doc = NULL;
    struct span input = span_of(copy, size);
    return doc_decode(&input, &doc);
}

Test(doc, round_trip) {
    g_autoptr(json_object) doc = example();
    g_autoptr(json_object) decoded = NULL;
    doc_set_string(doc, "latin1", "h\xe9");
    auto_bytes struct bytes cbor = {0};
    doc_encode(doc, &cbor);
    bytes_put(&cbor, "rest", 4);
    struct span input = span_of(cbor.data, cbor.size);
    cr_assert_eq(doc_decode(&input, &decoded), 0);
    cr_assert(json_object_equal(doc, decoded));
    cr_assert_eq(span_left(&input), 4);
}

Test(doc, is_standard_cbor) {
    g_autoptr(json_object) doc = json_tokener_parse("{\"a\": [1, -500]}");
    doc_set_string(doc, "b", "\xff");
    const uint8_t expected[] = {0xa2, 0x61, 'a', 0x82, 0x01, 0x39, 0x01, 0xf3, 0x61, 'b', 0x41, 0xff};
    auto_bytes struct bytes cbor = {0};
    doc_encode(doc, &cbor);
    cr_assert(cbor.size == sizeof expected && memcmp(cbor.data, expected, sizeof expected) == 0);
}

Test(doc, a_cut_anywhere_is_refused) {
    g_autoptr(json_object) doc = example();
    auto_bytes struct bytes cbor = {0};
    doc_encode(doc, &cbor);
    for (size_t size = 0; size < cbor.size; size++)
        cr_assert_eq(decode(cbor.data, size), -EBADMSG, "cut to %zu", size);
}

static int decode_nested(size_t depth) {
    auto_bytes struct bytes cbor = {0};
    bytes_put(&cbor, "\xa1\x61k", 3);
    for (size_t i = 1; i < depth; i++)
        bytes_put(&cbor, "\x81", 1);
    bytes_put(&cbor, "\x01", 1);
    return decode(cbor.data, cbor.size);
}

Test(doc, depth_is_bounded) {
    cr_assert_eq(decode_nested(DOC_DEPTH_MAX), 0);
    cr_assert_eq(decode_nested(DOC_DEPTH_MAX + 1), -EBADMSG);
    cr_assert_eq(decode_nested(1000000), -EBADMSG);
}

Test(doc, huge_and_indefinite_lengths_are_refused) {
    const uint8_t heads[] = {0x5a, 0x5b, 0x5f, 0x7a, 0x7b, 0x7f, 0x9a, 0x9b, 0x9f, 0xba, 0xbb, 0xbf};
    for (size_t i = 0; i < sizeof heads; i++) {
        const uint8_t cbor[] = {0xa1, 0x61, 'k', heads[i], 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0};
        cr_assert_eq(decode(cbor, sizeof cbor), -EBADMSG, "head %#x", heads[i]);
    }
}

Test(doc, only_a_map_is_a_document) {
    cr_assert_eq(decode("\xa0", 1), 0);
    cr_assert_eq(decode("\x80", 1), -EBADMSG);
    cr_assert_eq(decode("\xf6", 1), -EBADMSG);
    cr_assert_eq(decode("\xa1\xf6\x01", 3), -EBADMSG);
}

Test(doc, getters_accept_anything) {
    g_autoptr(json_object) doc = example();
    doc_set_double(doc, "nan", NAN);
    doc_set_int(doc, "three", 3);
    cr_assert(doc_int(doc, "yes") == 0 && doc_int(NULL, "three") == 0 && doc_double(doc, "three") == 3);
    cr_assert(!doc_string(doc, "half") && !doc_bool(doc, "text") && !doc_get(doc, "nan"));
    cr_assert(doc_length(doc) == 0 && !doc_at(doc_get(doc, "ints"), 10) && !doc_get(doc_get(doc, "ints"), "x"));
}

/* The values are from the examples of RFC 8949. */
Test(doc, numbers_of_every_width_are_read_and_whole_ones_written_shortest) {
    static const char encoded[] =
        "\xa1\x61k\x8b\x17\x18\x18\x19\x03\xe8\x1a\x00\x0f\x42\x40\x1b\x00\x00\x00\xe8\xd4\xa5\x10\x00\x39\x03\xe7"
        "\xf9\xc4\x00\xf9\x04\x00\xf9\x7c\x00\xfa\x47\xc3\x50\x00\xfb\x3f\xf1\x99\x99\x99\x99\x99\x9a";
    struct span input = span_of(encoded, sizeof encoded - 1);
    g_autoptr(json_object) doc = NULL;
    cr_assert_eq(doc_decode(&input, &doc), 0);
    cr_expect_str_eq(json_object_to_json_string_ext(doc_get(doc, "k"), JSON_C_TO_STRING_PLAIN),
                     "[23,24,1000,1000000,1000000000000,-1000,-4,6.103515625e-05,null,100000,1.1]");
    auto_bytes struct bytes again = {0};
    doc_encode(doc, &again);
    cr_expect_arr_eq(again.data, encoded, 27);
}
