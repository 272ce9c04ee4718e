/* Source files on this machine's disk. They are not in the store, so they may have changed since the build. */
#pragma once

#include "query/answer/answer.h"

struct sources;

enum source_policy {
    SOURCES_NONE,
    SOURCES_AS_BUILT, /* those that are no newer than their binary */
    SOURCES_ANY
};

enum source_policy source_policy_of(json_object *request);

/* The answer gets notes on files that are missing or newer than their binary, and must outlive the result. */
struct sources *sources_new(struct answer *answer, enum source_policy policy);
void sources_free(struct sources *sources);
DEFINE_AUTOPTR(sources, sources_free);

/* A line's text, or NULL. `built_ns` is the Unix time of the binary, or 0. */
const char *sources_line(struct sources *sources, const char *path, uint32_t line, int64_t built_ns);
