/* Documents as CBOR (RFC 8949), with definite lengths and no tags. */
#include <endian.h>
#include <errno.h>
#include <math.h>

#include "base/doc.h"

enum major_type {
    MAJOR_UNSIGNED,
    MAJOR_NEGATIVE,
    MAJOR_BYTES,
    MAJOR_TEXT,
    MAJOR_LIST,
    MAJOR_MAP,
    MAJOR_TAG,
    MAJOR_SIMPLE
};

/* The low five bits of an item's first byte. From 24 to 27, its argument follows in 1, 2, 4 or 8 bytes. */
enum {
    INFO_BITS = 5,
    INFO_FALSE = 20,
    INFO_TRUE,
    INFO_NULL,
    INFO_BYTE = 24,
    INFO_HALF,
    INFO_FLOAT,
    INFO_DOUBLE
};

struct head {
    enum major_type type;
    unsigned info;
    uint64_t argument;
    struct span string;
};

static size_t argument_size(unsigned info) {
    return info < INFO_BYTE ? 0 : (size_t)1 << (info - INFO_BYTE);
}

static void put_sized_head(struct bytes *out, enum major_type type, unsigned info, uint64_t argument) {
    uint64_t big_endian = htobe64(argument);
    bytes_put(out, &(uint8_t){(uint8_t)(type << INFO_BITS | info)}, 1);
    bytes_put(out, (const uint8_t *)(&big_endian + 1) - argument_size(info), argument_size(info));
}

static void put_head(struct bytes *out, enum major_type type, uint64_t argument) {
    unsigned longer = (argument > UINT8_MAX ? 1U : 0U) + (argument > UINT16_MAX) + (argument > UINT32_MAX);
    put_sized_head(out, type, argument < INFO_BYTE ? (unsigned)argument : INFO_BYTE + longer, argument);
}

static void put_string(struct bytes *out, const char *text, size_t size) {
    put_head(out, g_utf8_validate_len(text, size, NULL) ? MAJOR_TEXT : MAJOR_BYTES, size);
    bytes_put(out, text, size);
}

static void put_map(struct bytes *out, json_object *map) {
    put_head(out, MAJOR_MAP, (uint64_t)json_object_object_length(map));
    json_object_object_foreach (map, key, value) {
        put_string(out, key, strlen(key));
        doc_encode(value, out);
    }
}

void doc_encode(json_object *doc, struct bytes *out) {
    union {
        double real;
        int64_t integer;
        uint64_t bits;
    } number;
    switch (json_object_get_type(doc)) {
    case json_type_null:
        put_head(out, MAJOR_SIMPLE, INFO_NULL);
        break;
    case json_type_boolean:
        put_head(out, MAJOR_SIMPLE, json_object_get_boolean(doc) ? INFO_TRUE : INFO_FALSE);
        break;
    case json_type_double:
        number.real = json_object_get_double(doc);
        put_sized_head(out, MAJOR_SIMPLE, INFO_DOUBLE, number.bits);
        break;
    case json_type_int:
        number.integer = json_object_get_int64(doc);
        put_head(out, number.integer < 0 ? MAJOR_NEGATIVE : MAJOR_UNSIGNED,
                 number.integer < 0 ? ~number.bits : number.bits);
        break;
    case json_type_string:
        put_string(out, json_object_get_string(doc), (size_t)json_object_get_string_len(doc));
        break;
    case json_type_array:
        put_head(out, MAJOR_LIST, doc_length(doc));
        for (size_t i = 0; i < doc_length(doc); i++)
            doc_encode(doc_at(doc, i), out);
        break;
    case json_type_object:
        put_map(out, doc);
        break;
    }
}

