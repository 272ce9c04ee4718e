/* The state shared by the writers of a Perfetto trace. Times are on the plan's axis. Perfetto sorts what it loads, so
 * events are written one CPU after another, without buffering. */
#pragma once

#include <stdio.h>

#include "export/perfetto.pb-c.h"
#include "query/plan/query_plan.h"
#include "query/symbolize/symbolizer.h"

#define BASE(name) .base = {&perfetto__##name##__descriptor}

struct trace {
    FILE *out;
    struct query_plan *plan;
    struct bytes encoded;
    uint64_t packets, tracks;
    GHashTable *tasks; /* by task ref */
};

/* A task ref as the trace shows it. */
struct trace_task {
    const struct task_ref *ref;
    int32_t tid, pid;
    char *name;
    int64_t first_ns; /* the earliest time at which it appears */
};

/* Writes a packet with these fields, on the trace's one sequence. */
#define TRACE_PUT(trace, time_ns, ...) \
    trace_put(trace, time_ns, &(Perfetto__TracePacket){BASE(trace_packet), __VA_ARGS__})
void trace_put(struct trace *trace, int64_t time_ns, Perfetto__TracePacket *packet);

/* Gets a task, and declares its ids and names in the trace from `time_ns` on. A NULL `ref` is the idle task. */
const struct trace_task *trace_get_task(struct trace *trace, const struct task_ref *ref, int64_t time_ns);

/* Returns the id of a new track, whose slices must not overlap. */
uint64_t trace_add_track(struct trace *trace, const char *name);

/* Adds the part of a slice that lies in the window. */
void trace_add_slice(struct trace *trace, uint64_t track, const char *name, int64_t start_ns, int64_t end_ns);

void trace_add_samples(struct trace *trace, struct symbolizer *symbolizer);

/* Call it after everything else that adds tasks. */
void trace_add_sched(struct trace *trace);
