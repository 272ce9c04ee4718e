/* The source files that go into a report: those with most time, as far as they fit. */
#pragma once

#include "query/symbolize/source_cache.h"
#include "query/symbolize/symbolizer.h"

struct embedded_sources;

struct embedded_sources *embedded_sources_new(void);
void embedded_sources_free(struct embedded_sources *embedded);
DEFINE_AUTOPTR(embedded_sources, embedded_sources_free);

/* The location's symbolizer must outlive the excerpts. */
void embedded_sources_want(struct embedded_sources *embedded, const struct source_location *location,
                           int64_t weight_ns);

/* Appends to a list each file's `path`, its `lines` if it has them, and a `note` if it has not or they are in doubt. */
void embedded_sources_describe(const struct embedded_sources *embedded, enum source_policy policy, json_object *list);
