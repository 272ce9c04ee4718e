#include "format/decoder.h"

#include <errno.h>

static inline uint32_t take_u32(struct decoder *decoder) {
    return (uint32_t)span_number(&decoder->fields);
}

static inline const void *take_entry(struct decoder *decoder, enum entry_kind kind) {
    return dictionary_entry(decoder->dictionary, kind, span_take_id(&decoder->fields, decoder->id_limit));
}

static inline const struct task_info *task_with_id(struct decoder *decoder, uint32_t id) {
    return (const struct task_info *)dictionary_entry(decoder->dictionary, ENTRY_TASK, id);
}

static inline struct waker resolve_waker(struct decoder *decoder, struct coded_waker waker) {
    return (struct waker){waker.kind, waker.number, waker.cpu, task_with_id(decoder, waker.task)};
}

static inline struct offcpu_times resolve_offcpu_times(struct decoder *decoder, struct coded_offcpu_times offcpu) {
    return (struct offcpu_times){offcpu.blocked_ns, offcpu.waiting_ns, resolve_waker(decoder, offcpu.waker)};
}

static void resolve(struct decoder *decoder, const struct coded_record *coded, struct record *record) {
    record->type = coded->type;
    record->time_ns = coded->time_ns;
    record->duration_ns = 0;
    record->task = task_with_id(decoder, coded->task);
    if (coded->type == RECORD_WAKEUP) {
        record->wakeup = resolve_waker(decoder, coded->offcpu.waker);
        return;
    }
    record->context_switch.state = coded->state;
    record->context_switch.voluntary = coded->voluntary;
    record->context_switch.next = task_with_id(decoder, coded->next);
    record->context_switch.offcpu = resolve_offcpu_times(decoder, coded->offcpu);
}

static void take_off_cpu(struct decoder *decoder, struct record *record) {
    uint32_t task = span_take_id(&decoder->fields, decoder->id_limit);
    record->task = task_with_id(decoder, task);
    record->off_cpu.runnable = span_number(&decoder->fields);
    struct coded_offcpu_times offcpu = span_take_offcpu_times(&decoder->fields, &decoder->times, decoder->id_limit);
    record->off_cpu.offcpu = resolve_offcpu_times(decoder, offcpu);
    delta_state_note_off_cpu(&decoder->delta, task, record->off_cpu.runnable, offcpu);
}

static void take_sample(struct decoder *decoder, struct record *record) {
    record->task = take_entry(decoder, ENTRY_TASK);
    record->sample.event = take_entry(decoder, ENTRY_EVENT);
    record->sample.flags = take_u32(decoder);
    record->sample.period = span_number(&decoder->fields);
    record->sample.weight_ns = span_take_duration(&decoder->fields);
    record->sample.stack = span_take_id(&decoder->fields, DICTIONARY_ID_LIMIT);
}

static void take_short_record(struct decoder *decoder, struct record *record) {
    switch (record->type) {
    case RECORD_LOST:
        record->duration_ns = span_take_duration(&decoder->times);
        record->lost.kind = take_u32(decoder);
        record->lost.count = span_number(&decoder->fields);
        break;
    case RECORD_SAMPLE:
        take_sample(decoder, record);
        break;
    case RECORD_SWITCH:
    case RECORD_WAKEUP:
        decoder->fields.failed = true; /* valid ones were handled by decoder_next_coded */
        break;
    case RECORD_RUNNING:
        decoder->delta.running = span_take_id(&decoder->fields, decoder->id_limit);
        record->task = task_with_id(decoder, decoder->delta.running);
        break;
    case RECORD_OFF_CPU:
        take_off_cpu(decoder, record);
        break;
    case RECORD_MIGRATE:
        record->migrate.from_cpu = take_u32(decoder);
        /* fall through */
    default:
        record->task = take_entry(decoder, ENTRY_TASK);
    }
}

