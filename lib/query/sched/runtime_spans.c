#include "query/sched/runtime_spans.h"

#include "base/clock.h"
#include "base/lower_bound.h"
#include "base/order.h"
#include "query/plan/plan_open.h"
#include "query/profile/sample_cursor.h"
#include "query/profile/stack_aggregate.h"

/* A record is written some time after its work. */
#define RECORD_LAG_NS (2 * NS_PER_S)

/* A shorter safepoint is unlikely to have a sample. */
#define NAMED_SAFEPOINT_NS NS_PER_MS

struct runtime_span runtime_span_of(const struct record *record) {
    int64_t end_ns = record->time_ns - record->runtime.ago_ns;
    return (struct runtime_span){(enum runtime_work)record->runtime.work,
                                 g_intern_string(record->runtime.cause ? record->runtime.cause->name : NULL),
                                 record->task ? record->task->pid : 0,
                                 end_ns - record->duration_ns,
                                 end_ns,
                                 (int64_t)record->runtime.count,
                                 record->runtime.ns};
}

static void read_shard(struct query_plan *plan, struct shard *shard, void *spans) {
    g_autoptr(cursor) cursor = cursor_new_whole(plan, shard, RING_SUMMARY);
    cursor->lookahead_ns = RECORD_LAG_NS;
    for (enum cursor_step step; (step = cursor_next(cursor));) {
        const struct record *record = &cursor->record;
        if (step != CURSOR_RECORD || record->type != RECORD_RUNTIME || record->runtime.work >= RUNTIME_WORK_COUNT ||
            !record->task || !cursor_ref(cursor, record->task)->selected)
            continue;
        struct runtime_span span = runtime_span_of(record);
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
        if (plan_selected_ns(plan, span.start_ns, span.end_ns + 1))
            g_array_append_val(spans, span);
    }
}

struct operation_search {
    struct symbolizer *symbolizer;
    GPtrArray *safepoints; /* by their end */
};

/* Each operation is a class of the JVM, whose method doit the VM thread calls. */
static const char *operation_of(const GPtrArray *locations) {
    for (unsigned i = locations->len; i-- > 0;) {
        const char *function = ((const struct source_location *)locations->pdata[i])->function;
        if (!g_str_has_prefix(function, "VM_") || !g_str_has_suffix(function, "::doit"))
            continue;
        g_autofree char *name = g_strndup(function + strlen("VM_"), strlen(function) - strlen("VM_::doit"));
        return g_intern_string(name);
    }
    return NULL;
}

static void name_operations(struct query_plan *plan, struct shard *shard, void *context) {
    const struct operation_search *search = context;
    struct runtime_span *const *all = (const void *)search->safepoints->pdata;
    g_autoptr(cursor) cursor = cursor_new(plan, shard, RING_SAMPLES);
    g_autoptr(GPtrArray) locations = g_ptr_array_new();
    for (struct sample_cursor at = {cursor}; sample_cursor_next(&at);) {
        if (cursor->record.type != RECORD_SAMPLE || g_strcmp0(at.ref->info->comm, "VM Thread") != 0)
            continue;
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&plan->mutex);
        for (unsigned i = COUNT_LEADING(j, search->safepoints->len, all[j]->end_ns < at.sample.time_ns);
             i < search->safepoints->len && all[i]->start_ns <= at.sample.time_ns; i++) {
            if (all[i]->pid != at.ref->info->pid)
                continue;
            stack_symbolize(cursor, search->symbolizer, &at.sample, locations);
            const char *operation = operation_of(locations);
            /* A collection in the same interval has a span of its own. */
            if (operation && !strstr(operation, "Collect") && !strstr(operation, "GC") &&
                g_strcmp0(operation, all[i]->cause) > 0)
                all[i]->cause = operation;
        }
    }
}

/* The JVM's counters do not say what a safepoint was for, but the samples of its VM thread do. */
static void name_safepoints(struct request request, GArray *spans) {
    g_autoptr(GPtrArray) safepoints = g_ptr_array_new();
    for (struct runtime_span *span = (void *)spans->data, *end = span + spans->len; span < end; span++)
        if (span->work == RUNTIME_SAFEPOINT && span->ns >= NAMED_SAFEPOINT_NS)
            g_ptr_array_add(safepoints, span);
    g_autoptr(answer) unused = answer_new();
    g_autoptr(query_plan) plan = NULL;
    g_autoptr(symbolizer) symbolizer = NULL;
    request.selection.comm = NULL;
    if (safepoints->len && plan_open(&request, RING_BIT(RING_SAMPLES), unused, &plan, NULL) == 0 &&
        symbolizer_new(&request, SYMBOLIZE_SYMBOLS, plan->store, unused, &symbolizer, NULL) == 0)
        plan_each_shard(plan, name_operations, &(struct operation_search){symbolizer, safepoints});
}

static int compare_ends(const void *left, const void *right) {
    const struct runtime_span *a = left, *b = right;
    return ORDER_OF(a->end_ns, b->end_ns) ?: ORDER_OF(a->work, b->work);
}

GArray *runtime_spans_read(const struct request *request) {
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(struct runtime_span));
    g_autoptr(answer) unused = answer_new();
    g_autoptr(query_plan) plan = NULL;
    if (plan_open(request, RING_BIT(RING_SUMMARY), unused, &plan, NULL) == 0)
        plan_each_shard(plan, read_shard, spans);
    g_array_sort(spans, compare_ends);
    name_safepoints(*request, spans);
    return spans;
}
