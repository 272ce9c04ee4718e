/* Makes input that no honest writer would, for the tests of limits. */
#pragma once

#include <linux/perf_event.h>

#include "format/block.h"

void forge_repeat(struct bytes *out, const void *data, size_t size, size_t count);
#define FORGE_TEXT(out, literal, count) forge_repeat(out, literal, sizeof(literal) - 1, count)

/* Appends 64-bit words. */
#define FORGE_WORDS(out, ...) bytes_put(out, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

/* Writes a file under the scratch folder, making its folders, and empties `contents`. Returns its path. */
const char *forge_file(const char *name, struct bytes *contents);

/* Replaces bytes with one zstd frame of them. */
void forge_compress(struct bytes *bytes);

/* These append to a perf.data file of pipe mode: its start, an event with ids from `first_id`, and a record. The
 * samples of such an event hold a pid and tid, and other records have no trailer. */
void forge_perf_start(struct bytes *out);
void forge_perf_event(struct bytes *out, uint64_t first_id, unsigned id_count);
void forge_perf_record(struct bytes *out, uint32_t type, struct bytes *body);

/* Appends a compressed block, and empties `payload`. */
void forge_block(struct bytes *out, struct block_info info, struct bytes *payload);

/* Appends a dictionary item, and empties `body`. */
void forge_item(struct bytes *out, unsigned kind, uint32_t id, struct bytes *body);

/* Runs a program to its end, with 1 GiB of address space and 20 s of CPU time. */
struct child *run_capped(const char *const *argv);
#define CAPPED(...) run_capped(ARGS(__VA_ARGS__))
#define CAPPED_RINGSIDE(command, ...) CAPPED(path_ringside(), command, "--store", store, ##__VA_ARGS__)
