#include "import/perf_data_header.h"

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "perf/event.h"

enum {
    PIPE_HEADER_SIZE = 16,
    EVENTS_MAX = 4096,
    IDS_MAX = 1 << 21, /* perf had a descriptor open for each */
    BUILD_IDS_SIZE_MAX = 128 << 20,
    BUILD_ID_COST = 128,
    SECTION_SIZE_MAX = 64 << 20,
    FORMATS_SIZE_MAX = 8 << 20,
    FORMAT_SIZE_MAX = 4096,
    TRACEPOINTS_MAX = 256,
    TEXT_MAX = 256,
    ARGUMENTS_MAX = 64,
    BUILD_ID_MAX = 20,
    BUILD_ID_FIELD = 24,
    MISC_BUILD_ID_SIZE = 1 << 15,
    UPDATE_NAME = 2
};

enum feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_ARCH = 6,
    FEATURE_NRCPUS = 7,
    FEATURE_CMDLINE = 11,
    FEATURE_EVENT_DESC = 12,
    FEATURE_SAMPLE_TIME = 21,
    FEATURE_DIR_FORMAT = 24,
    FEATURE_CLOCK_DATA = 29,
    FEATURE_LIMIT = 256
};

struct perf_file_section {
    uint64_t offset, size;
};

struct file_header {
    char magic[PERF_DATA_MAGIC_SIZE];
    uint64_t size, attr_size;
    struct perf_file_section attrs, data, event_types;
    uint64_t features[FEATURE_LIMIT / 64];
};
_Static_assert(sizeof(struct file_header) == 104, "the header is perf's");

static bool starts_with(struct span start, const char *magic) {
    return span_left(&start) >= strlen(magic) && memcmp(start.at, magic, strlen(magic)) == 0;
}

int perf_data_check_magic(struct span start, GError **error) {
    static const char *const kinds[][2] = {
        {"2ELIFREP", "a perf recording from a big-endian machine, which ringside cannot read"},
        {"PERFFILE", "a perf recording in the format of version 1, which ringside cannot read"},
        {"\177ELF", "an ELF file, not a perf recording"},
        {"\037\213", "a gzip file; unpack it first"},
        {"\050\265\057\375", "a zstd file; unpack it first"},
        {"\3757zXZ", "an xz file; unpack it first"},
        {"BZh", "a bzip2 file; unpack it first"},
        {"PK\003\004", "a zip archive; unpack it first"},
        {"RSBK", "one of ringside's own files, not a perf recording; --store reads a bundle"},
        {"FLR", "a Java Flight Recorder file, not a perf recording"},
        {"DTiJ", "a jitdump file, not a perf recording"},
    };
    if (starts_with(start, "PERFILE2"))
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (starts_with(start, kinds[i][0]))
            return error_set(error, EMEDIUMTYPE, "it is %s", kinds[i][1]);
    return error_set(error, EMEDIUMTYPE, "it is %snot a perf recording; give the file that 'perf record' wrote",
                     !span_left(&start)                                                     ? "empty, "
                     : g_utf8_validate_len((const char *)start.at, span_left(&start), NULL) ? "text, "
                                                                                            : "");
}

static struct perf_data_event *event_at(const struct perf_data *data, unsigned index) {
    return data->events->pdata[index];
}

/* perf_event_attr grows at its end, so a newer one is truncated and an older one padded with zeros. */
static void add_event(struct perf_data *data, struct span attr, struct span ids) {
    if (span_left(&attr) < PERF_ATTR_SIZE_VER0 || data->events->len > EVENTS_MAX)
        return;
    struct perf_data_event *event = g_new0(struct perf_data_event, 1);
    memcpy(&event->attr, attr.at, MIN(span_left(&attr), sizeof event->attr));
    event->index = data->events->len;
    event->name = perf_event_name(&event->attr);
    g_ptr_array_add(data->events, event);
    while (span_left(&ids) && data->event_numbers.count <= IDS_MAX)
        *u128_map_at(&data->event_numbers, span_u64(&ids), 0) = data->events->len;
}

