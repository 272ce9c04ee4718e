/* A perf.data file, in file or pipe mode: what it says of its events, its host and its binaries. */
#pragma once

#include "base/autoptr.h"
#include "base/u128_map.h"
#include "import/perf_data_records.h"
#include "perf/record.h"

enum {
    PERF_DATA_MAGIC_SIZE = 8
};

struct perf_data_event {
    struct perf_event_attr attr;
    unsigned index;
    char *name;
    char *format; /* of a tracepoint: the text that describes its fields, and perhaps more; or NULL */
};

struct perf_data {
    int fd;
    uint64_t offset, size; /* of the data section, clipped to the end of the file */
    GPtrArray *events;
    struct u128_map event_numbers; /* by id; an index plus one */
    GHashTable *build_ids;         /* from path to hex */
    uint64_t build_ids_size;

    /* NULL or 0 if the file does not say. */
    char *host, *architecture;
    GPtrArray *command;
    uint32_t cpu_count;
    int64_t wall_offset_ns, first_sample_ns;

    const char *damage; /* what is wrong with the file as a whole, or NULL */
};

/* Checks a file's first bytes. -EMEDIUMTYPE, naming the actual file type, if it is not a supported perf.data file. */
int perf_data_check_magic(struct span start, GError **error);

/* Reads the headers, which in pipe mode takes a pass over the file. `fd` must be seekable and outlive the result. */
int perf_data_open(int fd, struct perf_data **ret_data, GError **error);

void perf_data_free(struct perf_data *data);
DEFINE_AUTOPTR(perf_data, perf_data_free);

/* The event that one of the kernel's records is from; NULL if it names none that exists. */
const struct perf_data_event *perf_data_event_of(const struct perf_data *data, struct span raw);
