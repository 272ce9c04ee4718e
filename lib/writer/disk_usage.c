#include "writer/disk_usage.h"

#include <inttypes.h>

#include "base/fd.h"
#include "store/run_index.h"

static uint64_t disk_size_of(const struct disk_usage *usage, const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return disk_size_at(usage->store->fd, path);
}

struct usage_entry *usage_entry_for(GArray *entries, uint64_t number) {
    unsigned at = entries->len;
    while (at > 0 && usage_entry_at(entries, at - 1)->number >= number)
        at--;
    if (at == entries->len || usage_entry_at(entries, at)->number != number)
        g_array_insert_vals(entries, at, &(struct usage_entry){.number = number}, 1);
    return usage_entry_at(entries, at);
}

void disk_usage_add_segment_bytes(struct disk_usage *usage, enum ring_kind ring, uint64_t generation, uint64_t bytes) {
    usage_entry_for(usage->generations[ring], generation)->bytes += bytes;
    usage->ring_bytes[ring] += bytes;
    usage->last_generation = MAX(usage->last_generation, generation);
}

struct object *disk_usage_object(struct disk_usage *usage, const char *key) {
    struct object *object = g_hash_table_lookup(usage->objects, key);
    if (!object) {
        object = g_new0(struct object, 1);
        g_hash_table_insert(usage->objects, g_strdup(key), object);
    }
    return object;
}

char *disk_usage_references_name(uint64_t generation) {
    return g_strdup_printf(STORE_OBJECTS "/%010" PRIu64 STORE_REFERENCES_SUFFIX, generation);
}

void disk_usage_delete(struct disk_usage *usage, char *name) {
    pending_deletes_delete(&usage->deletes, name);
    g_free(name);
}

uint64_t disk_usage_bytes(const struct disk_usage *usage) {
    uint64_t used = usage->object_bytes + usage->run_bytes + usage->run_index_bytes + usage->bundle_bytes +
                    usage->other_bytes + usage->deletes.bytes;
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        used += usage->ring_bytes[ring];
    for (enum rollup_tier tier = 0; tier < TIER_COUNT; tier++)
        used += usage->tier_bytes[tier];
    return used;
}

static void scan_segment(struct disk_usage *usage, const char *folder, const char *name) {
    enum ring_kind ring = RING_SAMPLES;
    uint64_t generation = 0;
    if (store_parse_segment_name(name, &ring, &generation))
        disk_usage_add_segment_bytes(usage, ring, generation, disk_size_of(usage, folder, name));
}

/* Returns whether the generation's list of references exists and looks complete. */
static bool scan_references(struct disk_usage *usage, uint64_t generation) {
    g_autofree char *name = disk_usage_references_name(generation);
    g_autofree char *text = file_read_text("%s/%s", usage->store->path, name);
    g_auto(GStrv) keys = g_strsplit(text ?: "", "\n", -1);
    bool is_complete = text && *text;
    for (char **key = keys; *key; key++) {
        g_autofree char *object_name = object_file_name(*key, OBJECT_SYMBOLS);
        struct object *object = g_hash_table_lookup(usage->objects, *key);
        if (object)
            object->last_generation = generation;
        is_complete &= object_name != NULL;
    }
    return is_complete;
}

/* A generation whose list is lost may refer to any object. An object that is in no list is kept for all generations. */
static void scan_all_references(struct disk_usage *usage) {
    GArray *generations = usage->generations[RING_SAMPLES];
    uint64_t unlisted = 0;
    for (unsigned i = 0; i < generations->len; i++)
        if (!scan_references(usage, usage_entry_at(generations, i)->number))
            unlisted = usage_entry_at(generations, i)->number;
    GHashTableIter objects;
    g_hash_table_iter_init(&objects, usage->objects);
    for (struct object *object = NULL; g_hash_table_iter_next(&objects, NULL, (void **)&object);)
        object->last_generation = MAX(object->last_generation ?: usage->last_generation, unlisted);
}

static void scan_object(struct disk_usage *usage, const char *folder, const char *name) {
    enum object_part part = OBJECT_SYMBOLS;
    g_autofree char *key = object_parse_file_name(name, &part);
    int64_t generation = store_number_in_name(name, "", STORE_REFERENCES_SUFFIX);
    if (key) {
        uint64_t bytes = disk_size_of(usage, folder, name);
        disk_usage_object(usage, key)->bytes[part] = bytes;
        usage->object_bytes += bytes;
    } else if (generation >= 0) {
        disk_usage_add_segment_bytes(usage, RING_SAMPLES, (uint64_t)generation, disk_size_of(usage, folder, name));
    } else if (g_str_has_suffix(name, OBJECT_SCRATCH_SUFFIX)) {
        disk_usage_delete(usage, g_build_filename(folder, name, NULL));
    }
}

