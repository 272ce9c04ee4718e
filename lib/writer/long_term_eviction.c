#include "writer/long_term_eviction.h"

#include "base/lower_bound.h"

struct usage_entry *run_usage_find(const struct disk_usage *usage, uint32_t run) {
    unsigned at = COUNT_LEADING(i, usage->runs->len, usage_entry_at(usage->runs, i)->number < run);
    return at < usage->runs->len && usage_entry_at(usage->runs, at)->number == run ? usage_entry_at(usage->runs, at)
                                                                                   : NULL;
}

static void remove_bundle(struct disk_usage *usage, struct usage_entry *run) {
    if (run->bundle_bytes)
        disk_usage_delete(usage, store_bundle_name((uint32_t)run->number));
    usage->bundle_bytes -= run->bundle_bytes;
    run->bundle_bytes = 0;
}

/* The run's own file goes first. If the writer is then killed, the next one deletes the rest. */
void run_usage_remove(struct disk_usage *usage, struct usage_entry *run) {
    disk_usage_delete(usage, store_run_name((uint32_t)run->number));
    remove_bundle(usage, run);
    if (run->summary_bytes)
        disk_usage_delete(usage, store_summary_name((uint32_t)run->number));
    if (run->is_kept)
        disk_usage_delete(usage, store_kept_name((uint32_t)run->number));
    usage->run_bytes -= run->bytes + run->summary_bytes;
    g_array_remove_index(usage->runs, (unsigned)(run - usage_entry_at(usage->runs, 0)));
}

uint64_t run_usage_kept_bytes(const struct disk_usage *usage) {
    uint64_t bytes = 0;
    for (unsigned i = 0; i < usage->runs->len; i++) {
        const struct usage_entry *run = usage_entry_at(usage->runs, i);
        bytes += run->is_kept ? run->bytes + run->summary_bytes + run->bundle_bytes : 0;
    }
    return bytes;
}

/* The oldest run with a bundle that is not kept: among imports, or among the others. */
static struct usage_entry *oldest_bundle(const struct disk_usage *usage, bool is_import) {
    for (unsigned i = 0; i < usage->runs->len; i++) {
        struct usage_entry *run = usage_entry_at(usage->runs, i);
        if (run->bundle_bytes && !run->is_kept && !run->summary_bytes == is_import)
            return run;
    }
    return NULL;
}

bool evict_run_detail(struct disk_usage *usage) {
    struct usage_entry *run = oldest_bundle(usage, false);
    if (run)
        remove_bundle(usage, run);
    return run;
}

bool evict_bundles(struct disk_usage *usage, uint64_t bytes, uint64_t cap, bool may_delete_imports) {
    uint64_t fixed = usage->bundle_bytes;
    for (unsigned i = 0; i < usage->runs->len; i++) {
        const struct usage_entry *run = usage_entry_at(usage->runs, i);
        fixed -= !run->is_kept && (run->summary_bytes || may_delete_imports) ? run->bundle_bytes : 0;
    }
    if (fixed + bytes > cap)
        return false;
    while (usage->bundle_bytes + bytes > cap)
        if (!evict_run_detail(usage))
            run_usage_remove(usage, oldest_bundle(usage, true));
    return true;
}

/* Kept runs have a cap of their own, and take nothing from this one. */
void evict_runs(struct disk_usage *usage, uint64_t bytes, uint64_t cap) {
    for (unsigned i = 0; i < usage->runs->len; i++) {
        const struct usage_entry *run = usage_entry_at(usage->runs, i);
        cap += run->is_kept ? run->bytes + run->summary_bytes : 0;
    }
    for (unsigned i = 0; usage->run_bytes + bytes > cap && i + 1 < usage->runs->len;) {
        if (usage_entry_at(usage->runs, i)->is_kept)
            i++;
        else
            run_usage_remove(usage, usage_entry_at(usage->runs, i));
    }
}

static struct rollup_usage *rollups_at(const struct disk_usage *usage, unsigned index) {
    return &g_array_index(usage->rollups, struct rollup_usage, index);
}

static void drop_rollups(struct disk_usage *usage, unsigned index) {
    usage->tier_bytes[rollups_at(usage, index)->file.tier] -= rollups_at(usage, index)->bytes;
    g_array_remove_index(usage->rollups, index);
}

static void remove_rollups(struct disk_usage *usage, unsigned index) {
    disk_usage_delete(usage, rollup_file_name(rollups_at(usage, index)->file));
    drop_rollups(usage, index);
}

void rollup_usage_add(struct disk_usage *usage, struct rollup_usage added) {
    unsigned at = COUNT_LEADING(i, usage->rollups->len, rollup_file_compare(rollups_at(usage, i), &added) < 0);
    if (at < usage->rollups->len && rollup_file_compare(rollups_at(usage, at), &added) == 0)
        drop_rollups(usage, at);
    g_array_insert_val(usage->rollups, at, added);
    usage->tier_bytes[added.file.tier] += added.bytes;
}

void evict_packed_rollups(struct disk_usage *usage) {
    for (unsigned i = 1; i < usage->rollups->len;) {
        if (rollup_file_is_in(rollups_at(usage, i)->file, rollups_at(usage, i - 1)->file))
            remove_rollups(usage, i);
        else
            i++;
    }
}

bool evict_rollups(struct disk_usage *usage, enum rollup_tier tier) {
    unsigned at = COUNT_LEADING(i, usage->rollups->len, rollups_at(usage, i)->file.tier < tier);
    bool has_one = at < usage->rollups->len && rollups_at(usage, at)->file.tier == tier;
    if (has_one)
        remove_rollups(usage, at);
    return has_one;
}
