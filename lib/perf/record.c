#include "perf/record.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

enum {
    BUILD_ID_MAX = 20,
    BRANCH_WORDS = 3,
    BRANCH_COUNTERS = 1 << 19 /* PERF_SAMPLE_BRANCH_COUNTERS, from Linux 6.8 */
};

static struct span take_words(struct span *body, uint64_t count) {
    return span_take(body, MIN(count, UINT32_MAX) * sizeof(uint64_t));
}

static uint64_t take_if(struct span *body, uint64_t present) {
    return present ? span_u64(body) : 0;
}

static const char *take_string(struct span *body) {
    if (span_left(body) && memchr(body->at, 0, span_left(body)))
        return (const char *)body->at;
    body->failed = true;
    return "";
}

static void take_task(struct span *body, struct perf_record *record) {
    record->pid = span_u32(body);
    record->tid = span_u32(body);
}

static void skip_counter_values(struct span *body, uint64_t format) {
    uint64_t count = format & PERF_FORMAT_GROUP ? span_u64(body) : 1;
    uint64_t times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    uint64_t extras = format & (PERF_FORMAT_ID | PERF_FORMAT_LOST);
    take_words(body, (uint64_t)__builtin_popcountll(times));
    take_words(body, MIN(count, UINT32_MAX) * (1 + (uint64_t)__builtin_popcountll(extras)));
}

static void skip_branches(struct span *body, uint64_t type) {
    uint64_t count = span_u64(body);
    take_if(body, type & PERF_SAMPLE_BRANCH_HW_INDEX);
    take_words(body, MIN(count, UINT32_MAX) * (type & BRANCH_COUNTERS ? BRANCH_WORDS + 1 : BRANCH_WORDS));
}

static void take_user_state(const struct perf_event_attr *attr, struct span *body, struct perf_sample *sample) {
    sample->register_abi = take_if(body, attr->sample_type & PERF_SAMPLE_REGS_USER);
    if (sample->register_abi)
        sample->registers = take_words(body, (uint64_t)__builtin_popcountll(attr->sample_regs_user));
    uint64_t reserved = take_if(body, attr->sample_type & PERF_SAMPLE_STACK_USER);
    if (reserved) {
        struct span stack = span_take(body, reserved);
        uint64_t filled = span_u64(body);
        sample->stack = span_take(&stack, MIN(filled, span_left(&stack)));
    }
}

static void parse_sample(const struct perf_event_attr *attr, struct span *body, struct perf_record *record) {
    uint64_t type = attr->sample_type;
    struct perf_sample *sample = &record->sample;
    take_if(body, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = take_if(body, type & PERF_SAMPLE_IP);
    if (type & PERF_SAMPLE_TID)
        take_task(body, record);
    record->time_ns = (int64_t)take_if(body, type & PERF_SAMPLE_TIME);
    sample->address = take_if(body, type & PERF_SAMPLE_ADDR);
    take_if(body, type & PERF_SAMPLE_ID);
    take_if(body, type & PERF_SAMPLE_STREAM_ID);
    record->cpu = (uint32_t)take_if(body, type & PERF_SAMPLE_CPU);
    sample->period = type & PERF_SAMPLE_PERIOD ? span_u64(body) : attr->freq ? 1 : attr->sample_period;
    if (type & PERF_SAMPLE_READ)
        skip_counter_values(body, attr->read_format);
    sample->chain = take_words(body, take_if(body, type & PERF_SAMPLE_CALLCHAIN));
    sample->raw = span_take(body, type & PERF_SAMPLE_RAW ? span_u32(body) : 0);
    if (type & PERF_SAMPLE_BRANCH_STACK)
        skip_branches(body, attr->branch_sample_type);
    take_user_state(attr, body, sample);
    sample->weight = take_if(body, type & PERF_SAMPLE_WEIGHT_TYPE);
    if (type & PERF_SAMPLE_WEIGHT_STRUCT)
        sample->weight = (uint32_t)sample->weight;
    sample->data_source = take_if(body, type & PERF_SAMPLE_DATA_SRC);
    take_if(body, type & PERF_SAMPLE_TRANSACTION);
    if (take_if(body, type & PERF_SAMPLE_REGS_INTR))
        sample->interrupted_registers = take_words(body, (uint64_t)__builtin_popcountll(attr->sample_regs_intr));
}

/* Every record but a sample ends with a struct sample_id. Parses it and removes it from `body`. */
static void take_sample_id(const struct perf_event_attr *attr, struct span *body, struct perf_record *record) {
    uint64_t type = attr->sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                         PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    size_t size = sizeof(uint64_t) * (size_t)__builtin_popcountll(type);
    struct span trailer = *body;
    *body = span_take(&trailer, span_left(body) - size);
    if (type & PERF_SAMPLE_TID)
        take_task(&trailer, record);
    record->time_ns = (int64_t)take_if(&trailer, type & PERF_SAMPLE_TIME);
    take_if(&trailer, type & PERF_SAMPLE_ID);
    take_if(&trailer, type & PERF_SAMPLE_STREAM_ID);
    record->cpu = (uint32_t)take_if(&trailer, type & PERF_SAMPLE_CPU);
}

static void take_file_identity(struct span *body, uint16_t misc, struct perf_mapping *mapping) {
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint32_t size = span_u32(body) & 0xff;
        struct span field = span_take(body, BUILD_ID_MAX);
        mapping->build_id = span_take(&field, MIN(size, BUILD_ID_MAX));
        return;
    }
    uint32_t major = span_u32(body), minor = span_u32(body);
    mapping->device = makedev(major, minor);
    mapping->inode = span_u64(body);
    mapping->generation = span_u64(body);
}

