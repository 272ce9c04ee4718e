#include "writer/retention.h"

#include <errno.h>
#include <stdio.h>

#include "base/fd.h"
#include "writer/disk_usage.h"
#include "writer/long_term_eviction.h"

#define GENERATION_MAX (64 * MIB)

/* Percentages of the budget. A ring may use any free space; the shares decide which ring is evicted. */
static const unsigned ring_shares[RING_COUNT] = {[RING_SAMPLES] = 45, [RING_SCHED] = 40, [RING_SUMMARY] = 15};
enum {
    OBJECTS_CAP = 50,
    DEBUG_AND_CODE_CAP = 35, /* the cap on objects when adding debug info or code; the rest is for symbols */
    RUNS_CAP = 8,
    RINGS_FLOOR = 15, /* while the rings take less than this, runs are thinned instead */
    DELETES_CAP = 5,  /* with more pending deletes than this, evicting more would free nothing either */
    GENERATIONS_PER_SHARE = 16
};

struct retention {
    GMutex mutex;
    struct disk_usage usage;
    uint64_t max_size;
    uint64_t current[RING_COUNT]; /* the generation being written, or 0 */
    int references_fd;            /* the list of the objects that the current samples refer to */
    uint64_t references_size;
    uint64_t written_bytes;
};

#define HOLD_LOCK(retention) G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&(retention)->mutex)

struct retention *retention_new(const struct store *store) {
    struct retention *retention = g_new0(struct retention, 1);
    g_mutex_init(&retention->mutex);
    retention->references_fd = -1;
    disk_usage_scan(&retention->usage, store);
    return retention;
}

void retention_free(struct retention *retention) {
    if (!retention)
        return;
    disk_usage_clear(&retention->usage);
    fd_close(&retention->references_fd);
    g_mutex_clear(&retention->mutex);
    g_free(retention);
}

const struct store *retention_store(const struct retention *retention) {
    return retention->usage.store;
}

/* Making room */

static uint64_t percent_of_budget(const struct retention *retention, unsigned percent) {
    return retention->max_size / 100 * percent;
}

/* The number of a ring's nth oldest generation; past the last, a number above them all. */
static uint64_t generation_number(const struct retention *retention, enum ring_kind ring, unsigned nth) {
    if (nth < retention->usage.generations[ring]->len)
        return usage_entry_at(retention->usage.generations[ring], nth)->number;
    return retention->current[ring] ?: UINT64_MAX;
}

static bool can_evict(const struct retention *retention, enum ring_kind ring) {
    return retention->usage.generations[ring]->len && generation_number(retention, ring, 0) != retention->current[ring];
}

static void remove_part(struct retention *retention, const char *key, struct object *object, enum object_part part) {
    if (object->bytes[part])
        disk_usage_delete(&retention->usage, object_file_name(key, part));
    retention->usage.object_bytes -= object->bytes[part];
    object->bytes[part] = 0;
}

static gboolean remove_if_unreferenced(void *key, void *value, void *context) {
    struct retention *retention = context;
    struct object *object = value;
    if (object->writers || object->last_generation >= generation_number(retention, RING_SAMPLES, 0))
        return FALSE;
    for (enum object_part part = 0; part < OBJECT_PART_COUNT; part++)
        remove_part(retention, key, object, part);
    return TRUE;
}

static bool deletes_are_failing(const struct retention *retention) {
    return retention->usage.deletes.bytes > percent_of_budget(retention, DELETES_CAP);
}

static bool evict_generation(struct retention *retention, enum ring_kind ring) {
    if (!can_evict(retention, ring) || deletes_are_failing(retention))
        return false;
    struct usage_entry oldest = *usage_entry_at(retention->usage.generations[ring], 0);
    g_array_remove_index(retention->usage.generations[ring], 0);
    retention->usage.ring_bytes[ring] -= oldest.bytes;
    for (unsigned i = 0; i < retention->usage.shards->count; i++)
        disk_usage_delete(&retention->usage, store_segment_name(retention->usage.shards->ids[i], ring, oldest.number));
    if (ring == RING_SAMPLES) {
        disk_usage_delete(&retention->usage, disk_usage_references_name(oldest.number));
        g_hash_table_foreach_remove(retention->usage.objects, remove_if_unreferenced, retention);
    }
    return true;
}

