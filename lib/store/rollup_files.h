/* The files that hold a store's rollups. Their names give their time, so the folder's listing is the index. */
#pragma once

#include "store/store.h"

enum rollup_tier {
    TIER_MINUTE,
    TIER_HOUR,
    TIER_DAY,
    TIER_MONTH,
    TIER_COUNT
};

/* A file has rollups of one tier. None of them crosses a multiple of the tier's step. */
struct rollup_file {
    enum rollup_tier tier;
    int64_t start_ns, end_ns; /* Unix time; the end is not included */
    uint64_t era;             /* see store/clock_eras.h */
};

int64_t rollup_step_ns(enum rollup_tier tier);

/* How many bytes of a budget the files of a tier may take. */
uint64_t rollup_tier_cap(enum rollup_tier tier, uint64_t max_size);

/* The name, relative to the store. */
char *rollup_file_name(struct rollup_file file);

/* Parses the basename of such a file. */
bool rollup_file_parse(const char *name, struct rollup_file *ret_file);

bool rollup_file_is_valid(struct rollup_file file);

/* By tier, era and start; a file comes before those whose time it contains. */
int rollup_file_compare(const void *left, const void *right);

/* Whether `file` has been packed into `pack`, and so is no longer read. */
bool rollup_file_is_in(struct rollup_file file, struct rollup_file pack);

/* The files of each tier that are in no other, oldest first. */
struct rollup_index {
    GArray *files[TIER_COUNT];
};

#define auto_rollup_index __attribute__((cleanup(rollup_index_clear)))

struct rollup_index rollup_index_read(const struct store *store);

/* The same for one era. */
struct rollup_index rollup_index_read_era(const struct store *store, uint64_t era);
struct rollup_index rollup_index_of_era(const struct rollup_index *all, uint64_t era);

void rollup_index_clear(struct rollup_index *index);

#define FOR_EACH_ROLLUP_FILE(file, index, tier)                                                        \
    for (const struct rollup_file *(file) = (void *)(index)->files[tier]->data;                        \
         (index)->files[tier]->len &&                                                                  \
         (file) < &g_array_index((index)->files[tier], struct rollup_file, (index)->files[tier]->len); \
         (file)++)

/* The start of the step that holds a time, and the start of the first step from that time on. */
static inline int64_t step_floor(int64_t time_ns, int64_t step_ns) {
    return time_ns - time_ns % step_ns;
}

static inline int64_t step_ceil(int64_t time_ns, int64_t step_ns) {
    return step_floor(time_ns + step_ns - 1, step_ns);
}