static char *dup_string(struct span field, size_t max) {
    return span_left(&field) ? g_strndup((const char *)field.at, MIN(span_left(&field), max)) : NULL;
}

static char *parse_string(struct span *input) {
    return dup_string(span_take(input, span_u32(input)), TEXT_MAX);
}

static void replace_string(char **field, char *text) {
    g_free(text ? *field : NULL);
    *field = text ?: *field;
}

static void parse_build_id(struct perf_data *data, struct span *input) {
    struct perf_event_header header;
    span_read(input, &header, sizeof header);
    struct span payload = span_take(input, header.size - sizeof header);
    uint8_t id[BUILD_ID_FIELD];
    span_u32(&payload);
    span_read(&payload, id, sizeof id);
    size_t size = header.misc & MISC_BUILD_ID_SIZE ? MIN(id[BUILD_ID_MAX], BUILD_ID_MAX) : BUILD_ID_MAX;
    /* An older perf pads a shorter id with zeros. */
    while (!(header.misc & MISC_BUILD_ID_SIZE) && size && memcmp(id + size - 4, "\0\0\0", 4) == 0)
        size -= 4;
    unsigned mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (!span_left(&payload) || !size || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    data->build_ids_size += BUILD_ID_COST + span_left(&payload);
    if (data->build_ids_size <= BUILD_IDS_SIZE_MAX)
        g_hash_table_insert(data->build_ids, dup_string(payload, PATH_MAX), hex_encode(id, size));
}

static void parse_event_names(struct perf_data *data, struct span input) {
    uint32_t count = span_u32(&input), attr_size = span_u32(&input);
    for (unsigned i = 0; i < MIN(count, data->events->len); i++) {
        span_take(&input, attr_size);
        uint64_t id_count = span_u32(&input);
        replace_string(&event_at(data, i)->name, parse_string(&input));
        span_take(&input, id_count * sizeof(uint64_t));
    }
}

/* Among other things, the tracing data has each tracepoint's file `format`, which starts with its name and id. */
static void parse_formats(struct perf_data *data, struct span input) {
    input = span_take(&input, MIN(span_left(&input), FORMATS_SIZE_MAX));
    for (unsigned i = 0, searched = 0; input.at && i < data->events->len && searched < TRACEPOINTS_MAX; i++) {
        if (event_at(data, i)->attr.type != PERF_TYPE_TRACEPOINT)
            continue;
        searched++;
        g_autofree char *start = g_strdup_printf("\nID: %llu\nformat:", event_at(data, i)->attr.config);
        const uint8_t *found = memmem(input.at, span_left(&input), start, strlen(start));
        if (found)
            replace_string(&event_at(data, i)->format, dup_string((struct span){found, input.end}, FORMAT_SIZE_MAX));
    }
}

static void parse_feature(struct perf_data *data, uint64_t feature, struct span input) {
    switch (feature) {
    case FEATURE_TRACING_DATA:
        parse_formats(data, input);
        break;
    case FEATURE_BUILD_ID:
        while (span_left(&input))
            parse_build_id(data, &input);
        break;
    case FEATURE_HOSTNAME:
        replace_string(&data->host, parse_string(&input));
        break;
    case FEATURE_ARCH:
        replace_string(&data->architecture, parse_string(&input));
        break;
    case FEATURE_NRCPUS:
        data->cpu_count = span_u32(&input);
        break;
    case FEATURE_CMDLINE:
        span_u32(&input);
        for (char *argument; data->command->len < ARGUMENTS_MAX && (argument = parse_string(&input));)
            g_ptr_array_add(data->command, argument);
        break;
    case FEATURE_EVENT_DESC:
        parse_event_names(data, input);
        break;
    case FEATURE_SAMPLE_TIME:
        data->first_sample_ns = (int64_t)span_u64(&input);
        break;
    case FEATURE_CLOCK_DATA: {
        span_u64(&input); /* a version and the clock's id */
        uint64_t wall_ns = span_u64(&input);
        data->wall_offset_ns = (int64_t)(wall_ns - span_u64(&input));
        break;
    }
    default:
        break;
    }
}

static void parse_header_record(void *context, struct span raw) {
    struct perf_data *data = context;
    struct span payload = raw;
    struct perf_event_header header;
    span_read(&payload, &header, sizeof header);
    if (header.type == PERF_DATA_ATTR) {
        struct span start = payload;
        span_u32(&start);
        struct span attr = span_take(&payload, span_u32(&start) ?: PERF_ATTR_SIZE_VER0);
        add_event(data, attr, payload);
    } else if (header.type == PERF_DATA_FEATURE) {
        uint64_t feature = span_u64(&payload);
        parse_feature(data, feature, payload);
    } else if (header.type == PERF_DATA_BUILD_ID) {
        parse_build_id(data, &raw);
    } else if (header.type == PERF_DATA_EVENT_UPDATE && span_u64(&payload) == UPDATE_NAME) {
        uint32_t number = u128_map_get(&data->event_numbers, span_u64(&payload), 0);
        if (number)
            replace_string(&event_at(data, number - 1)->name, dup_string(payload, TEXT_MAX));
    }
}

/* A failed span if the file does not hold the section. */
static struct span read_section(const struct perf_data *data, struct perf_file_section section, struct bytes *buffer) {
    if (section.size > SECTION_SIZE_MAX ||
        fd_read_at(data->fd, bytes_reserve(buffer, section.size), section.size, section.offset) < 0)
        return (struct span){.failed = true};
    return span_of(buffer->data, section.size);
}

static void read_events(struct perf_data *data, const struct file_header *header) {
    auto_bytes struct bytes table = {0}, ids = {0};
    struct span attrs = read_section(data, header->attrs, &table);
    uint64_t ids_size = 0;
    while (header->attr_size >= PERF_ATTR_SIZE_VER0 + sizeof(struct perf_file_section) &&
           span_left(&attrs) >= header->attr_size) {
        struct span attr = span_take(&attrs, header->attr_size - sizeof(struct perf_file_section));
        struct perf_file_section section;
        span_read(&attrs, &section, sizeof section);
        ids_size += MIN(section.size, SECTION_SIZE_MAX);
        add_event(data, attr, ids_size < SECTION_SIZE_MAX ? read_section(data, section, &ids) : (struct span){0});
    }
}

static bool has_feature(const struct file_header *header, unsigned feature) {
    return header->features[feature / 64] >> feature % 64 & 1;
}

static void read_features(struct perf_data *data, const struct file_header *header, uint64_t file_size) {
    auto_bytes struct bytes buffer = {0};
    uint64_t offset = data->offset + data->size;
    for (unsigned feature = 0; feature < FEATURE_LIMIT; feature++) {
        struct perf_file_section section;
        if (!has_feature(header, feature))
            continue;
        if (fd_read_at(data->fd, &section, sizeof section, offset) < 0 || section.offset > file_size ||
            section.size > file_size - section.offset)
            data->damage = "the description that follows the records is cut short or damaged";
        else
            parse_feature(data, feature, read_section(data, section, &buffer));
        offset += sizeof section;
    }
}

static int read_file_mode(struct perf_data *data, uint64_t file_size, GError **error) {
    struct file_header header;
    if (fd_read_at(data->fd, &header, sizeof header, 0) < 0 || header.size != sizeof header ||
        header.data.offset > file_size)
        return error_set(error, EBADMSG, "its header is cut short or damaged, so none of it can be read");
    if (has_feature(&header, FEATURE_DIR_FORMAT))
        return error_set(error, EMEDIUMTYPE,
                         "it is part of a folder from 'perf record --threads'; record without that");
    read_events(data, &header);
    data->offset = header.data.offset;
    data->size = MIN(header.data.size ?: UINT64_MAX, file_size - data->offset);
    if (header.data.size == 0)
        data->damage =
            "perf did not finish writing the file, so its build ids and perhaps its last records are missing";
    else if (data->size < header.data.size)
        data->damage = "the file is cut short, so its last records and its build ids are missing";
    else
        read_features(data, &header, file_size);
    return 0;
}

static int check_limits(const struct perf_data *data, GError **error) {
    if (data->events->len == 0)
        return error_set(error, EBADMSG, "its list of events is cut short or damaged, so none of it can be read");
    if (data->events->len > EVENTS_MAX)
        return error_set(error, E2BIG, "it has more than %d events", EVENTS_MAX);
    if (data->event_numbers.count > IDS_MAX)
        return error_set(error, E2BIG, "its events have more than %d ids", IDS_MAX);
    if (data->build_ids_size > BUILD_IDS_SIZE_MAX)
        return error_set(error, E2BIG, "its build ids take more than %d MiB", BUILD_IDS_SIZE_MAX >> 20);
    return 0;
}

int perf_data_open(int fd, struct perf_data **ret_data, GError **error) {
    struct stat status;
    struct file_header start = {0};
    if (fstat(fd, &status) < 0)
        return error_errno(error, "it cannot be read");
    uint64_t file_size = (uint64_t)status.st_size;
    int r = fd_read_at(fd, &start, MIN(file_size, PIPE_HEADER_SIZE), 0);
    if (r < 0)
        return error_set(error, -r, "it cannot be read: %s", g_strerror(-r));
    r = perf_data_check_magic(span_of(start.magic, MIN(file_size, sizeof start.magic)), error);
    if (r < 0)
        return r;
    g_autoptr(perf_data) data = g_new(struct perf_data, 1);
    *data = (struct perf_data){.fd = fd,
                               .events = g_ptr_array_new(),
                               .build_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                               .command = g_ptr_array_new_with_free_func(g_free)};
    if (start.size == PIPE_HEADER_SIZE && file_size >= PIPE_HEADER_SIZE) {
        data->offset = PIPE_HEADER_SIZE;
        data->size = file_size - PIPE_HEADER_SIZE;
        r = perf_data_walk(fd, data->offset, data->size, parse_header_record, data, &(struct perf_omissions){0}, error);
        /* The formats are the payload of one of the first records. */
        auto_bytes struct bytes head = {0};
        parse_formats(data, read_section(data, (struct perf_file_section){0, MIN(file_size, FORMATS_SIZE_MAX)}, &head));
    } else {
        r = read_file_mode(data, file_size, error);
    }
    r = r ?: check_limits(data, error);
    if (r < 0)
        return r;
    *ret_data = g_steal_pointer(&data);
    return 0;
}

void perf_data_free(struct perf_data *data) {
    if (!data)
        return;
    for (unsigned i = 0; i < data->events->len; i++) {
        g_free(event_at(data, i)->name);
        g_free(event_at(data, i)->format);
        g_free(event_at(data, i));
    }
    g_ptr_array_unref(data->events);
    u128_map_clear(&data->event_numbers);
    g_hash_table_unref(data->build_ids);
    g_ptr_array_unref(data->command);
    g_free(data->host);
    g_free(data->architecture);
    g_free(data);
}

/* The id has the same position for all events of a file: from the start in a sample, from the end in other records. */
const struct perf_data_event *perf_data_event_of(const struct perf_data *data, struct span raw) {
    const struct perf_data_event *first = event_at(data, 0);
    uint64_t type = first->attr.sample_type;
    struct perf_event_header header;
    span_read(&raw, &header, sizeof header);
    bool is_sample = header.type == PERF_RECORD_SAMPLE;
    if (data->events->len == 1 || !(type & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER)) ||
        (!is_sample && !first->attr.sample_id_all))
        return first;
    uint64_t between = type & PERF_SAMPLE_IDENTIFIER ? 0
                       : is_sample ? type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
                                   : type & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
    size_t distance = sizeof(uint64_t) * (size_t)__builtin_popcountll(between);
    span_take(&raw, is_sample ? distance : span_left(&raw) - distance - sizeof(uint64_t));
    uint64_t id = span_u64(&raw);
    uint32_t number = u128_map_get(&data->event_numbers, id, 0);
    return number ? event_at(data, number - 1) : id && is_sample ? NULL : first;
}
