#include "history/rollup_tiers.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "rollup/rollup_codec.h"
#include "rollup/rollup_reduce.h"
#include "writer/disk_usage.h"

/* Files of one tier that lie in one step of the next. */
struct period {
    const struct rollup_file *first, *end;
    int64_t end_ns; /* of the step */
    uint64_t bytes;
};

int64_t rollup_tiers_end(const struct rollup_index *index, enum rollup_tier tier, int64_t now_ns) {
    int64_t end_ns = 0;
    for (; tier < TIER_COUNT; tier++)
        FOR_EACH_ROLLUP_FILE (file, index, tier)
            end_ns = file->start_ns <= now_ns ? MAX(end_ns, file->end_ns) : end_ns;
    return end_ns;
}

static struct rollup_file file_for(enum rollup_tier tier, uint64_t era, const struct rollup_set *set) {
    const struct rollup *first = set->rollups->pdata[0], *last = set->rollups->pdata[set->rollups->len - 1];
    return (struct rollup_file){tier, first->start_ns, last->end_ns, era};
}

int rollup_tiers_put(struct store_client *client, enum rollup_tier tier, uint64_t era, const struct rollup_set *set,
                     GError **error) {
    auto_bytes struct bytes contents = {0};
    int r = rollup_set_encode(set, &contents);
    if (r < 0)
        return error_set(error, -r, "a file of rollups is too large");
    return store_client_put(client, (struct derived_file){DERIVED_ROLLUPS, .rollups = file_for(tier, era, set)},
                            &contents, error);
}

static int read_file(const struct store *store, struct rollup_file file, struct rollup_set **ret_set) {
    g_autofree char *name = rollup_file_name(file);
    return rollup_set_read(store, name, file.start_ns, file.end_ns, ret_set);
}

static void add_gap(struct rollup *sum, int64_t start_ns, int64_t end_ns, const char *reason) {
    for (enum ring_kind ring = 0; ring < RING_COUNT && start_ns < end_ns; ring++)
        ROLLUP_ADD(sum, &(struct rollup_gap){ring, ROLLUP_ALL_CPUS, rollup_intern(sum->set, reason), start_ns,
                                             end_ns - start_ns});
}

static int sum_period(struct store_client *client, const struct store *store, struct period period, GError **error) {
    g_autoptr(rollup_set) scratch = rollup_set_new(), result = rollup_set_new();
    struct rollup *sum = rollup_new(scratch, period.first->start_ns, period.end[-1].end_ns);
    int64_t covered_ns = sum->start_ns;
    for (const struct rollup_file *file = period.first; file < period.end; file++) {
        g_autoptr(rollup_set) set = NULL;
        int r = read_file(store, *file, &set);
        if (r != 0 && r != -ENOENT && r != -EBADMSG)
            return error_set(error, -r, "cannot read the rollups in %s: %s", store->path, g_strerror(-r));
        if (r != 0) {
            add_gap(sum, covered_ns, file->end_ns, r == -ENOENT ? "aged out" : "damaged");
            covered_ns = MAX(covered_ns, file->end_ns);
            continue;
        }
        auto_name_copier struct name_copier copier = name_copier_new(set, scratch);
        for (unsigned i = 0; i < set->rollups->len; i++) {
            const struct rollup *rollup = set->rollups->pdata[i];
            if (rollup->start_ns < covered_ns)
                continue;
            add_gap(sum, covered_ns, rollup->start_ns, "not recorded");
            rollup_merge(sum, rollup, &copier);
            covered_ns = rollup->end_ns;
        }
    }
    rollup_reduce(sum, rollup_limits_of_history(store_budget(store)), result);
    return rollup_tiers_put(client, period.first->tier + 1, period.first->era, result, error);
}

