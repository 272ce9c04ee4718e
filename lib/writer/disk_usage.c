#include "writer/disk_usage.h"

#include <inttypes.h>

#include "base/fd.h"
#include "store/run_index.h"

static uint64_t footprint_of(const struct stock *stock, const char *folder, const char *name) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return footprint_at(stock->store->fd, path);
}

struct holding *holding_for(GArray *holdings, uint64_t number) {
    unsigned at = holdings->len;
    while (at > 0 && holding_at(holdings, at - 1)->number >= number)
        at--;
    if (at == holdings->len || holding_at(holdings, at)->number != number)
        g_array_insert_vals(holdings, at, &(struct holding){.number = number}, 1);
    return holding_at(holdings, at);
}

void stock_add_segment_bytes(struct stock *stock, enum ring_kind ring, uint64_t generation, uint64_t bytes) {
    holding_for(stock->generations[ring], generation)->bytes += bytes;
    stock->ring_bytes[ring] += bytes;
    stock->last_generation = MAX(stock->last_generation, generation);
}

struct object *stock_object(struct stock *stock, const char *key) {
    struct object *object = g_hash_table_lookup(stock->objects, key);
    if (!object) {
        object = g_new0(struct object, 1);
        g_hash_table_insert(stock->objects, g_strdup(key), object);
    }
    return object;
}

char *stock_references_name(uint64_t generation) {
    return g_strdup_printf(STORE_OBJECTS "/%010" PRIu64 STORE_REFERENCES_SUFFIX, generation);
}

void stock_delete(struct stock *stock, char *name) {
    leftovers_delete(&stock->leftovers, name);
    g_free(name);
}

uint64_t stock_bytes(const struct stock *stock) {
    uint64_t used = stock->object_bytes + stock->run_bytes + stock->run_index_bytes + stock->bundle_bytes +
                    stock->other_bytes + stock->leftovers.bytes;
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        used += stock->ring_bytes[ring];
    return used;
}

static void note_segment(struct stock *stock, const char *folder, const char *name) {
    enum ring_kind ring = RING_SAMPLES;
    uint64_t generation = 0;
    if (store_parse_segment_name(name, &ring, &generation))
        stock_add_segment_bytes(stock, ring, generation, footprint_of(stock, folder, name));
}

/* Returns whether the generation's list is there, and looks whole. */
static bool note_references(struct stock *stock, uint64_t generation) {
    g_autofree char *name = stock_references_name(generation);
    g_autofree char *text = file_read_text("%s/%s", stock->store->path, name);
    g_auto(GStrv) keys = g_strsplit(text ?: "", "\n", -1);
    bool is_whole = text && *text;
    for (char **key = keys; *key; key++) {
        g_autofree char *object_name = object_file_name(*key, OBJECT_SYMBOLS);
        struct object *object = g_hash_table_lookup(stock->objects, *key);
        if (object)
            object->last_generation = generation;
        is_whole &= object_name != NULL;
    }
    return is_whole;
}

/* A generation whose list is lost may refer to any object, and one that is in no list may be needed by any. */
static void note_all_references(struct stock *stock) {
    GArray *generations = stock->generations[RING_SAMPLES];
    uint64_t unlisted = 0;
    for (unsigned i = 0; i < generations->len; i++)
        if (!note_references(stock, holding_at(generations, i)->number))
            unlisted = holding_at(generations, i)->number;
    GHashTableIter objects;
    g_hash_table_iter_init(&objects, stock->objects);
    for (struct object *object = NULL; g_hash_table_iter_next(&objects, NULL, (void **)&object);)
        object->last_generation = MAX(object->last_generation ?: stock->last_generation, unlisted);
}

static void note_object(struct stock *stock, const char *folder, const char *name) {
    enum object_part part = OBJECT_SYMBOLS;
    g_autofree char *key = object_parse_file_name(name, &part);
    int64_t generation = store_number_in_name(name, "", STORE_REFERENCES_SUFFIX);
    if (key) {
        uint64_t bytes = footprint_of(stock, folder, name);
        stock_object(stock, key)->bytes[part] = bytes;
        stock->object_bytes += bytes;
    } else if (generation >= 0) {
        stock_add_segment_bytes(stock, RING_SAMPLES, (uint64_t)generation, footprint_of(stock, folder, name));
    } else if (g_str_has_suffix(name, OBJECT_SCRATCH_SUFFIX)) {
        stock_delete(stock, g_build_filename(folder, name, NULL));
    }
}

/* A bundle without its run is what an interrupted import left. */
static void note_bundle(struct stock *stock, uint32_t run, uint64_t bytes) {
    g_autofree char *run_name = store_run_name(run);
    if (footprint_of(stock, ".", run_name))
        stock->bundle_bytes += holding_for(stock->runs, run)->bundle_bytes = bytes;
    else
        stock_delete(stock, store_bundle_name(run));
}

static void note_run(struct stock *stock, const char *folder, const char *name) {
    int64_t imported = store_number_in_name(name, "", STORE_BUNDLE_SUFFIX);
    if (imported > 0 && imported <= UINT32_MAX)
        note_bundle(stock, (uint32_t)imported, footprint_of(stock, folder, name));
    uint32_t run = 0;
    if (!store_parse_run_name(name, &run))
        return;
    stock->run_bytes += holding_for(stock->runs, run)->bytes = footprint_of(stock, folder, name);
    stock->last_run = MAX(stock->last_run, run);
}

static void note_folder(struct stock *stock, const char *folder,
                        void (*note)(struct stock *, const char *folder, const char *name)) {
    g_autoptr(GPtrArray) names = fd_list_folder(stock->store->fd, folder);
    for (unsigned i = 0; names && i < names->len; i++)
        note(stock, folder, names->pdata[i]);
    /* A folder grows by whole blocks, ahead of the entries that pay for it. */
    stock->other_bytes += footprint_of(stock, folder, ".") + 2 * DISK_BLOCK;
}

void stock_take(struct stock *stock, const struct store *store) {
    *stock = (struct stock){.store = store};
    leftovers_init(&stock->leftovers, store->fd);
    stock->shards = store_list_shards(store);
    stock->objects = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    stock->runs = g_array_new(FALSE, FALSE, sizeof(struct holding));
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        stock->generations[ring] = g_array_new(FALSE, FALSE, sizeof(struct holding));

    /* The top folder, the marker and its replacement. */
    stock->other_bytes = footprint_of(stock, ".", ".") + 4 * DISK_BLOCK;
    for (unsigned i = 0; i < stock->shards->count; i++) {
        g_autofree char *shard = store_shard_name(stock->shards->ids[i]);
        note_folder(stock, shard, note_segment);
    }
    note_folder(stock, STORE_OBJECTS, note_object);
    note_folder(stock, STORE_RUNS, note_run);
    note_all_references(stock);
    g_autoptr(json_object) index = run_index_read(store);
    uint32_t newest = run_index_newest(index);
    stock->last_run = MAX(stock->last_run, newest);
    stock->run_index_bytes = footprint_of(stock, ".", STORE_RUN_INDEX);
}

void stock_clear(struct stock *stock) {
    for (enum ring_kind ring = 0; ring < RING_COUNT; ring++)
        g_array_unref(stock->generations[ring]);
    g_array_unref(stock->runs);
    g_hash_table_unref(stock->objects);
    idset_free(stock->shards);
    leftovers_clear(&stock->leftovers);
}
