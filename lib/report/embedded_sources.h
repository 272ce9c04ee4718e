/* The source files that go into a report: those with most time, as far as they fit. */
#pragma once

#include "query/symbolize/source_cache.h"
#include "query/symbolize/symbolizer.h"

struct excerpts;

struct excerpts *excerpts_new(void);
void excerpts_free(struct excerpts *excerpts);
DEFINE_AUTOPTR(excerpts, excerpts_free);

/* The site's namer must outlive the excerpts. */
void excerpts_want(struct excerpts *excerpts, const struct site *site, int64_t weight_ns);

/* Appends to a list each file's `path`, its `lines` if it has them, and a `note` if it has not or they are in doubt. */
void excerpts_describe(const struct excerpts *excerpts, enum source_policy policy, json_object *list);
