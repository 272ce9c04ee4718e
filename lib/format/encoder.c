#include "format/encoder.h"

/* No record has more than a dozen numbers in a column, so the length prefix of a long record fits in one byte. */
enum {
    RECORD_SIZE_MAX = 120
};

/* Where the columns end, in variables that the compiler can keep in registers. */
struct column_cursors {
    uint8_t *field, *time, *length;
};

static inline void put_number(struct column_cursors *cursors, uint64_t value) {
    cursors->field = number_write(cursors->field, value);
}

/* Writes a duration in the times column, and returns it as it will be read. */
static inline int64_t put_time(struct column_cursors *cursors, int64_t ns) {
    ns = CLAMP(ns, 0, DURATION_MAX_NS - 1);
    cursors->time = number_write(cursors->time, (uint64_t)ns);
    return ns;
}

static inline struct column_cursors take_cursors(struct encoder *encoder, size_t records) {
    return (struct column_cursors){bytes_reserve(&encoder->fields, records * RECORD_SIZE_MAX),
                                   bytes_reserve(&encoder->times, records * RECORD_SIZE_MAX)};
}

static inline void return_cursors(struct encoder *encoder, struct column_cursors cursors) {
    encoder->fields.size = (size_t)(cursors.field - encoder->fields.data);
    encoder->times.size = (size_t)(cursors.time - encoder->times.data);
}

/* A long record's data is all in the fields column, so that a reader can skip it by its length prefix. */
static inline void begin_record(struct column_cursors *cursors, struct delta_state *delta, unsigned type,
                                int64_t time_ns) {
    put_number(cursors, type);
    delta->time_ns += put_time(cursors, time_ns - delta->time_ns);
    cursors->length = type >= RECORD_ACCESS ? cursors->field++ : NULL;
}

static inline void end_record(const struct column_cursors *cursors) {
    if (cursors->length)
        *cursors->length = (uint8_t)(cursors->field - cursors->length - 1);
}

static inline void put_waker(struct column_cursors *cursors, const struct coded_waker *waker) {
    put_number(cursors, waker->kind);
    put_number(cursors, waker->number);
    put_number(cursors, waker->cpu);
    put_number(cursors, waker->task);
}

static inline struct coded_offcpu_times put_offcpu_times(struct column_cursors *cursors,
                                                         struct coded_offcpu_times offcpu) {
    offcpu.blocked_ns = put_time(cursors, offcpu.blocked_ns);
    offcpu.waiting_ns = put_time(cursors, offcpu.waiting_ns);
    put_waker(cursors, &offcpu.waker);
    return offcpu;
}

static inline void put_switch(struct column_cursors *cursors, struct delta_state *delta,
                              const struct queued_record *record) {
    struct coded_offcpu_times implied = delta_state_implied_times(delta, record->entry);
    bool differs = memcmp(&record->offcpu, &implied, sizeof implied) != 0;
    put_number(cursors, record->detail);
    put_number(cursors, record->entry);
    put_number(cursors, (record->flag ? SWITCH_VOLUNTARY : 0) | (differs ? SWITCH_HAS_OFFCPU_TIMES : 0));
    if (differs)
        put_offcpu_times(cursors, record->offcpu);
    delta_state_note_switch(delta, record->detail, record->entry);
}

static inline void put_queued(struct column_cursors *cursors, struct delta_state *delta,
                              const struct queued_record *record) {
    switch (record->type) {
    case RECORD_SWITCH:
        put_switch(cursors, delta, record);
        break;
    case RECORD_WAKEUP:
        put_number(cursors, record->entry);
        put_waker(cursors, &record->offcpu.waker);
        delta_state_note_wakeup(delta, record->entry, record->offcpu.waker);
        break;
    case RECORD_RUNNING:
        put_number(cursors, delta->running = record->entry);
        break;
    case RECORD_OFF_CPU:
        put_number(cursors, record->entry);
        put_number(cursors, record->flag);
        delta_state_note_off_cpu(delta, record->entry, record->flag, put_offcpu_times(cursors, record->offcpu));
        break;
    case RECORD_MIGRATE:
        put_number(cursors, record->detail);
        /* fall through */
    case RECORD_LEFT:
        put_number(cursors, record->entry);
        break;
    case RECORD_INTERRUPT:
        put_number(cursors, (uint64_t)record->duration_ns);
        /* fall through */
    case RECORD_LIFE:
        put_number(cursors, record->entry);
        put_number(cursors, record->detail);
        break;
    default:
        put_number(cursors, (uint64_t)record->duration_ns);
        put_number(cursors, record->value);
    }
}

void encoder_add_queued(struct encoder *encoder, const struct queued_record *records, size_t count) {
    struct column_cursors cursors = take_cursors(encoder, count);
    for (const struct queued_record *record = records; record < records + count; record++) {
        begin_record(&cursors, &encoder->delta, record->type, record->time_ns);
        put_queued(&cursors, &encoder->delta, record);
        end_record(&cursors);
    }
    return_cursors(encoder, cursors);
}