/* False if the item is truncated, or of a type that documents do not use. */
static bool take_head(struct span *input, struct head *ret_head) {
    uint8_t first = 0;
    span_read(input, &first, 1);
    struct head head = {first >> INFO_BITS, first & ((1U << INFO_BITS) - 1)};
    if (input->failed || head.info > INFO_DOUBLE || head.type == MAJOR_TAG ||
        (head.type == MAJOR_SIMPLE && head.info < INFO_HALF && (head.info < INFO_FALSE || head.info > INFO_NULL)))
        return false;
    span_read(input, (uint8_t *)(&head.argument + 1) - argument_size(head.info), argument_size(head.info));
    head.argument = head.info < INFO_BYTE ? head.info : be64toh(head.argument);
    if (head.type == MAJOR_BYTES || head.type == MAJOR_TEXT)
        head.string = span_take(input, head.argument);
    *ret_head = head;
    return !input->failed && span_left(&head.string) <= INT_MAX;
}

static double decode_float(const struct head *head) {
    union {
        uint64_t bits;
        double real;
    } wide = {head->argument};
    union {
        uint32_t bits;
        float real;
    } narrow = {(uint32_t)head->argument};
    if (head->info != INFO_HALF)
        return head->info == INFO_DOUBLE ? wide.real : (double)narrow.real;
    int exponent = (int)(narrow.bits >> 10 & 31), fraction = (int)(narrow.bits & 1023);
    double size =
        exponent == 31 ? (double)INFINITY : ldexp(exponent ? fraction + 1024 : fraction, MAX(exponent, 1) - 25);
    return narrow.bits >> 15 ? -size : size;
}

/* A list or a map is returned empty; its claimed length is not trusted for allocation. */
static json_object *value_of(const struct head *head) {
    switch (head->type) {
    case MAJOR_UNSIGNED:
    case MAJOR_NEGATIVE:
        return json_object_new_int64((int64_t)(head->type == MAJOR_NEGATIVE ? ~head->argument : head->argument));
    case MAJOR_BYTES:
    case MAJOR_TEXT:
        return json_object_new_string_len((const char *)head->string.at, (int)span_left(&head->string));
    case MAJOR_LIST:
        return json_object_new_array_ext(1);
    case MAJOR_MAP:
        return json_object_new_object();
    default:
        return head->info >= INFO_HALF   ? doc_new_double(decode_float(head))
               : head->info == INFO_NULL ? NULL
                                         : json_object_new_boolean(head->info == INFO_TRUE);
    }
}

uint64_t doc_weigh(struct span encoded) {
    uint64_t memory = span_left(&encoded);
    for (struct head head; take_head(&encoded, &head);)
        memory += head.type == MAJOR_MAP    ? DOC_MAP_WEIGHT
                  : head.type == MAJOR_LIST ? DOC_LIST_MEMORY
                                            : DOC_VALUE_MEMORY;
    return memory;
}

/* Keys are converted to JSON text. Lists and maps are refused, since nested keys would double the escapes at each
 * level. */
static bool can_be_key(json_object *value) {
    return value && !json_object_is_type(value, json_type_object) && !json_object_is_type(value, json_type_array);
}

static int decode_value(struct span *input, int depth, json_object **ret_value) {
    struct head head;
    if (depth > DOC_DEPTH_MAX || !take_head(input, &head))
        return -EBADMSG;
    g_autoptr(json_object) value = value_of(&head);
    for (uint64_t i = 0; (head.type == MAJOR_LIST || head.type == MAJOR_MAP) && i < head.argument; i++) {
        g_autoptr(json_object) key = NULL;
        json_object *child = NULL;
        if (head.type == MAJOR_MAP && (decode_value(input, depth + 1, &key) < 0 || !can_be_key(key)))
            return -EBADMSG;
        if (decode_value(input, depth + 1, &child) < 0)
            return -EBADMSG;
        if (key)
            doc_set(value, json_object_get_string(key), child);
        else
            json_object_array_add(value, child);
    }
    *ret_value = g_steal_pointer(&value);
    return 0;
}

int doc_decode(struct span *input, json_object **ret_doc) {
    if (span_left(input) > DOC_WEIGHT_MAX / (DOC_MAP_WEIGHT + 1) && doc_weigh(*input) > DOC_WEIGHT_MAX)
        return -EBADMSG;
    g_autoptr(json_object) doc = NULL;
    if (decode_value(input, 0, &doc) < 0 || !json_object_is_type(doc, json_type_object))
        return -EBADMSG;
    *ret_doc = g_steal_pointer(&doc);
    return 0;
}
