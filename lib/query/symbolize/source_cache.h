/* Source files on this machine's disk. They are not in the store, so they may have changed since the build. */
#pragma once

#include "query/request/request.h"

struct source_cache;

enum source_policy {
    SOURCES_NONE,
    SOURCES_AS_BUILT, /* those that are no newer than their binary */
    SOURCES_ANY
};

enum source_policy source_policy_of(const struct request *request);

/* The answer gets notes on files that are missing or newer than their binary, and must outlive the result. */
struct source_cache *source_cache_new(struct answer *answer, enum source_policy policy);
void source_cache_free(struct source_cache *sources);
DEFINE_AUTOPTR(source_cache, source_cache_free);

/* A line's text, or NULL. `built_ns` is the Unix time of the binary, or 0. */
const char *source_cache_line(struct source_cache *sources, const char *path, uint32_t line, int64_t built_ns);