/* The ring that is furthest over its share, except that summaries are kept longer than the records they summarize. */
static enum ring_kind choose_victim(const struct retention *retention) {
    enum ring_kind victim = RING_SAMPLES;
    uint64_t highest = 0;
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++) {
        uint64_t pressure = can_evict(retention, ring) ? 1 + retention->usage.ring_bytes[ring] / ring_shares[ring] : 0;
        if (pressure > highest) {
            highest = pressure;
            victim = ring;
        }
    }
    for (enum ring_kind ring = 0; victim == RING_SUMMARY && ring < RING_SUMMARY; ring++)
        if (can_evict(retention, ring) &&
            generation_number(retention, ring, 0) < generation_number(retention, RING_SUMMARY, 1))
            return ring;
    return victim;
}

/* Frees some room: from the rings, and where those are short from the detail of runs, and then from rollups. */
static bool evict_any(struct retention *retention) {
    struct disk_usage *usage = &retention->usage;
    uint64_t ring_bytes = 0;
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        ring_bytes += usage->ring_bytes[ring];
    if (deletes_are_failing(retention))
        return false;
    if ((ring_bytes < percent_of_budget(retention, RINGS_FLOOR) && evict_run_detail(usage)) ||
        evict_generation(retention, choose_victim(retention)) || evict_run_detail(usage))
        return true;
    return evict_rollups(usage, TIER_MINUTE) || evict_rollups(usage, TIER_HOUR);
}

static int make_room(struct retention *retention, uint64_t bytes) {
    if (disk_usage_bytes(&retention->usage) + bytes > retention->max_size)
        pending_deletes_retry(&retention->usage.deletes);
    while (disk_usage_bytes(&retention->usage) + bytes > retention->max_size)
        if (!evict_any(retention))
            return deletes_are_failing(retention) ? retention->usage.deletes.failure : -ENOSPC;
    return 0;
}

/* Deletes a tier's oldest files until `bytes` more are within its cap, or none is left. */
static void fit_tier(struct retention *retention, enum rollup_tier tier, uint64_t bytes) {
    while (retention->usage.tier_bytes[tier] + bytes > rollup_tier_cap(tier, retention->max_size) &&
           evict_rollups(&retention->usage, tier)) {
    }
}

uint64_t retention_min_size(unsigned shards) {
    return MAX(MIB, 256 * KIB * shards);
}

void retention_set_max_size(struct retention *retention, uint64_t max_size) {
    HOLD_LOCK(retention);
    retention->max_size = max_size;
    evict_bundles(&retention->usage, 0, percent_of_budget(retention, RETENTION_BUNDLES_CAP), true);
    evict_runs(&retention->usage, 0, percent_of_budget(retention, RUNS_CAP));
    for (enum rollup_tier tier = 0; tier < TIER_COUNT; tier++)
        if (retention->usage.tier_bytes[tier] > MAX(rollup_tier_cap(tier, max_size), 32 * DISK_BLOCK))
            fit_tier(retention, tier, 0);
    g_hash_table_foreach_remove(retention->usage.objects, remove_if_unreferenced, retention);
    make_room(retention, 0);
}

/* Segments */

int retention_add_shard(struct retention *retention, uint32_t cpu) {
    HOLD_LOCK(retention);
    if (!idset_contains(retention->usage.shards, cpu)) {
        int r = make_room(retention, 3 * DISK_BLOCK);
        if (r < 0)
            return r;
        retention->usage.other_bytes += 3 * DISK_BLOCK;
        idset_add(retention->usage.shards, cpu);
    }
    g_autofree char *name = store_shard_name(cpu);
    return store_make_folder(retention->usage.store, name);
}

