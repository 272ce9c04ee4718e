#include "format/encoder.h"

/* No record has more than a dozen numbers in a column. So the length of a long one takes a byte. */
enum {
    RECORD_SIZE_MAX = 120
};

/* Where the columns end, in variables that the compiler can keep in registers. */
struct pen {
    uint8_t *field, *time, *length;
};

static inline void put_number(struct pen *pen, uint64_t value) {
    pen->field = number_write(pen->field, value);
}

/* Writes a duration in the times column, and returns it as it will be read. */
static inline int64_t put_time(struct pen *pen, int64_t ns) {
    ns = CLAMP(ns, 0, DURATION_MAX_NS - 1);
    pen->time = number_write(pen->time, (uint64_t)ns);
    return ns;
}

static inline struct pen take_pen(struct encoder *encoder, size_t records) {
    return (struct pen){bytes_reserve(&encoder->fields, records * RECORD_SIZE_MAX),
                        bytes_reserve(&encoder->times, records * RECORD_SIZE_MAX)};
}

static inline void return_pen(struct encoder *encoder, struct pen pen) {
    encoder->fields.size = (size_t)(pen.field - encoder->fields.data);
    encoder->times.size = (size_t)(pen.time - encoder->times.data);
}

/* A long record uses the fields column only, so that its length says all that there is to skip. */
static inline void begin_record(struct pen *pen, struct codec *codec, unsigned type, int64_t time_ns) {
    put_number(pen, type);
    codec->time_ns += put_time(pen, time_ns - codec->time_ns);
    pen->length = type >= RECORD_ACCESS ? pen->field++ : NULL;
}

static inline void end_record(const struct pen *pen) {
    if (pen->length)
        *pen->length = (uint8_t)(pen->field - pen->length - 1);
}

static inline void put_waker(struct pen *pen, const struct coded_waker *waker) {
    put_number(pen, waker->kind);
    put_number(pen, waker->number);
    put_number(pen, waker->cpu);
    put_number(pen, waker->task);
}

static inline struct coded_history put_history(struct pen *pen, struct coded_history history) {
    history.blocked_ns = put_time(pen, history.blocked_ns);
    history.waiting_ns = put_time(pen, history.waiting_ns);
    put_waker(pen, &history.waker);
    return history;
}

static inline void put_switch(struct pen *pen, struct codec *codec, const struct flat_record *record) {
    struct coded_history implied = codec_implied_history(codec, record->entry);
    bool differs = memcmp(&record->history, &implied, sizeof implied) != 0;
    put_number(pen, record->detail);
    put_number(pen, record->entry);
    put_number(pen, (record->flag ? SWITCH_VOLUNTARY : 0) | (differs ? SWITCH_HAS_HISTORY : 0));
    if (differs)
        put_history(pen, record->history);
    codec_note_switch(codec, record->detail, record->entry);
}

static inline void put_flat(struct pen *pen, struct codec *codec, const struct flat_record *record) {
    switch (record->type) {
    case RECORD_SWITCH:
        put_switch(pen, codec, record);
        break;
    case RECORD_WAKEUP:
        put_number(pen, record->entry);
        put_waker(pen, &record->history.waker);
        codec_note_wakeup(codec, record->entry, record->history.waker);
        break;
    case RECORD_RUNNING:
        put_number(pen, codec->running = record->entry);
        break;
    case RECORD_OFF_CPU:
        put_number(pen, record->entry);
        put_number(pen, record->flag);
        codec_note_off_cpu(codec, record->entry, record->flag, put_history(pen, record->history));
        break;
    case RECORD_MIGRATE:
        put_number(pen, record->detail);
        /* fall through */
    case RECORD_LEFT:
        put_number(pen, record->entry);
        break;
    case RECORD_INTERRUPT:
        put_number(pen, (uint64_t)record->duration_ns);
        /* fall through */
    case RECORD_LIFE:
        put_number(pen, record->entry);
        put_number(pen, record->detail);
        break;
    default:
        put_number(pen, (uint64_t)record->duration_ns);
        put_number(pen, record->value);
    }
}