static uint32_t id_of(void *dictionary, enum entry_kind kind, const void *entry) {
    return dictionary_intern(dictionary, kind, entry);
}

static void put_sample(struct column_cursors *cursors, struct dictionary_writer *dictionary,
                       const struct record *record) {
    put_number(cursors, id_of(dictionary, ENTRY_TASK, record->task));
    put_number(cursors, id_of(dictionary, ENTRY_EVENT, record->sample.event));
    put_number(cursors, record->sample.flags);
    put_number(cursors, record->sample.period);
    put_number(cursors, (uint64_t)record->sample.weight_ns);
    put_number(cursors, dictionary_intern_stack(dictionary, record->sample.frames, record->sample.frame_count));
}

static void put_other(struct column_cursors *cursors, struct dictionary_writer *dictionary,
                      const struct record *record) {
    if (record->type >= RECORD_ACTIVITY && record->type < RECORD_TYPE_COUNT)
        put_number(cursors, (uint64_t)record->duration_ns);
    switch (record->type) {
    case RECORD_LOST:
        put_time(cursors, record->duration_ns);
        put_number(cursors, record->lost.kind);
        put_number(cursors, record->lost.count);
        break;
    case RECORD_SAMPLE:
        put_sample(cursors, dictionary, record);
        break;
    case RECORD_ACCESS:
        put_number(cursors, id_of(dictionary, ENTRY_REGION, record->access.region));
        put_number(cursors, record->access.offset);
        put_number(cursors, record->access.size);
        put_number(cursors, record->access.flags);
        put_number(cursors, number_from_signed(record->access.instruction));
        if (record->access.field)
            put_number(cursors, record->access.field);
        break;
    case RECORD_ACTIVITY:
        put_number(cursors, (uint64_t)record->activity.busy_ns);
        put_number(cursors, record->activity.switches);
        put_number(cursors, record->activity.wakeups);
        put_number(cursors, record->activity.migrations);
        break;
    case RECORD_COUNTER:
        put_number(cursors, id_of(dictionary, ENTRY_EVENT, record->counter.event));
        put_number(cursors, record->counter.value);
        put_number(cursors, (uint64_t)record->counter.enabled_ns);
        put_number(cursors, (uint64_t)record->counter.running_ns);
        break;
    case RECORD_COST:
        put_number(cursors, (uint64_t)record->cost.cpu_ns);
        put_number(cursors, record->cost.resident_bytes);
        put_number(cursors, (uint64_t)record->cost.kernel_ns);
        break;
    case RECORD_RUNTIME:
        put_number(cursors, id_of(dictionary, ENTRY_TASK, record->task));
        put_number(cursors, id_of(dictionary, ENTRY_EVENT, record->runtime.cause));
        put_number(cursors, record->runtime.work);
        put_number(cursors, record->runtime.count);
        put_number(cursors, (uint64_t)record->runtime.ns);
        put_number(cursors, (uint64_t)record->runtime.ago_ns);
        break;
    case RECORD_DISK:
        put_number(cursors, id_of(dictionary, ENTRY_TASK, record->task));
        put_number(cursors, id_of(dictionary, ENTRY_EVENT, record->disk.device));
        put_number(cursors, record->disk.operation);
        put_number(cursors, record->disk.requests);
        put_number(cursors, record->disk.bytes);
        put_number(cursors, (uint64_t)record->disk.ago_ns);
        break;
    case RECORD_TOTALS:
        put_number(cursors, id_of(dictionary, ENTRY_TASK, record->task));
        put_number(cursors, record->totals.voluntary);
        put_number(cursors, record->totals.involuntary);
        put_number(cursors, record->totals.migrations);
        put_number(cursors, (uint64_t)record->totals.running_ns);
        put_number(cursors, (uint64_t)record->totals.waiting_ns);
        break;
    default:
        break;
    }
}

void encoder_add(struct encoder *encoder, const struct record *record) {
    struct queued_record queued;
    if (queued_record_from(record, id_of, encoder->dictionary, &queued)) {
        encoder_add_queued(encoder, &queued, 1);
        return;
    }
    struct column_cursors cursors = take_cursors(encoder, 1);
    begin_record(&cursors, &encoder->delta, record->type, record->time_ns);
    put_other(&cursors, encoder->dictionary, record);
    end_record(&cursors);
    return_cursors(encoder, cursors);
}

void encoder_begin(struct encoder *encoder, struct dictionary_writer *dictionary, int64_t start_ns) {
    delta_state_begin_block(&encoder->delta, start_ns);
    encoder->dictionary = dictionary;
    encoder->fields.size = encoder->times.size = 0;
}

void encoder_finish(const struct encoder *encoder, struct bytes *out) {
    bytes_put_number(out, encoder->fields.size);
    bytes_put(out, encoder->fields.data, encoder->fields.size);
    bytes_put(out, encoder->times.data, encoder->times.size);
}

void encoder_clear(struct encoder *encoder) {
    g_free(encoder->delta.tasks);
    bytes_clear(&encoder->fields);
    bytes_clear(&encoder->times);
    *encoder = (struct encoder){0};
}
