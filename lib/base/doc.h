/* Documents: trees of maps, lists and scalars. json-c holds them in memory, and CBOR is their form in the
 * store and on the wire. Getters accept NULL and values of the wrong type, so untrusted input needs no schema pass. */
#pragma once

#include <json.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/bytes.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

enum {
    DOC_DEPTH_MAX = 16,
    DOC_WEIGHT_MAX = 512 << 20,
    DOC_VALUE_MEMORY = 100, /* bytes of a json-c object and its slot in its parent */
    DOC_LIST_MEMORY = 200,
    DOC_MAP_WEIGHT = 800
};

/* Appends the CBOR form. A string that is not UTF-8 becomes a byte string. */
void doc_encode(json_object *doc, struct bytes *out);

/* Estimates the memory that CBOR takes once decoded, which can be 800 times its size. */
uint64_t doc_weigh(struct span encoded);

/* Consumes one CBOR map from `input`. -EBADMSG if it is truncated, exceeds DOC_DEPTH_MAX or DOC_MEMORY_MAX, has an
 * indefinite length, or has a list or a map as a key. */
int doc_decode(struct span *input, json_object **ret_doc);

/* The JSON form, as one line of valid UTF-8 without a newline. */
char *doc_to_json(json_object *doc);

/* A number that prints the same before and after encoding; NULL if it is not finite. */
json_object *doc_new_double(double value);

/* A deep copy, for use by another thread: json-c's reference counts are not atomic. */
json_object *doc_copy(json_object *doc);

/* Setters. doc_set takes ownership of `value`. A NULL value or string is stored as null. */
void doc_set(json_object *doc, const char *key, json_object *value);
void doc_set_int(json_object *doc, const char *key, int64_t value);
void doc_set_bool(json_object *doc, const char *key, bool value);
void doc_set_double(json_object *doc, const char *key, double value);
void doc_set_string(json_object *doc, const char *key, const char *value);
void doc_set_hex(json_object *doc, const char *key, const uint8_t *bytes, size_t size);

/* Sets the given keys of `to` to references to their values in `from`. DOC_SHARE sets an absent key to null, and
 * DOC_SHARE_PRESENT leaves it out. */
#define DOC_SHARE(to, from, ...) doc_share(to, from, (const char *const[]){__VA_ARGS__, NULL}, true)
#define DOC_SHARE_PRESENT(to, from, ...) doc_share(to, from, (const char *const[]){__VA_ARGS__, NULL}, false)
void doc_share(json_object *to, json_object *from, const char *const *keys, bool with_absent);

/* Adds an empty list or map under `key`, and returns it borrowed. */
json_object *doc_add_list(json_object *doc, const char *key);
json_object *doc_add_map(json_object *doc, const char *key);

/* Appends an empty map to a list, and returns it borrowed. */
json_object *doc_append_map(json_object *list);

/* Getters: NULL, 0 or false where the key is absent or of another type. Results are borrowed. */
json_object *doc_get(json_object *doc, const char *key);
int64_t doc_int(json_object *doc, const char *key);
double doc_double(json_object *doc, const char *key);
bool doc_bool(json_object *doc, const char *key);
const char *doc_string(json_object *doc, const char *key);

/* Whether the key holds that string. */
bool doc_is(json_object *doc, const char *key, const char *text);

/* The length of a list, and 0 for anything else. */
size_t doc_length(json_object *list);

/* An element of a list, or NULL. */
json_object *doc_at(json_object *list, size_t index);