/* The entry of the run that a file with this suffix belongs to; or NULL. Deletes the file if there is no such run, as
 * after an interrupted import or deletion. */
static struct usage_entry *owner_of(struct disk_usage *usage, const char *name, const char *suffix) {
    int64_t run = store_number_in_name(name, "", suffix);
    if (run <= 0 || run > UINT32_MAX)
        return NULL;
    g_autofree char *run_name = store_run_name((uint32_t)run);
    if (disk_size_of(usage, ".", run_name))
        return usage_entry_for(usage->runs, (uint64_t)run);
    disk_usage_delete(usage, g_build_filename(STORE_RUNS, name, NULL));
    return NULL;
}

static void scan_run(struct disk_usage *usage, const char *folder, const char *name) {
    struct usage_entry *owner = NULL;
    if ((owner = owner_of(usage, name, STORE_BUNDLE_SUFFIX)))
        usage->bundle_bytes += owner->bundle_bytes = disk_size_of(usage, folder, name);
    else if ((owner = owner_of(usage, name, STORE_SUMMARY_SUFFIX)))
        usage->run_bytes += owner->summary_bytes = disk_size_of(usage, folder, name);
    else if ((owner = owner_of(usage, name, STORE_KEPT_SUFFIX)))
        owner->is_kept = true;
    else if (g_str_has_suffix(name, OBJECT_SCRATCH_SUFFIX))
        disk_usage_delete(usage, g_build_filename(folder, name, NULL));
    uint32_t run = 0;
    if (!store_parse_run_name(name, &run))
        return;
    usage->run_bytes += usage_entry_for(usage->runs, run)->bytes = disk_size_of(usage, folder, name);
    usage->last_run = MAX(usage->last_run, run);
}

static void scan_rollups(struct disk_usage *usage, const char *folder, const char *name) {
    struct rollup_usage found = {.bytes = disk_size_of(usage, folder, name)};
    if (rollup_file_parse(name, &found.file)) {
        g_array_append_val(usage->rollups, found);
        usage->tier_bytes[found.file.tier] += found.bytes;
    } else if (g_str_has_suffix(name, OBJECT_SCRATCH_SUFFIX)) {
        disk_usage_delete(usage, g_build_filename(folder, name, NULL));
    }
}

static void scan_folder(struct disk_usage *usage, const char *folder,
                        void (*scan)(struct disk_usage *, const char *folder, const char *name)) {
    g_autoptr(GPtrArray) names = fd_list_folder(usage->store->fd, folder);
    for (unsigned i = 0; names && i < names->len; i++)
        scan(usage, folder, names->pdata[i]);
    /* A folder grows by whole blocks, before the entries that fill them are charged. */
    usage->other_bytes += disk_size_of(usage, folder, ".") + 2 * DISK_BLOCK;
}

void disk_usage_scan(struct disk_usage *usage, const struct store *store) {
    *usage = (struct disk_usage){.store = store};
    pending_deletes_init(&usage->deletes, store->fd);
    usage->shards = store_list_shards(store);
    usage->objects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    usage->runs = g_array_new(FALSE, FALSE, sizeof(struct usage_entry));
    usage->rollups = g_array_new(FALSE, FALSE, sizeof(struct rollup_usage));
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        usage->generations[ring] = g_array_new(FALSE, FALSE, sizeof(struct usage_entry));

    /* The top folder, the marker and its replacement. */
    usage->other_bytes = disk_size_of(usage, ".", ".") + 4 * DISK_BLOCK;
    for (unsigned i = 0; i < usage->shards->count; i++) {
        g_autofree char *shard = store_shard_name(usage->shards->ids[i]);
        scan_folder(usage, shard, scan_segment);
    }
    scan_folder(usage, STORE_OBJECTS, scan_object);
    scan_folder(usage, STORE_RUNS, scan_run);
    scan_folder(usage, STORE_ROLLUPS, scan_rollups);
    g_array_sort(usage->rollups, rollup_file_compare);
    scan_all_references(usage);
    g_autoptr(json_object) index = run_index_read(store);
    uint32_t newest = run_index_newest(index);
    usage->last_run = MAX(usage->last_run, newest);
    usage->run_index_bytes = disk_size_of(usage, ".", STORE_RUN_INDEX);
}

void disk_usage_clear(struct disk_usage *usage) {
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        g_array_unref(usage->generations[ring]);
    g_array_unref(usage->runs);
    g_array_unref(usage->rollups);
    g_hash_table_unref(usage->objects);
    idset_free(usage->shards);
    pending_deletes_clear(&usage->deletes);
}
