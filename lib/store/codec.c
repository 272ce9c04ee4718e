/* Each record's layout is written once, in a function that runs in either direction. `encoding` is a constant
 * at both entry points and everything is inlined into them, so neither pays for the other. */
#include "store/codec.h"

#include <errno.h>

#define BOTH_WAYS static inline __attribute__((always_inline))

/* Bounds every duration, so that sums of times from a damaged or forged file cannot overflow. */
#define DURATION_MAX_NS (INT64_C(1) << 60)

enum {
    SWITCH_VOLUNTARY = 1,
    SWITCH_HAS_HISTORY = 2
};

/* A waker, with its task as an id. */
struct coded_waker {
    uint32_t kind, number, cpu, task;
};

struct coded_history {
    int64_t blocked_ns, waiting_ns;
    struct coded_waker waker;
};

/* What this block has said of a task that is off the core. */
struct recollection {
    uint32_t block;
    bool runnable;
    int64_t left_ns, woken_ns;
    struct coded_waker waker;
};

BOTH_WAYS uint64_t code_number(struct codec *codec, bool encoding, uint64_t value) {
    if (!encoding)
        return span_number(&codec->fields_in);
    bytes_put_number(&codec->fields_out, value);
    return value;
}

#define NUMBER(lvalue) ((lvalue) = (typeof(lvalue))code_number(codec, encoding, encoding ? (uint64_t)(lvalue) : 0))

BOTH_WAYS void code_signed(struct codec *codec, bool encoding, int64_t *value) {
    if (encoding)
        bytes_put_signed(&codec->fields_out, *value);
    else
        *value = span_signed(&codec->fields_in);
}

/* A duration in the times column. */
BOTH_WAYS void code_time(struct codec *codec, bool encoding, int64_t *ns) {
    if (encoding)
        bytes_put_number(&codec->times_out, (uint64_t)(*ns = CLAMP(*ns, 0, DURATION_MAX_NS - 1)));
    else
        *ns = (int64_t)(span_number(&codec->times_in) & (DURATION_MAX_NS - 1));
}

BOTH_WAYS uint32_t code_id(struct codec *codec, bool encoding, uint32_t id) {
    uint64_t value = code_number(codec, encoding, id);
    if (value < DICTIONARY_ID_LIMIT)
        return (uint32_t)value;
    codec->fields_in.failed = true;
    return 0;
}

/* Codes a pointer to a dictionary entry, and yields its id. */
#define ENTRY(kind, pointer)                                                                                          \
    ({                                                                                                                \
        uint32_t id_ =                                                                                                \
            code_id(codec, encoding, encoding ? dictionary_intern(codec->writer, kind, (const void *)(pointer)) : 0); \
        if (!encoding)                                                                                                \
            (pointer) = (const void *)dictionary_entry(codec->dictionary, kind, id_);                                 \
        id_;                                                                                                          \
    })

BOTH_WAYS const struct task_info *task_with_id(struct codec *codec, uint32_t id) {
    return (const struct task_info *)dictionary_entry(codec->dictionary, ENTRY_TASK, id);
}

BOTH_WAYS struct coded_waker waker_to_coded(struct codec *codec, const struct waker *waker) {
    return (struct coded_waker){waker->kind, waker->number, waker->cpu,
                                dictionary_intern(codec->writer, ENTRY_TASK, (const void *)waker->task)};
}

BOTH_WAYS struct waker waker_from_coded(struct codec *codec, const struct coded_waker *waker) {
    return (struct waker){waker->kind, waker->number, waker->cpu, task_with_id(codec, waker->task)};
}

BOTH_WAYS struct coded_history history_to_coded(struct codec *codec, const struct history *history) {
    return (struct coded_history){history->blocked_ns, history->waiting_ns, waker_to_coded(codec, &history->waker)};
}

BOTH_WAYS struct history history_from_coded(struct codec *codec, const struct coded_history *history) {
    return (struct history){history->blocked_ns, history->waiting_ns, waker_from_coded(codec, &history->waker)};
}

BOTH_WAYS void code_waker(struct codec *codec, bool encoding, struct coded_waker *waker) {
    NUMBER(waker->kind);
    NUMBER(waker->number);
    NUMBER(waker->cpu);
    waker->task = code_id(codec, encoding, waker->task);
}

BOTH_WAYS void code_history(struct codec *codec, bool encoding, struct coded_history *history) {
    code_time(codec, encoding, &history->blocked_ns);
    code_time(codec, encoding, &history->waiting_ns);
    code_waker(codec, encoding, &history->waker);
}

BOTH_WAYS struct recollection *recall(struct codec *codec, uint32_t task) {
    if (G_UNLIKELY(task >= codec->task_capacity)) {
        size_t capacity = 2 * (size_t)task + 64;
        codec->tasks = g_renew(struct recollection, codec->tasks, capacity);
        memset(codec->tasks + codec->task_capacity, 0, (capacity - codec->task_capacity) * sizeof *codec->tasks);
        codec->task_capacity = capacity;
    }
    return &codec->tasks[task];
}