static void take_long_fields(struct decoder *decoder, struct record *record) {
    struct span *fields = &decoder->fields;
    if (record->type >= RECORD_ACTIVITY && record->type < RECORD_TYPE_COUNT)
        record->duration_ns = span_take_duration(fields);
    switch (record->type) {
    case RECORD_ACCESS:
        record->access.region = take_entry(decoder, ENTRY_REGION);
        record->access.offset = span_number(fields);
        record->access.size = take_u32(decoder);
        record->access.flags = take_u32(decoder);
        record->access.instruction = span_signed(fields);
        record->access.field = span_left(fields) ? take_u32(decoder) : 0;
        break;
    case RECORD_LIFE:
        record->task = take_entry(decoder, ENTRY_TASK);
        record->life.kind = take_u32(decoder);
        break;
    case RECORD_ACTIVITY:
        record->activity.busy_ns = (int64_t)span_number(fields);
        record->activity.switches = span_number(fields);
        record->activity.wakeups = span_number(fields);
        record->activity.migrations = span_number(fields);
        break;
    case RECORD_COUNTER:
        record->counter.event = take_entry(decoder, ENTRY_EVENT);
        record->counter.value = span_number(fields);
        record->counter.enabled_ns = (int64_t)span_number(fields);
        record->counter.running_ns = (int64_t)span_number(fields);
        break;
    case RECORD_INTERRUPT:
        record->interrupt.source = take_entry(decoder, ENTRY_EVENT);
        record->interrupt.kind = take_u32(decoder);
        break;
    case RECORD_FREQUENCY:
        record->frequency_hz = span_number(fields);
        break;
    case RECORD_COST:
        record->cost.cpu_ns = (int64_t)span_number(fields);
        record->cost.resident_bytes = span_number(fields);
        record->cost.kernel_ns = span_left(fields) ? span_take_duration(fields) : 0;
        break;
    case RECORD_RUNTIME:
        record->task = take_entry(decoder, ENTRY_TASK);
        record->runtime.cause = take_entry(decoder, ENTRY_EVENT);
        record->runtime.work = take_u32(decoder);
        record->runtime.count = take_u32(decoder);
        record->runtime.ns = span_take_duration(fields);
        record->runtime.ago_ns = span_take_duration(fields);
        break;
    case RECORD_DISK:
        record->task = take_entry(decoder, ENTRY_TASK);
        record->disk.device = take_entry(decoder, ENTRY_EVENT);
        record->disk.operation = take_u32(decoder);
        record->disk.requests = take_u32(decoder);
        record->disk.bytes = span_number(fields);
        record->disk.ago_ns = span_take_duration(fields);
        break;
    case RECORD_TOTALS:
        record->task = take_entry(decoder, ENTRY_TASK);
        record->totals.voluntary = take_u32(decoder);
        record->totals.involuntary = take_u32(decoder);
        record->totals.migrations = take_u32(decoder);
        record->totals.running_ns = span_take_duration(fields);
        record->totals.waiting_ns = span_take_duration(fields);
        break;
    default:
        break;
    }
}

static void take_long_record(struct decoder *decoder, struct record *record) {
    struct span data = span_take(&decoder->fields, span_number(&decoder->fields));
    struct span rest = decoder->fields;
    decoder->fields = data;
    take_long_fields(decoder, record);
    rest.failed |= decoder->fields.failed;
    decoder->fields = rest;
}

void decoder_begin(struct decoder *decoder, struct dictionary *dictionary, int64_t start_ns, struct span payload) {
    delta_state_begin_block(&decoder->delta, start_ns);
    decoder->dictionary = dictionary;
    decoder->id_limit = dictionary_entry_limit(dictionary);
    uint64_t length = span_number(&payload);
    decoder->fields = span_take(&payload, length);
    decoder->fields.failed |= payload.failed;
    decoder->times = payload;
}

int decoder_next(struct decoder *decoder, struct record *record) {
    struct delta_state *delta = &decoder->delta;
    while (span_left(&decoder->fields)) {
        if (decoder_next_coded(decoder, INT64_MAX, &decoder->coded)) {
            resolve(decoder, &decoder->coded, record);
            return 1;
        }
        uint64_t type = span_number(&decoder->fields);
        record->type = (enum record_type)MIN(type, RECORD_TYPE_COUNT);
        record->time_ns = delta->time_ns = MIN(delta->time_ns, DURATION_MAX_NS) + span_take_duration(&decoder->times);
        record->duration_ns = 0;
        record->task = NULL;
        if (type < RECORD_ACCESS)
            take_short_record(decoder, record);
        else
            take_long_record(decoder, record);
        if (decoder->fields.failed || decoder->times.failed)
            return -EBADMSG;
        if (type < RECORD_TYPE_COUNT)
            return 1;
    }
    return decoder->fields.failed ? -EBADMSG : 0;
}

void decoder_clear(struct decoder *decoder) {
    g_free(decoder->delta.tasks);
    *decoder = (struct decoder){0};
}
