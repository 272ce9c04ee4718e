#include "query/inspect/events.h"

#include "base/order.h"
#include "query/plan/grouping.h"
#include "query/plan/plan_open.h"
#include "query/plan/sample_events.h"
#include "query/profile/stack_aggregate.h"

static const char *const type_names[] = {"sample", "switch", "wakeup", "migrate", "lost", "fork", "exec", "exit", NULL};

struct events {
    struct row_stream stream;
    struct query_plan *plan;
    struct symbolizer *symbolizer;
    unsigned types;
    GSequence *cursors; /* each is at a selected record; earliest first */
    int64_t last_ns;
};

static enum event_type type_of(const struct record *record) {
    switch (record->type) {
    case RECORD_SAMPLE:
        return record->sample.flags & SAMPLE_EVIDENCE_ONLY ? EVENT_NONE : EVENT_SAMPLE;
    case RECORD_SWITCH:
        return EVENT_SWITCH;
    case RECORD_WAKEUP:
        return EVENT_WAKEUP;
    case RECORD_MIGRATE:
        return EVENT_MIGRATE;
    case RECORD_LOST:
        return EVENT_LOST;
    case RECORD_LIFE:
        return record->life.kind <= LIFE_EXIT ? EVENT_FORK + record->life.kind : EVENT_NONE;
    default:
        return EVENT_NONE;
    }
}

static bool is_wanted(const struct events *events, struct cursor *cursor) {
    enum event_type type = type_of(&cursor->record);
    if (type == EVENT_NONE || !(events->types >> type & 1) || !cursor_is_inside(cursor))
        return false;
    if (type == EVENT_SAMPLE && events->plan->selection.event &&
        !sample_events_admit(events->plan, cursor->record.sample.event))
        return false;
    return type == EVENT_LOST || !events->plan->filters_tasks || cursor_selected_ref(cursor);
}

static int compare_cursors(const void *left, const void *right, void *context) {
    (void)context;
    const struct cursor *a = left, *b = right;
    return ORDER_OF(a->record.time_ns, b->record.time_ns) ?: (int)a->cpu - (int)b->cpu ?: (int)a->ring - (int)b->ring;
}

/* Moves a cursor to its next wanted record and queues it, or frees it. */
static void advance(struct events *events, struct cursor *cursor) {
    for (enum cursor_step step; (step = cursor_next(cursor));) {
        if (step == CURSOR_RECORD && is_wanted(events, cursor)) {
            g_sequence_insert_sorted(events->cursors, cursor, compare_cursors, NULL);
            return;
        }
    }
    cursor_free(cursor);
}

static void describe_other_task(json_object *row, const char *tid_key, const char *comm_key,
                                const struct task_info *task) {
    row_set_id(row, tid_key, task, task ? task->tid : 0);
    doc_set_string(row, comm_key, task ? task->comm : NULL);
}

static void describe_switch(const struct record *record, json_object *row) {
    const struct task_info *next = record->context_switch.next;
    doc_set_string(row, "state", record->task ? task_state_name(record->context_switch.state) : "idle");
    doc_set_bool(row, "voluntary", record->context_switch.voluntary);
    describe_other_task(row, "next_tid", "next_comm", next);
    doc_set_bool(row, "next_idle", !next);
    row_set_if(row, "next_blocked_ns", next != NULL, record->context_switch.offcpu.blocked_ns);
    row_set_if(row, "next_waiting_ns", next != NULL, record->context_switch.offcpu.waiting_ns);
}

static void describe_wakeup(const struct waker *waker, json_object *row) {
    doc_set_string(row, "waker", waker_kind_name(waker->kind));
    describe_other_task(row, "waker_tid", "waker_comm", waker->task);
    doc_set_int(row, "waker_cpu", waker->cpu);
    if (waker->kind == WAKER_IRQ || waker->kind == WAKER_SOFTIRQ)
        doc_set_int(row, "interrupt", waker->number);
}

static void describe_sample(struct events *events, const struct cursor *cursor, json_object *row) {
    const struct record *record = &cursor->record;
    struct answer *answer = events->plan->answer;
    g_autoptr(GPtrArray) locations = g_ptr_array_new();
    bool truncated = record->sample.flags & SAMPLE_TRUNCATED;
    row_add(answer->quality, "unresolved_frames", stack_symbolize(cursor, events->symbolizer, record, locations));
    row_add(answer->quality, "truncated_stacks", truncated);
    answer_add_sample_event(answer, record->sample.event);
    const struct source_location *leaf = source_location_outermost(locations->pdata[0]);
    doc_set_string(row, "event", record->sample.event ? record->sample.event->name : NULL);
    doc_set_int(row, "weight_ns", record->sample.weight_ns);
    doc_set_string(row, "function", leaf->function);
    doc_set_string(row, "module", leaf->module);
    json_object *stack = doc_add_list(row, "stack");
    for (unsigned i = 0; i < locations->len; i++)
        json_object_array_add(stack,
                              json_object_new_string(((const struct source_location *)locations->pdata[i])->function));
    doc_set_bool(row, "truncated", truncated);
}