static bool sync_file(const struct store *store, const char *name) {
    auto_fd int fd = openat(store->fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    return fd >= 0 && fsync(fd) == 0;
}

/* The rollups of one file share their names, which take most of the room. Files that cannot be packed stay as they are.
 */
static int pack_period(struct store_client *client, const struct store *store, struct period period, GError **error) {
    g_autoptr(rollup_set) pack = rollup_set_new();
    for (const struct rollup_file *file = period.first; file < period.end; file++) {
        g_autoptr(rollup_set) set = NULL;
        if (read_file(store, *file, &set) != 0 || !set->rollups->len ||
            (file > period.first && file->start_ns < file[-1].end_ns))
            return 0;
        auto_name_copier struct name_copier copier = name_copier_new(set, pack);
        for (unsigned i = 0; i < set->rollups->len; i++) {
            const struct rollup *rollup = set->rollups->pdata[i];
            struct rollup *copy = rollup_new(pack, rollup->start_ns, rollup->end_ns);
            rollup_merge(copy, rollup, &copier);
            if (file + 1 == period.end && i + 1 == set->rollups->len)
                rollup_merge_table(copy, rollup, TABLE_SLEEPERS, &copier);
        }
    }
    int r = rollup_tiers_put(client, period.first->tier, period.first->era, pack, error);
    if (r == -EFBIG)
        g_clear_error(error);
    g_autofree char *name = rollup_file_name(file_for(period.first->tier, period.first->era, pack));
    if (r != 0 || !sync_file(store, name) || !sync_file(store, STORE_ROLLUPS))
        return r == -EFBIG ? 0 : r;
    return store_client_ask(client, "prune", 0, error);
}

/* The period that begins with a file. Only files that end by `until_ns` are in it. */
static struct period period_from(const struct store *store, const struct rollup_index *index,
                                 const struct rollup_file *first, int64_t until_ns) {
    const GArray *files = index->files[first->tier];
    int64_t step_ns = rollup_step_ns(first->tier + 1);
    struct period period = {first, first, step_floor(first->start_ns, step_ns) + step_ns};
    while (period.end < &g_array_index(files, struct rollup_file, files->len) &&
           period.end->end_ns <= MIN(period.end_ns, until_ns)) {
        g_autofree char *name = rollup_file_name(*period.end++);
        period.bytes += (uint64_t)MAX(store_file_size(store, name), 0) + DISK_BLOCK;
    }
    return period;
}

/* A period is summed once it is over, or before that if its files might be evicted. */
static int sum_tier(struct store_client *client, const struct store *store, enum rollup_tier tier,
                    struct era_progress progress, GError **error) {
    auto_rollup_index struct rollup_index index = rollup_index_read_era(store, progress.era);
    uint64_t cap = rollup_tier_cap(tier, store_budget(store));
    int64_t summed_ns = rollup_tiers_end(&index, tier + 1, progress.now_ns);
    FOR_EACH_ROLLUP_FILE (file, &index, tier) {
        if (file->start_ns < summed_ns)
            continue;
        struct period period = period_from(store, &index, file, progress.until_ns);
        if (period.end == file || (period.end_ns > progress.until_ns && period.bytes <= cap / 2))
            continue;
        int r = sum_period(client, store, period, error);
        if (r != 0)
            return r;
        summed_ns = period.end[-1].end_ns;
    }
    return 0;
}

static int pack_tier(struct store_client *client, const struct store *store, enum rollup_tier tier,
                     struct era_progress progress, GError **error) {
    auto_rollup_index struct rollup_index index = rollup_index_read_era(store, progress.era);
    uint64_t cap = rollup_tier_cap(tier, store_budget(store));
    int64_t seen_ns = 0;
    FOR_EACH_ROLLUP_FILE (file, &index, tier) {
        if (file->start_ns < seen_ns)
            continue;
        struct period period = period_from(store, &index, file, progress.until_ns);
        seen_ns = period.end_ns;
        int r = period.end - file > 1 && period.end_ns <= progress.until_ns && period.bytes <= cap / 2
                    ? pack_period(client, store, period, error)
                    : 0;
        if (r != 0)
            return r;
    }
    return 0;
}

int rollup_tiers_update(struct store_client *client, const struct store *store, struct era_progress progress,
                        GError **error) {
    int r = 0;
    for (enum rollup_tier tier = 0; r == 0 && tier + 1 < TIER_COUNT; tier++)
        r = sum_tier(client, store, tier, progress, error) ?: pack_tier(client, store, tier, progress, error);
    return r;
}