static gboolean is_empty_and_current(G_GNUC_UNUSED void *key, void *value, void *context) {
    const struct retention *retention = context;
    const struct object *object = value;
    uint64_t bytes = 0;
    for (enum object_part part = 0; part < OBJECT_PART_COUNT; part++)
        bytes += object->bytes[part];
    return !bytes && !object->writers && object->last_generation == retention->current[RING_SAMPLES];
}

/* Returns a file's disk size. Deletes an empty file, since its generation may be dropped from the usage. Frees
 * `name`. */
static uint64_t size_or_delete_empty(struct retention *retention, char *name) {
    uint64_t bytes = disk_size_at(retention->usage.store->fd, name);
    if (bytes)
        g_free(name);
    else
        disk_usage_delete(&retention->usage, name);
    return bytes;
}

/* Corrects the current generation's charge to its size on disk. Failed writes were charged too, and many of them would
 * otherwise evict all history for nothing. */
static void recount_generation(struct retention *retention, enum ring_kind ring) {
    GArray *generations = retention->usage.generations[ring];
    struct usage_entry *last = generations->len ? usage_entry_at(generations, generations->len - 1) : NULL;
    if (!last || last->number != retention->current[ring])
        return;
    uint64_t bytes =
        ring == RING_SAMPLES ? size_or_delete_empty(retention, disk_usage_references_name(last->number)) : 0;
    for (unsigned i = 0; i < retention->usage.shards->count; i++)
        bytes +=
            size_or_delete_empty(retention, store_segment_name(retention->usage.shards->ids[i], ring, last->number));
    retention->usage.ring_bytes[ring] += bytes - last->bytes;
    last->bytes = bytes;
    if (bytes)
        return;
    g_array_set_size(generations, generations->len - 1);
    if (ring == RING_SAMPLES)
        g_hash_table_foreach_remove(retention->usage.objects, is_empty_and_current, retention);
}

uint64_t retention_next_generation(struct retention *retention, enum ring_kind ring) {
    HOLD_LOCK(retention);
    pending_deletes_retry(&retention->usage.deletes);
    recount_generation(retention, ring);
    if (ring == RING_SAMPLES) {
        fd_close(&retention->references_fd);
        retention->references_size = 0;
    }
    return retention->current[ring] = ++retention->usage.last_generation;
}

uint64_t retention_generation_size(struct retention *retention, enum ring_kind ring) {
    HOLD_LOCK(retention);
    return MIN(percent_of_budget(retention, ring_shares[ring]) / GENERATIONS_PER_SHARE, GENERATION_MAX);
}

static int charge_segment(struct retention *retention, enum ring_kind ring, uint64_t old_size, uint64_t new_size) {
    uint64_t bytes = disk_size(new_size) - disk_size(old_size);
    int r = make_room(retention, bytes);
    if (r != 0)
        return r;
    disk_usage_add_segment_bytes(&retention->usage, ring, retention->current[ring], bytes);
    retention->written_bytes += bytes;
    return 0;
}

int retention_charge_segment(struct retention *retention, enum ring_kind ring, uint64_t old_size, uint64_t new_size) {
    HOLD_LOCK(retention);
    return charge_segment(retention, ring, old_size, new_size);
}

uint64_t retention_written_bytes(struct retention *retention) {
    HOLD_LOCK(retention);
    return retention->written_bytes;
}

/* Objects */

void retention_refer(struct retention *retention, const char *key) {
    HOLD_LOCK(retention);
    struct object *object = disk_usage_object(&retention->usage, key);
    if (object->last_generation == retention->current[RING_SAMPLES])
        return;
    object->last_generation = retention->current[RING_SAMPLES];

    /* The list spares the next writer from reading every dictionary in the store when it starts. */
    g_autofree char *line = g_strconcat(key, "\n", NULL);
    uint64_t new_size = retention->references_size + strlen(line);
    if (charge_segment(retention, RING_SAMPLES, retention->references_size, new_size) < 0)
        return;
    retention->references_size = new_size;
    g_autofree char *name = disk_usage_references_name(object->last_generation);
    if (retention->references_fd < 0)
        retention->references_fd = store_create_file(retention->usage.store, name);
    fd_write_all(retention->references_fd, line, strlen(line));
    syncer_add(retention->usage.store->syncer, name);
}

