/* What the unit tests share: assertions, a scratch folder, and a store that is written and read back. */
#pragma once

#include <criterion/criterion.h>

#include "base/error.h"
#include "base/units.h"
#include "store/segment.h"
#include "writer/writer.h"

#define SEED 20240229
#define START_NS (1000 * NS_PER_S)
#define WALL_OFFSET_NS (1700000000 * NS_PER_S)

/* Compares a string that the caller owned. */
#define assert_text(owned, expected) check_text(owned, expected, __FILE__, __LINE__)
void check_text(char *owned, const char *expected, const char *file, int line);

/* Asserts that there is an error that says `words`, and clears it. */
#define assert_error(error, words) check_error(error, words, __FILE__, __LINE__)
void check_error(GError **error, const char *words, const char *file, int line);

/* A suite's .init and .fini: the test runs in a new, empty working folder. */
void scratch_enter(void);
void scratch_leave(void);

void file_write(const char *path, const void *data, size_t size);
void file_flip_byte(const char *path, uint64_t offset);
uint64_t file_length(const char *path);

/* The bytes under a path, folders included: the larger of what `du` and `du --apparent-size` say. */
uint64_t disk_usage(const char *path);

/* A descriptor of a file in memory with these contents. */
int memory_file(const void *data, size_t size);

/* 64 random bits, cut to a random width, so that every length of LEB128 comes up. */
uint64_t random_number(GRand *random);

/* The writing side of the store in the folder "store". */
struct recorder {
    struct store *store;
    struct retention *retention;
    struct store_writer *writer;
};

struct recorder recorder_open(uint64_t max_size);
void recorder_close(struct recorder *recorder);

/* A ring that records from `time_ns` on. */
struct ring_writer *recorder_begin(struct recorder *recorder, uint32_t cpu, enum ring_kind kind, int64_t time_ns);

/* What a reader finds in one ring. */
struct readback {
    unsigned segments, indexed, damaged, bad_blocks;
    unsigned records[RECORD_TYPE_COUNT], unnamed; /* `unnamed` counts records whose task is missing */
    uint64_t lost;
    int64_t start_ns, end_ns;
    void (*visit)(void *context, const struct record *record);
    void *context;
};

struct readback read_back(uint32_t cpu, enum ring_kind kind);

/* The same, and shows each record to the `visit` of `found`. */
struct readback read_back_into(uint32_t cpu, enum ring_kind kind, struct readback found);
