/* The payload of a file of rollups, with no checksum in the way. What decodes must merge, reduce and encode again, as
 * compaction does with it. */
#include "fuzz.h"
#include "rollup/rollup_codec.h"
#include "rollup/rollup_reduce.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(rollup_set) set = NULL, scratch = rollup_set_new(), reduced = rollup_set_new();
    if (rollup_set_decode(span_of(data, size), 0, INT64_MAX, &set) != 0)
        return 0;
    struct rollup *sum = rollup_new(scratch, 0, NS_PER_HOUR);
    auto_name_copier struct name_copier copier = name_copier_new(set, scratch);
    for (unsigned i = 0; i < set->rollups->len; i++)
        rollup_merge(sum, set->rollups->pdata[i], &copier);
    rollup_reduce(sum, (struct rollup_limits){4, 2, 2, .keeps_totals = true, .rounds = true}, reduced);
    auto_bytes struct bytes out = {0};
    rollup_set_encode(reduced, &out);
    return 0;
}
