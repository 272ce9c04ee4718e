/* The source files that are embedded in a report: the hottest, up to a size limit. */
#pragma once

#include "query/symbolize/source_cache.h"
#include "query/symbolize/symbolizer.h"

struct embedded_sources;

struct embedded_sources *embedded_sources_new(void);
void embedded_sources_free(struct embedded_sources *embedded);
DEFINE_AUTOPTR(embedded_sources, embedded_sources_free);

/* The location's symbolizer must outlive `embedded`. */
void embedded_sources_add(struct embedded_sources *embedded, const struct source_location *location, int64_t weight_ns);

/* Appends a map for each file: its `path`, its `lines` if available, and a `note` if they are missing or in doubt. */
void embedded_sources_describe(const struct embedded_sources *embedded, enum source_policy policy, json_object *list);