/* The history that this block's records imply for a task that gets the core now; all zeros if they imply none. */
BOTH_WAYS struct coded_history implied_history(struct codec *codec, uint32_t task) {
    const struct recollection *known = recall(codec, task);
    if (task == 0 || known->block != codec->block || !known->runnable)
        return (struct coded_history){0};
    return (struct coded_history){known->woken_ns - known->left_ns, codec->time_ns - known->woken_ns, known->waker};
}

BOTH_WAYS void code_switch(struct codec *codec, bool encoding, struct record *record) {
    NUMBER(record->context_switch.state);
    uint32_t next = ENTRY(ENTRY_TASK, record->context_switch.next);
    struct coded_history history = implied_history(codec, next);
    unsigned flags = 0;
    if (encoding) {
        struct coded_history actual = history_to_coded(codec, &record->context_switch.history);
        flags = (record->context_switch.voluntary ? SWITCH_VOLUNTARY : 0) |
                (memcmp(&actual, &history, sizeof actual) != 0 ? SWITCH_HAS_HISTORY : 0);
        history = actual;
    }
    if (NUMBER(flags) & SWITCH_HAS_HISTORY)
        code_history(codec, encoding, &history);
    if (!encoding) {
        record->task = task_with_id(codec, codec->running);
        record->context_switch.voluntary = flags & SWITCH_VOLUNTARY;
        record->context_switch.history = history_from_coded(codec, &history);
    }
    *recall(codec, codec->running) = (struct recollection){
        .block = codec->block,
        .runnable = record->context_switch.state == STATE_RUNNABLE,
        .left_ns = codec->time_ns,
        .woken_ns = codec->time_ns,
    };
    codec->running = next;
}

BOTH_WAYS void code_wakeup(struct codec *codec, bool encoding, struct record *record) {
    uint32_t task = ENTRY(ENTRY_TASK, record->task);
    struct coded_waker waker = encoding ? waker_to_coded(codec, &record->wakeup) : (struct coded_waker){0};
    code_waker(codec, encoding, &waker);
    if (!encoding)
        record->wakeup = waker_from_coded(codec, &waker);
    struct recollection *known = recall(codec, task);
    if (!known->runnable)
        *known = (struct recollection){known->block, true, known->left_ns, codec->time_ns, waker};
}

BOTH_WAYS void code_off_cpu(struct codec *codec, bool encoding, struct record *record) {
    uint32_t task = ENTRY(ENTRY_TASK, record->task);
    NUMBER(record->off_cpu.runnable);
    struct coded_history history =
        encoding ? history_to_coded(codec, &record->off_cpu.history) : (struct coded_history){0};
    code_history(codec, encoding, &history);
    if (!encoding)
        record->off_cpu.history = history_from_coded(codec, &history);
    int64_t woken_ns = codec->time_ns - history.waiting_ns;
    *recall(codec, task) = (struct recollection){codec->block, record->off_cpu.runnable, woken_ns - history.blocked_ns,
                                                 woken_ns, history.waker};
}

BOTH_WAYS void code_sample(struct codec *codec, bool encoding, struct record *record) {
    ENTRY(ENTRY_TASK, record->task);
    ENTRY(ENTRY_EVENT, record->sample.event);
    NUMBER(record->sample.flags);
    NUMBER(record->sample.period);
    NUMBER(record->sample.weight_ns);
    record->sample.weight_ns &= DURATION_MAX_NS - 1;
    uint32_t stack =
        encoding ? dictionary_intern_stack(codec->writer, record->sample.frames, record->sample.frame_count) : 0;
    record->sample.stack = code_id(codec, encoding, stack);
}

BOTH_WAYS void code_short_record(struct codec *codec, bool encoding, struct record *record) {
    switch (record->type) {
    case RECORD_LOST:
        code_time(codec, encoding, &record->duration_ns);
        NUMBER(record->lost.kind);
        NUMBER(record->lost.count);
        break;
    case RECORD_SAMPLE:
        code_sample(codec, encoding, record);
        break;
    case RECORD_SWITCH:
        code_switch(codec, encoding, record);
        break;
    case RECORD_WAKEUP:
        code_wakeup(codec, encoding, record);
        break;
    case RECORD_RUNNING:
        codec->running = ENTRY(ENTRY_TASK, record->task);
        break;
    case RECORD_OFF_CPU:
        code_off_cpu(codec, encoding, record);
        break;
    case RECORD_MIGRATE:
        NUMBER(record->migrate.from_cpu);
        /* fall through */
    default:
        ENTRY(ENTRY_TASK, record->task);
    }
}

