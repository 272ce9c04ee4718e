/* What the selected JVMs did besides running their programs: collections, other safepoints, compiling and loading. */
#pragma once

#include "query/plan/query_plan.h"

struct runtime_span {
    enum runtime_work work;
    const char *cause; /* interned; of a collection, or the operation of a safepoint; or NULL */
    uint32_t pid;
    int64_t start_ns, end_ns; /* on the axis; the work took `ns` of this time */
    int64_t count, ns;
};

/* Of the raw data that a request selects, in time order. Empty if that cannot be read. */
GArray *runtime_spans_read(const struct request *request);

/* The part of a span's work that falls between two times. */
static inline int64_t runtime_span_ns_in(const struct runtime_span *span, int64_t from_ns, int64_t to_ns) {
    int64_t overlap_ns = MIN(span->end_ns, to_ns) - MAX(span->start_ns, from_ns),
            length_ns = span->end_ns - span->start_ns;
    return overlap_ns == length_ns ? span->ns
           : overlap_ns <= 0       ? 0
                                   : (int64_t)((double)span->ns * (double)overlap_ns / (double)length_ns);
}

/* The span of a RECORD_RUNTIME. */
struct runtime_span runtime_span_of(const struct record *record);
