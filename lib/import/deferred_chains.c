#include "import/deferred_chains.h"

#include "base/units.h"

#define MEMORY_MAX (512 * MIB)
#define WORD sizeof(uint64_t)

void deferred_chains_add(struct deferred_chains *chains, const struct perf_record *record) {
    uint64_t size = span_left(&record->deferred.chain);
    if (!size || chains->words.size + chains->offsets.capacity * sizeof(struct u128_map_slot) > MEMORY_MAX)
        return;
    bytes_put(&chains->words, &size, WORD);
    *u128_map_at(&chains->offsets, record->deferred.cookie, 0) = (uint32_t)(chains->words.size / WORD);
    bytes_put(&chains->words, record->deferred.chain.at, size);
}

void deferred_chains_join(struct deferred_chains *chains, struct perf_record *record) {
    struct span end = record->sample.chain, start = span_take(&end, span_left(&end) - 2 * WORD);
    uint32_t offset =
        span_u64(&end) == PERF_DEFERRED_CHAIN_MARKER ? u128_map_get(&chains->offsets, span_u64(&end), 0) : 0;
    if (!offset)
        return;
    struct span kept = span_of(chains->words.data + (offset - 1) * WORD, chains->words.size - (offset - 1) * WORD);
    struct span user = span_take(&kept, span_u64(&kept));
    chains->joined.size = 0;
    bytes_put(&chains->joined, start.at, span_left(&start));
    if (span_u64(&(struct span){user.at, user.end}) != (uint64_t)PERF_CONTEXT_USER)
        bytes_put(&chains->joined, &(uint64_t){(uint64_t)PERF_CONTEXT_USER}, WORD);
    bytes_put(&chains->joined, user.at, span_left(&user));
    record->sample.chain = span_of(chains->joined.data, chains->joined.size);
}

void deferred_chains_clear(struct deferred_chains *chains) {
    u128_map_clear(&chains->offsets);
    bytes_clear(&chains->words);
    bytes_clear(&chains->joined);
}
