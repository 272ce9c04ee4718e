/* Runs ringside's commands, and reads their JSON. */
#pragma once

#include <json.h>

#include "child.h"

/* Starts "ringside ARGS[0] --store STORE ARGS[1]...". */
struct child *ringside_start(const char *store, const char *const *args);

/* The same, and waits for it. */
struct child *ringside_run(const char *store, const char *const *args);

/* Runs a query with --json. The lines of "events" are gathered under "rows", as for any other query. Returns NULL, and
 * prints why, if it fails or prints anything but strict JSON in UTF-8. The caller puts the result. */
json_object *query_json(const char *store, const char *const *args);

/* NULL unless `text` is one strict JSON value. */
json_object *json_parse(const char *text);

/* A member of an object. One that is missing or null is NULL, 0 or "". */
json_object *json_member(json_object *object, const char *key);
int64_t json_int(json_object *object, const char *key);
double json_double(json_object *object, const char *key);
const char *json_text(json_object *object, const char *key);

/* The length of a list; 0 for anything else. */
size_t json_length(json_object *list);

/* An item of a list, or NULL. */
json_object *json_item(json_object *list, size_t index);

/* The first object in a list whose `key`, as text, is `value`; or NULL. */
json_object *json_find(json_object *list, const char *key, const char *value);

/* The sum of `key` over a list of objects. */
int64_t json_sum(json_object *list, const char *key);
