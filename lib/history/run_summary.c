#include "history/run_summary.h"

#include "base/error.h"
#include "history/rollup_builder.h"
#include "rollup/rollup_codec.h"
#include "rollup/rollup_reduce.h"

enum {
    ITERATION_STACKS_MIN = 32,
    ITERATIONS_WITH_TOTALS = 20
};

int run_summary_encode(const char *store, uint32_t run, struct bytes *out, GError **error) {
    g_autoptr(rollup_builder) builder = NULL;
    int r = rollup_builder_new(store, run, &builder, error) ?: rollup_builder_sum_run(builder, error);
    if (r != 0)
        return r;
    const GPtrArray *rollups = builder->names.set->rollups;
    unsigned count = rollups->len;
    struct rollup_limits whole = rollup_limits_of_run(store_budget(builder->store)), part = whole;
    part.stacks = MAX(whole.stacks / count, ITERATION_STACKS_MIN);
    part.keeps_totals = count - 1 <= ITERATIONS_WITH_TOTALS;
    g_autoptr(rollup_set) summary = rollup_set_new();
    for (unsigned i = 0; i < count; i++)
        rollup_reduce(rollups->pdata[i], i ? part : whole, summary);
    r = rollup_set_encode(summary, out);
    return r < 0 ? error_set(error, -r, "the summary of run %u is too large", run) : 0;
}