void encoder_add_flat(struct encoder *encoder, const struct flat_record *records, size_t count) {
    struct pen pen = take_pen(encoder, count);
    for (const struct flat_record *record = records; record < records + count; record++) {
        begin_record(&pen, &encoder->codec, record->type, record->time_ns);
        put_flat(&pen, &encoder->codec, record);
        end_record(&pen);
    }
    return_pen(encoder, pen);
}

static uint32_t id_of(void *dictionary, enum entry_kind kind, const void *entry) {
    return dictionary_intern(dictionary, kind, entry);
}

static void put_sample(struct pen *pen, struct dictionary_writer *dictionary, const struct record *record) {
    put_number(pen, id_of(dictionary, ENTRY_TASK, record->task));
    put_number(pen, id_of(dictionary, ENTRY_EVENT, record->sample.event));
    put_number(pen, record->sample.flags);
    put_number(pen, record->sample.period);
    put_number(pen, (uint64_t)record->sample.weight_ns);
    put_number(pen, dictionary_intern_stack(dictionary, record->sample.frames, record->sample.frame_count));
}

static void put_other(struct pen *pen, struct dictionary_writer *dictionary, const struct record *record) {
    if (record->type >= RECORD_ACTIVITY && record->type < RECORD_TYPE_COUNT)
        put_number(pen, (uint64_t)record->duration_ns);
    switch (record->type) {
    case RECORD_LOST:
        put_time(pen, record->duration_ns);
        put_number(pen, record->lost.kind);
        put_number(pen, record->lost.count);
        break;
    case RECORD_SAMPLE:
        put_sample(pen, dictionary, record);
        break;
    case RECORD_ACCESS:
        put_number(pen, id_of(dictionary, ENTRY_REGION, record->access.region));
        put_number(pen, record->access.offset);
        put_number(pen, record->access.size);
        put_number(pen, record->access.flags);
        put_number(pen, number_from_signed(record->access.instruction));
        break;
    case RECORD_ACTIVITY:
        put_number(pen, (uint64_t)record->activity.busy_ns);
        put_number(pen, record->activity.switches);
        put_number(pen, record->activity.wakeups);
        put_number(pen, record->activity.migrations);
        break;
    case RECORD_COUNTER:
        put_number(pen, id_of(dictionary, ENTRY_EVENT, record->counter.event));
        put_number(pen, record->counter.value);
        put_number(pen, (uint64_t)record->counter.enabled_ns);
        put_number(pen, (uint64_t)record->counter.running_ns);
        break;
    case RECORD_COST:
        put_number(pen, (uint64_t)record->cost.cpu_ns);
        put_number(pen, record->cost.resident_bytes);
        break;
    default:
        break;
    }
}

void encoder_add(struct encoder *encoder, const struct record *record) {
    struct flat_record flat;
    if (record_flatten(record, id_of, encoder->dictionary, &flat)) {
        encoder_add_flat(encoder, &flat, 1);
        return;
    }
    struct pen pen = take_pen(encoder, 1);
    begin_record(&pen, &encoder->codec, record->type, record->time_ns);
    put_other(&pen, encoder->dictionary, record);
    end_record(&pen);
    return_pen(encoder, pen);
}

void encoder_begin(struct encoder *encoder, struct dictionary_writer *dictionary, int64_t start_ns) {
    codec_begin_block(&encoder->codec, start_ns);
    encoder->dictionary = dictionary;
    encoder->fields.size = encoder->times.size = 0;
}

void encoder_finish(const struct encoder *encoder, struct bytes *out) {
    bytes_put_number(out, encoder->fields.size);
    bytes_put(out, encoder->fields.data, encoder->fields.size);
    bytes_put(out, encoder->times.data, encoder->times.size);
}

void encoder_clear(struct encoder *encoder) {
    g_free(encoder->codec.tasks);
    bytes_clear(&encoder->fields);
    bytes_clear(&encoder->times);
    *encoder = (struct encoder){0};
}
