#include "writer/retention.h"

#include <errno.h>

#include "base/fd.h"
#include "writer/disk_usage.h"

#define GENERATION_MAX (64 * MIB)

/* Percentages of the budget. A ring may use any free space; the shares decide which ring is evicted. */
static const unsigned ring_shares[RING_COUNT] = {[RING_SAMPLES] = 45, [RING_SCHED] = 40, [RING_SUMMARY] = 15};
enum {
    OBJECTS_CAP = 50,
    DEBUG_AND_CODE_CAP = 35, /* the cap on objects when adding debug info or code; the rest is for symbols */
    RUNS_CAP = 5,
    DELETES_CAP = 5, /* with more pending deletes than this, evicting more would free nothing either */
    GENERATIONS_PER_SHARE = 16
};

struct retention {
    GMutex mutex;
    struct disk_usage usage;
    uint64_t max_size;
    uint64_t current[RING_COUNT]; /* the generation being written, or 0 */
    int references_fd;            /* the list of the objects that the current samples refer to */
    uint64_t references_size;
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

static void remove_run(struct retention *retention, unsigned index) {
    struct usage_entry run = *usage_entry_at(retention->usage.runs, index);
    disk_usage_delete(&retention->usage, store_run_name((uint32_t)run.number));
    if (run.bundle_bytes)
        disk_usage_delete(&retention->usage, store_bundle_name((uint32_t)run.number));
    retention->usage.run_bytes -= run.bytes;
    retention->usage.bundle_bytes -= run.bundle_bytes;
    g_array_remove_index(retention->usage.runs, index);
}

/* Deletes the oldest imported runs until `bytes` more are within the cap, and returns whether they are. */
static bool evict_bundles(struct retention *retention, uint64_t bytes) {
    uint64_t cap = percent_of_budget(retention, RETENTION_BUNDLES_CAP);
    for (unsigned i = 0;
         bytes <= cap && retention->usage.bundle_bytes + bytes > cap && i < retention->usage.runs->len;) {
        if (usage_entry_at(retention->usage.runs, i)->bundle_bytes)
            remove_run(retention, i);
        else
            i++;
    }
    return retention->usage.bundle_bytes + bytes <= cap;
}

/* Deletes the oldest runs until `bytes` more are within the cap. The newest stays, since the next id comes from it. */
static void evict_runs(struct retention *retention, uint64_t bytes) {
    while (retention->usage.run_bytes + bytes > percent_of_budget(retention, RUNS_CAP) &&
           retention->usage.runs->len > 1)
        remove_run(retention, 0);
}

static int make_room(struct retention *retention, uint64_t bytes) {
    if (disk_usage_bytes(&retention->usage) + bytes > retention->max_size)
        pending_deletes_retry(&retention->usage.deletes);
    while (disk_usage_bytes(&retention->usage) + bytes > retention->max_size)
        if (!evict_generation(retention, choose_victim(retention)))
            return deletes_are_failing(retention) ? retention->usage.deletes.failure : -ENOSPC;
    return 0;
}

uint64_t retention_min_size(unsigned shards) {
    return MAX(MIB, 256 * KIB * shards);
}

void retention_set_max_size(struct retention *retention, uint64_t max_size) {
    HOLD_LOCK(retention);
    retention->max_size = max_size;
    evict_bundles(retention, 0);
    evict_runs(retention, 0);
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
    if (r == 0)
        disk_usage_add_segment_bytes(&retention->usage, ring, retention->current[ring], bytes);
    return r;
}

int retention_charge_segment(struct retention *retention, enum ring_kind ring, uint64_t old_size, uint64_t new_size) {
    HOLD_LOCK(retention);
    return charge_segment(retention, ring, old_size, new_size);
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
    evict_runs(retention, bytes);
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
    int r = evict_bundles(retention, disk_size(size)) ? make_room(retention, disk_size(size)) : -ENOSPC;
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