bool retention_has_object(struct retention *retention, const char *key, enum object_part part) {
    HOLD_LOCK(retention);
    const struct object *object = g_hash_table_lookup(retention->usage.objects, key);
    return object && object->bytes[part];
}

bool retention_begin_object(struct retention *retention, const char *key) {
    HOLD_LOCK(retention);
    pending_deletes_retry(&retention->usage.deletes);
    struct object *object = g_hash_table_lookup(retention->usage.objects, key);
    if (object)
        object->writers++;
    return object != NULL;
}

/* Evicts the debug info and code of the least recently referenced object, if its last reference is older than the
 * generation `before`. */
static bool evict_debug_and_code(struct retention *retention, uint64_t before) {
    const char *key = NULL, *oldest_key = NULL;
    struct object *oldest = NULL;
    GHashTableIter objects;
    g_hash_table_iter_init(&objects, retention->usage.objects);
    for (struct object *object = NULL; g_hash_table_iter_next(&objects, (void **)&key, (void **)&object);) {
        if (object->bytes[OBJECT_DEBUG] + object->bytes[OBJECT_CODE] && object->last_generation < before) {
            before = object->last_generation;
            oldest = object;
            oldest_key = key;
        }
    }
    for (enum object_part part = OBJECT_DEBUG; oldest && part < OBJECT_PART_COUNT; part++)
        remove_part(retention, oldest_key, oldest, part);
    return oldest;
}

/* The size of the current generation's symbols, which no eviction can free. */
static uint64_t current_symbol_bytes(const struct retention *retention) {
    uint64_t bytes = 0;
    GHashTableIter objects;
    g_hash_table_iter_init(&objects, retention->usage.objects);
    for (const struct object *object = NULL; g_hash_table_iter_next(&objects, NULL, (void **)&object);)
        if (object->last_generation == retention->current[RING_SAMPLES])
            bytes += object->bytes[OBJECT_SYMBOLS] + object->bytes[OBJECT_JIT];
    return bytes;
}

/* Evicts the oldest sample generation and its objects to make room for symbols, if evicting can free enough and a newer
 * generation has samples on disk. */
static bool evict_for_symbols(struct retention *retention, uint64_t bytes, uint64_t cap) {
    GArray *generations = retention->usage.generations[RING_SAMPLES];
    uint64_t current = retention->current[RING_SAMPLES];
    bool has_newer =
        generation_number(retention, RING_SAMPLES, 1) < current ||
        (generations->len > 1 && usage_entry_at(generations, 1)->bytes > disk_size(retention->references_size));
    return has_newer && current_symbol_bytes(retention) + bytes <= cap && evict_generation(retention, RING_SAMPLES);
}

int retention_charge_object(struct retention *retention, enum object_part part, uint64_t old_size, uint64_t new_size) {
    HOLD_LOCK(retention);
    bool is_debug_or_code = part >= OBJECT_DEBUG;
    uint64_t bytes = disk_size(new_size) - disk_size(old_size);
    uint64_t cap = percent_of_budget(retention, is_debug_or_code ? DEBUG_AND_CODE_CAP : OBJECTS_CAP);
    if (disk_size(new_size) > cap)
        return -ENOSPC;
    while (retention->usage.object_bytes + bytes > cap)
        if (!evict_debug_and_code(retention, is_debug_or_code ? retention->current[RING_SAMPLES] : UINT64_MAX) &&
            (is_debug_or_code || !evict_for_symbols(retention, bytes, cap)))
            return -ENOSPC;
    int r = make_room(retention, bytes);
    if (r == 0)
        retention->usage.object_bytes += bytes;
    return r;
}

