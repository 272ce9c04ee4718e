/* Decodes the payload of a block into records. Switches and wake-ups are nearly all that a busy host writes, so they
 * also have an inline fast path, which gives tasks as ids. */
#pragma once

#include "format/delta_state.h"

/* A SWITCH or a WAKEUP. For a WAKEUP, `next`, `state`, `voluntary` and the durations in `offcpu` are not set. */
struct coded_record {
    enum record_type type;
    int64_t time_ns;
    uint32_t task, next, state;
    bool voluntary;
    struct coded_offcpu_times offcpu;
};

/* All zeros is a decoder with no block. */
struct decoder {
    struct delta_state delta;
    struct dictionary *dictionary;
    struct span fields, times;
    uint32_t id_limit;         /* valid entry ids are below this */
    struct coded_record coded; /* the last switch or wake-up that decoder_next gave */
};

/* Starts on a payload, which must outlive the decoding. */
void decoder_begin(struct decoder *decoder, struct dictionary *dictionary, int64_t start_ns, struct span payload);

/* The next record of a known type: 1, or 0 at the end, or -EBADMSG. Pointers in it live as long as the dictionary. */
int decoder_next(struct decoder *decoder, struct record *record);

/* How much of the payload is still to be decoded. */
static inline size_t decoder_size_left(const struct decoder *decoder) {
    return span_left(&decoder->fields) + span_left(&decoder->times);
}

void decoder_clear(struct decoder *decoder);

/* Decodes up to 4 bytes without a loop, whose branches would be mispredicted since the lengths follow no pattern. */
static inline int64_t span_take_duration(struct span *column) {
    uint32_t word = UINT32_MAX;
    if (G_LIKELY(span_left(column) >= sizeof word))
        memcpy(&word, column->at, sizeof word);
    word = GUINT32_FROM_LE(word);
    uint32_t last_bytes = ~word & 0x80808080;
    if (G_UNLIKELY(!last_bytes))
        return (int64_t)(span_number(column) & (DURATION_MAX_NS - 1));
    column->at += (unsigned)__builtin_ctz(last_bytes) / 8 + 1;
    word &= last_bytes ^ (last_bytes - 1);
    word = (word & 0x007f007f) | (word & 0x7f007f00) >> 1;
    return (word & 0x3fff) | (word & 0x3fff0000) >> 2;
}

static inline uint32_t span_take_id(struct span *fields, uint32_t limit) {
    uint64_t value = span_number(fields);
    if (G_LIKELY(value < limit))
        return (uint32_t)value;
    fields->failed = true;
    return 0;
}

static inline struct coded_waker span_take_waker(struct span *fields, uint32_t id_limit) {
    struct coded_waker waker;
    waker.kind = (uint32_t)span_number(fields);
    waker.number = (uint32_t)span_number(fields);
    waker.cpu = (uint32_t)span_number(fields);
    waker.task = span_take_id(fields, id_limit);
    return waker;
}

static inline struct coded_offcpu_times span_take_offcpu_times(struct span *fields, struct span *times,
                                                               uint32_t id_limit) {
    struct coded_offcpu_times offcpu;
    offcpu.blocked_ns = span_take_duration(times);
    offcpu.waiting_ns = span_take_duration(times);
    offcpu.waker = span_take_waker(fields, id_limit);
    return offcpu;
}

/* Consumes the next record if it is a valid switch or wake-up no later than `until_ns`; else returns false. */
static inline bool decoder_next_coded(struct decoder *decoder, int64_t until_ns, struct coded_record *record) {
    struct delta_state *delta = &decoder->delta;
    struct span fields = {decoder->fields.at, decoder->fields.end}, times = {decoder->times.at, decoder->times.end};
    uint64_t type = span_number(&fields), flags = 0;
    record->time_ns = MIN(delta->time_ns, DURATION_MAX_NS) + span_take_duration(&times);
    if (type == RECORD_SWITCH) {
        record->task = delta->running;
        record->state = (uint32_t)span_number(&fields);
        record->next = span_take_id(&fields, decoder->id_limit);
        flags = span_number(&fields);
        record->voluntary = flags & SWITCH_VOLUNTARY;
        if (flags & SWITCH_HAS_OFFCPU_TIMES)
            record->offcpu = span_take_offcpu_times(&fields, &times, decoder->id_limit);
    } else if (type == RECORD_WAKEUP) {
        record->task = span_take_id(&fields, decoder->id_limit);
        record->offcpu.waker = span_take_waker(&fields, decoder->id_limit);
    } else {
        return false;
    }
    if (G_UNLIKELY(fields.failed || times.failed || record->time_ns > until_ns))
        return false;
    decoder->fields.at = fields.at;
    decoder->times.at = times.at;
    delta->time_ns = record->time_ns;
    record->type = (enum record_type)type;
    if (type == RECORD_WAKEUP) {
        delta_state_note_wakeup(delta, record->task, record->offcpu.waker);
        return true;
    }
    if (!(flags & SWITCH_HAS_OFFCPU_TIMES))
        record->offcpu = delta_state_implied_times(delta, record->next);
    delta_state_note_switch(delta, record->state, record->next);
    return true;
}