/* These use the fields column only, so that their length says all that there is to skip. */
BOTH_WAYS void code_long_record(struct codec *codec, bool encoding, struct record *record) {
    switch (record->type) {
    case RECORD_ACCESS:
        ENTRY(ENTRY_REGION, record->access.region);
        NUMBER(record->access.offset);
        NUMBER(record->access.size);
        NUMBER(record->access.flags);
        code_signed(codec, encoding, &record->access.instruction);
        break;
    case RECORD_LIFE:
        ENTRY(ENTRY_TASK, record->task);
        NUMBER(record->life.kind);
        break;
    case RECORD_ACTIVITY:
        NUMBER(record->duration_ns);
        NUMBER(record->activity.busy_ns);
        NUMBER(record->activity.switches);
        NUMBER(record->activity.wakeups);
        NUMBER(record->activity.migrations);
        break;
    case RECORD_COUNTER:
        NUMBER(record->duration_ns);
        ENTRY(ENTRY_EVENT, record->counter.event);
        NUMBER(record->counter.value);
        NUMBER(record->counter.enabled_ns);
        NUMBER(record->counter.running_ns);
        break;
    case RECORD_INTERRUPT:
        NUMBER(record->duration_ns);
        ENTRY(ENTRY_EVENT, record->interrupt.source);
        NUMBER(record->interrupt.kind);
        break;
    case RECORD_FREQUENCY:
        NUMBER(record->duration_ns);
        NUMBER(record->frequency_hz);
        break;
    case RECORD_COST:
        NUMBER(record->duration_ns);
        NUMBER(record->cost.cpu_ns);
        NUMBER(record->cost.resident_bytes);
        break;
    default:
        break;
    }
    record->duration_ns &= DURATION_MAX_NS - 1;
}

static void begin_block(struct codec *codec, int64_t start_ns) {
    codec->time_ns = start_ns;
    codec->running = 0;
    codec->block++;
}

void codec_begin_encoding(struct codec *codec, struct dictionary_writer *writer, int64_t start_ns) {
    begin_block(codec, start_ns);
    codec->writer = writer;
    codec->fields_out.size = codec->times_out.size = 0;
}

void codec_encode(struct codec *codec, const struct record *record) {
    struct record copy = *record;
    int64_t step_ns = record->time_ns - codec->time_ns;
    bytes_put_number(&codec->fields_out, record->type);
    code_time(codec, true, &step_ns);
    codec->time_ns += step_ns;
    if (record->type < RECORD_ACCESS) {
        code_short_record(codec, true, &copy);
        return;
    }
    /* No long record has more than a dozen numbers, so its length takes one byte. */
    size_t length_at = codec->fields_out.size;
    bytes_put_number(&codec->fields_out, 0);
    code_long_record(codec, true, &copy);
    codec->fields_out.data[length_at] = (uint8_t)(codec->fields_out.size - length_at - 1);
}

void codec_finish_encoding(const struct codec *codec, struct bytes *out) {
    bytes_put_number(out, codec->fields_out.size);
    bytes_put(out, codec->fields_out.data, codec->fields_out.size);
    bytes_put(out, codec->times_out.data, codec->times_out.size);
}

void codec_begin_decoding(struct codec *codec, struct dictionary *dictionary, int64_t start_ns, struct span payload) {
    begin_block(codec, start_ns);
    codec->dictionary = dictionary;
    uint64_t length = span_number(&payload);
    codec->fields_in = span_take(&payload, length);
    codec->fields_in.failed |= payload.failed;
    codec->times_in = payload;
}

static void decode_long_record(struct codec *codec, struct record *record) {
    struct span body = span_take(&codec->fields_in, span_number(&codec->fields_in));
    struct span rest = codec->fields_in;
    codec->fields_in = body;
    code_long_record(codec, false, record);
    rest.failed |= codec->fields_in.failed;
    codec->fields_in = rest;
}

int codec_decode(struct codec *codec, struct record *record) {
    while (span_left(&codec->fields_in)) {
        uint64_t type = span_number(&codec->fields_in);
        int64_t step_ns = 0;
        code_time(codec, false, &step_ns);
        record->type = (enum record_type)MIN(type, RECORD_TYPE_COUNT);
        record->time_ns = codec->time_ns = MIN(codec->time_ns, DURATION_MAX_NS) + step_ns;
        record->duration_ns = 0;
        record->task = NULL;
        if (type < RECORD_ACCESS)
            code_short_record(codec, false, record);
        else
            decode_long_record(codec, record);
        if (codec->fields_in.failed || codec->times_in.failed)
            return -EBADMSG;
        if (type < RECORD_TYPE_COUNT)
            return 1;
    }
    return codec->fields_in.failed ? -EBADMSG : 0;
}

void codec_clear(struct codec *codec) {
    g_free(codec->tasks);
    bytes_clear(&codec->fields_out);
    bytes_clear(&codec->times_out);
    *codec = (struct codec){0};
}