void retention_end_object(struct retention *retention, const char *key, enum object_part part, uint64_t size,
                          bool committed) {
    HOLD_LOCK(retention);
    struct object *object = disk_usage_object(&retention->usage, key);
    object->writers--;
    retention->usage.object_bytes -= committed ? object->bytes[part] : disk_size(size);
    g_autofree char *name = object_file_name(key, part);
    if (committed) {
        object->bytes[part] = disk_size(size);
        pending_deletes_forget(&retention->usage.deletes, name);
    } else {
        disk_usage_delete(&retention->usage, object_scratch_name(key, part));
    }
}

/* Runs */

uint32_t retention_next_run(struct retention *retention) {
    HOLD_LOCK(retention);
    return ++retention->usage.last_run;
}

static int make_room_for_run(struct retention *retention, uint64_t bytes) {
    evict_runs(&retention->usage, bytes, percent_of_budget(retention, RUNS_CAP));
    return make_room(retention, bytes);
}

static void charge_run(struct retention *retention, uint32_t run, uint64_t bytes) {
    struct usage_entry *entry = usage_entry_for(retention->usage.runs, run);
    retention->usage.run_bytes += bytes - entry->bytes;
    entry->bytes = bytes;
}

int retention_write_run(struct retention *retention, uint32_t run, const struct bytes *contents) {
    HOLD_LOCK(retention);
    g_autofree char *name = store_run_name(run);
    int r = make_room_for_run(retention, disk_size(contents->size))
                ?: store_replace_file(retention->usage.store, name, contents);
    if (r < 0)
        return r;
    pending_deletes_forget(&retention->usage.deletes, name);
    charge_run(retention, run, disk_size(contents->size));
    return 0;
}

int retention_append_to_run(struct retention *retention, uint32_t run, const struct bytes *contents) {
    HOLD_LOCK(retention);
    g_autofree char *name = store_run_name(run);
    int r = make_room_for_run(retention, disk_size(contents->size))
                ?: store_append_to_file(retention->usage.store, name, contents);
    if (r == 0)
        charge_run(retention, run, disk_size_at(retention->usage.store->fd, name));
    return r;
}

uint32_t retention_oldest_run(struct retention *retention) {
    HOLD_LOCK(retention);
    return retention->usage.runs->len ? (uint32_t)usage_entry_at(retention->usage.runs, 0)->number : 0;
}

int retention_write_run_index(struct retention *retention, const struct bytes *contents) {
    HOLD_LOCK(retention);
    int r = make_room(retention, disk_size(contents->size))
                ?: store_replace_file(retention->usage.store, STORE_RUN_INDEX, contents);
    if (r == 0)
        retention->usage.run_index_bytes = disk_size(contents->size);
    return r;
}

int retention_begin_bundle(struct retention *retention, uint64_t size) {
    HOLD_LOCK(retention);
    int r = evict_bundles(&retention->usage, disk_size(size), percent_of_budget(retention, RETENTION_BUNDLES_CAP), true)
                ? make_room(retention, disk_size(size))
                : -ENOSPC;
    if (r == 0)
        retention->usage.bundle_bytes += disk_size(size);
    return r;
}

void retention_end_bundle(struct retention *retention, uint32_t run, uint64_t size, bool committed) {
    HOLD_LOCK(retention);
    if (committed) {
        usage_entry_for(retention->usage.runs, run)->bundle_bytes = disk_size(size);
        return;
    }
    disk_usage_delete(&retention->usage, store_bundle_name(run));
    retention->usage.bundle_bytes -= disk_size(size);
}

uint64_t retention_size_for_kept(struct retention *retention) {
    HOLD_LOCK(retention);
    return run_usage_kept_bytes(&retention->usage) * 100 / RETENTION_BUNDLES_CAP;
}