static void parse_mapping(struct span *body, struct perf_record *record) {
    struct perf_mapping *mapping = &record->mapping;
    take_task(body, record);
    mapping->start = span_u64(body);
    mapping->size = span_u64(body);
    mapping->file_offset = span_u64(body);
    if (record->type == PERF_RECORD_MMAP2) {
        take_file_identity(body, record->misc, mapping);
        mapping->protection = span_u32(body);
        mapping->flags = span_u32(body);
    } else {
        mapping->protection = PROT_READ | (record->misc & PERF_RECORD_MISC_MMAP_DATA ? PROT_WRITE : PROT_EXEC);
    }
    mapping->path = take_string(body);
    record->type = PERF_RECORD_MMAP2;
}

static void parse_sideband_record(struct span *body, struct perf_record *record) {
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        parse_mapping(body, record);
        break;
    case PERF_RECORD_COMM:
        take_task(body, record);
        record->comm = take_string(body);
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        record->pid = span_u32(body);
        record->task.parent_pid = span_u32(body);
        record->tid = span_u32(body);
        record->task.parent_tid = span_u32(body);
        break;
    case PERF_RECORD_SWITCH_CPU_WIDE:
        record->other.pid = span_u32(body);
        record->other.tid = span_u32(body);
        break;
    case PERF_RECORD_LOST:
        span_u64(body);
        /* fall through */
    case PERF_RECORD_LOST_SAMPLES:
        record->lost = span_u64(body);
        break;
    case PERF_DEFERRED_CHAIN_RECORD:
        record->deferred.cookie = span_u64(body);
        record->deferred.chain = take_words(body, span_u64(body));
        break;
    case PERF_RECORD_KSYMBOL:
        record->ksymbol.address = span_u64(body);
        record->ksymbol.size = span_u32(body);
        record->ksymbol.removed = (span_u32(body) >> 16) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
        record->ksymbol.name = take_string(body);
        break;
    default:
        break;
    }
}

int perf_record_parse(const struct perf_event_attr *attr, struct span raw, struct perf_record *record) {
    struct perf_event_header header;
    span_read(&raw, &header, sizeof header);
    memset(record, 0, sizeof *record);
    record->type = header.type;
    record->misc = header.misc;
    if (header.type == PERF_RECORD_SAMPLE) {
        parse_sample(attr, &raw, record);
    } else {
        if (attr->sample_id_all && !raw.failed)
            take_sample_id(attr, &raw, record);
        parse_sideband_record(&raw, record);
    }
    return raw.failed ? -EBADMSG : 0;
}