static json_object *describe(struct events *events, const struct cursor *cursor) {
    const struct record *record = &cursor->record;
    json_object *row = json_object_new_object();
    /* A loss is written when it is detected, which may be after later records. */
    events->last_ns = CLAMP(record->time_ns, events->last_ns, events->plan->end_ns);
    doc_set_int(row, "time_ns", events->last_ns - events->plan->start_ns);
    doc_set_int(row, "cpu", cursor->cpu);
    doc_set_string(row, "type", type_names[type_of(record)]);
    row_set_task(row, record->task);
    if (record->type == RECORD_SAMPLE) {
        describe_sample(events, cursor, row);
    } else if (record->type == RECORD_SWITCH) {
        describe_switch(record, row);
    } else if (record->type == RECORD_WAKEUP) {
        describe_wakeup(&record->wakeup, row);
    } else if (record->type == RECORD_MIGRATE) {
        row_set_if(row, "from_cpu", record->migrate.from_cpu != cursor->cpu, record->migrate.from_cpu);
    } else if (record->type == RECORD_LOST) {
        doc_set_string(row, "reason", lost_kind_name(record->lost.kind));
        doc_set(row, "count", record->lost.count ? json_object_new_uint64(record->lost.count) : NULL);
        doc_set_int(row, "duration_ns", record->duration_ns);
    } else {
        row_set_id(row, "ppid", record->task, record->task ? record->task->ppid : 0);
    }
    return row;
}

static json_object *next_row(struct row_stream *stream) {
    struct events *events = (struct events *)stream;
    if (g_sequence_is_empty(events->cursors)) {
        plan_finish(events->plan);
        return NULL;
    }
    GSequenceIter *first = g_sequence_get_begin_iter(events->cursors);
    struct cursor *cursor = g_sequence_get(first);
    json_object *row = describe(events, cursor);
    g_sequence_remove(first);
    advance(events, cursor);
    return row;
}

static void skip_rest(struct row_stream *stream) {
    struct events *events = (struct events *)stream;
    for (GSequenceIter *at = g_sequence_get_begin_iter(events->cursors); !g_sequence_iter_is_end(at);
         at = g_sequence_iter_next(at))
        cursor_skip_rest(g_sequence_get(at));
    plan_finish(events->plan);
}

static void events_free(struct row_stream *stream) {
    struct events *events = (struct events *)stream;
    for (GSequenceIter *at = g_sequence_get_begin_iter(events->cursors); !g_sequence_iter_is_end(at);
         at = g_sequence_iter_next(at))
        cursor_free(g_sequence_get(at));
    g_sequence_free(events->cursors);
    symbolizer_free(events->symbolizer);
    query_plan_free(events->plan);
    g_free(events);
}

int query_events(const struct request *request, struct answer *answer, GError **error) {
    unsigned types = request->events.types ?: ~0U, of_both = 1 << EVENT_LOST, of_samples = 1 << EVENT_SAMPLE;
    unsigned rings = (types & (of_samples | of_both) ? RING_BIT(RING_SAMPLES) : 0) |
                     (types & ~of_samples ? RING_BIT(RING_SCHED) : 0);
    g_autoptr(query_plan) plan = NULL;
    struct symbolizer *symbolizer = NULL;
    int r = plan_open(request, rings, answer, &plan, error);
    r = r ?: symbolizer_new(request, SYMBOLIZE_OWN_INLINES, plan->store, answer, &symbolizer, error);
    if (r != 0)
        return r;
    struct events *events = g_new(struct events, 1);
    *events = (struct events){
        {next_row, skip_rest, events_free}, plan, symbolizer, types, g_sequence_new(NULL), plan->start_ns};
    answer->stream = &events->stream;
    for (const struct shard *shard = plan->shards; shard < plan->shards + plan->shard_count; shard++)
        for (enum ring_kind ring = 0; shard->selected && ring < RING_COUNT; ring++)
            if (rings & RING_BIT(ring))
                advance(events, cursor_new(plan, shard, ring));

    ANSWER_COLUMNS(answer, {"time_ns"}, {"cpu"}, {"type"}, {"tid"}, {"pid"}, {"comm"}, {"ppid"}, {"state"},
                   {"voluntary"}, {"next_tid"}, {"next_comm"}, {"next_idle"}, {"next_blocked_ns"}, {"next_waiting_ns"},
                   {"waker"}, {"waker_tid"}, {"waker_comm"}, {"waker_cpu"}, {"interrupt"}, {"from_cpu"}, {"event"},
                   {"weight_ns"}, {"function"}, {"module"}, {"stack"}, {"truncated"}, {"reason"}, {"count"},
                   {"duration_ns"});
    events->plan = g_steal_pointer(&plan);
    return 0;
}