int retention_keep_run(struct retention *retention, uint32_t id, uint64_t bundle_size) {
    HOLD_LOCK(retention);
    struct usage_entry *run = run_usage_find(&retention->usage, id);
    if (!run)
        return -ENOENT;
    uint64_t bytes = disk_size(bundle_size) + (run->is_kept ? 0 : run->bytes + run->summary_bytes + run->bundle_bytes);
    uint64_t cap = percent_of_budget(retention, RETENTION_BUNDLES_CAP);
    if (run_usage_kept_bytes(&retention->usage) + bytes > cap ||
        !evict_bundles(&retention->usage, disk_size(bundle_size), cap, false))
        return -ENOSPC;
    g_autofree char *name = store_kept_name(id);
    int r = store_replace_file(retention->usage.store, name, &(struct bytes){0});
    run->is_kept |= r == 0;
    return r;
}

void retention_forget_run(struct retention *retention, uint32_t id) {
    HOLD_LOCK(retention);
    struct usage_entry *run = run_usage_find(&retention->usage, id);
    if (run)
        run_usage_remove(&retention->usage, run);
}

/* Files that are derived from the rings */

static uint64_t *total_for(struct disk_usage *usage, struct derived_file file) {
    return file.kind == DERIVED_ROLLUPS  ? &usage->tier_bytes[file.rollups.tier]
           : file.kind == DERIVED_BUNDLE ? &usage->bundle_bytes
                                         : &usage->run_bytes;
}

static int make_room_in_share(struct retention *retention, struct derived_file file, uint64_t bytes) {
    struct disk_usage *usage = &retention->usage;
    if (file.kind == DERIVED_ROLLUPS) {
        if (bytes > percent_of_budget(retention, RETENTION_BUNDLES_CAP))
            return -ENOSPC;
        fit_tier(retention, file.rollups.tier, bytes);
        return 0;
    }
    const struct usage_entry *run = run_usage_find(usage, file.run);
    if (!run || (file.kind == DERIVED_BUNDLE && !run->summary_bytes))
        return -ENOENT;
    if (run->bundle_bytes || (file.kind == DERIVED_SUMMARY && run->summary_bytes))
        return -EEXIST;
    if (file.kind == DERIVED_BUNDLE)
        return evict_bundles(usage, bytes, percent_of_budget(retention, RETENTION_BUNDLES_CAP), false) ? 0 : -ENOSPC;
    if (bytes > percent_of_budget(retention, RUNS_CAP) / 2)
        return -ENOSPC;
    evict_runs(usage, bytes, percent_of_budget(retention, RUNS_CAP));
    return 0;
}

int retention_begin_derived(struct retention *retention, struct derived_file file, uint64_t size) {
    HOLD_LOCK(retention);
    int r = make_room_in_share(retention, file, disk_size(size)) ?: make_room(retention, disk_size(size));
    if (r == 0)
        *total_for(&retention->usage, file) += disk_size(size);
    return r;
}

int retention_end_derived(struct retention *retention, struct derived_file file, uint64_t size, bool is_complete) {
    HOLD_LOCK(retention);
    struct disk_usage *usage = &retention->usage;
    g_autofree char *name = derived_file_name(file), *scratch = g_strconcat(name, OBJECT_SCRATCH_SUFFIX, NULL);
    struct usage_entry *run = run_usage_find(usage, file.run);
    int r = !is_complete ? -ECANCELED : !run && file.kind != DERIVED_ROLLUPS ? -ENOENT : 0;
    if (r == 0 && renameat(usage->store->fd, scratch, usage->store->fd, name) < 0)
        r = -errno;
    if (r != 0 || file.kind == DERIVED_ROLLUPS)
        *total_for(usage, file) -= disk_size(size);
    if (r != 0) {
        disk_usage_delete(usage, g_steal_pointer(&scratch));
        return r;
    }
    pending_deletes_forget(&usage->deletes, name);
    syncer_add(usage->store->syncer, name);
    if (file.kind == DERIVED_ROLLUPS)
        rollup_usage_add(usage, (struct rollup_usage){file.rollups, disk_size(size)});
    else
        *(file.kind == DERIVED_BUNDLE ? &run->bundle_bytes : &run->summary_bytes) = disk_size(size);
    return 0;
}

void retention_delete_packed(struct retention *retention) {
    HOLD_LOCK(retention);
    evict_packed_rollups(&retention->usage);
}
