#include "store/task_cache.h"

#include <errno.h>
#include <xxhash.h>

#include "base/u128_map.h"
#include "format/dictionary_entry.h"

struct cached_task {
    struct task_info info;
    const void *_Atomic tag;
};

struct cached_task_ref {
    struct task_info info;
    struct cached_task *cached;
};

struct task_cache {
    GRWLock lock;
    GPtrArray *tasks;
    struct u128_map numbers; /* by the hash of the CBOR */
};

static void cached_free(void *cached) {
    entry_free(ENTRY_TASK, cached);
}

struct task_cache *task_cache_new(void) {
    struct task_cache *cache = g_new0(struct task_cache, 1);
    g_rw_lock_init(&cache->lock);
    cache->tasks = g_ptr_array_new_with_free_func(cached_free);
    return cache;
}

void task_cache_free(struct task_cache *cache) {
    if (!cache)
        return;
    g_ptr_array_unref(cache->tasks);
    u128_map_clear(&cache->numbers);
    g_rw_lock_clear(&cache->lock);
    g_free(cache);
}

static struct cached_task *find(struct task_cache *cache, XXH128_hash_t hash) {
    g_autoptr(GRWLockReaderLocker) lock = g_rw_lock_reader_locker_new(&cache->lock);
    uint32_t number = u128_map_get(&cache->numbers, hash.low64, hash.high64);
    return number ? cache->tasks->pdata[number - 1] : NULL;
}

/* Two threads may add the same entry at once, which does no harm. */
static struct cached_task *add(struct task_cache *cache, XXH128_hash_t hash, struct span cbor) {
    g_autoptr(json_object) doc = NULL;
    if (doc_decode(&cbor, &doc) < 0)
        return NULL;
    struct cached_task *cached = g_realloc(entry_from_doc(ENTRY_TASK, 0, doc), sizeof *cached);
    cached->tag = NULL;
    g_autoptr(GRWLockWriterLocker) lock = g_rw_lock_writer_locker_new(&cache->lock);
    g_ptr_array_add(cache->tasks, cached);
    *u128_map_at(&cache->numbers, hash.low64, hash.high64) = cache->tasks->len;
    return cached;
}

/* Returns a reference to the cached entry, whose strings it borrows. */
static struct entry *new_ref(struct task_cache *cache, uint32_t id, struct span cbor) {
    XXH128_hash_t hash = XXH3_128bits(cbor.at, span_left(&cbor));
    struct cached_task *cached = find(cache, hash) ?: add(cache, hash, cbor);
    if (!cached)
        return NULL;
    struct cached_task_ref *ref = g_new(struct cached_task_ref, 1);
    *ref = (struct cached_task_ref){cached->info, cached};
    ref->info.entry.id = id;
    return &ref->info.entry;
}

static int load_task(struct task_cache *cache, struct dictionary *dictionary, uint32_t id, struct span cbor) {
    GPtrArray *tasks = dictionary->entries[ENTRY_TASK] = dictionary->entries[ENTRY_TASK] ?: g_ptr_array_new();
    if (id >= tasks->len)
        g_ptr_array_set_size(tasks, (int)id + 1);
    dictionary->size += span_left(&cbor);
    if (dictionary->size > DICTIONARY_SIZE_MAX || tasks->pdata[id] || !(tasks->pdata[id] = new_ref(cache, id, cbor)))
        return -EBADMSG;
    dictionary->entries_loaded++;
    return 0;
}

int task_cache_load(struct task_cache *cache, struct dictionary *dictionary, struct span payload) {
    int r = 0;
    while (r == 0 && span_left(&payload)) {
        const uint8_t *item = payload.at;
        uint64_t kind = span_number(&payload), id = span_number(&payload);
        struct span cbor = span_take(&payload, span_number(&payload));
        r = kind == ENTRY_TASK && !payload.failed && id > 0 && id < dictionary_entry_limit(dictionary)
                ? load_task(cache, dictionary, (uint32_t)id, cbor)
                : dictionary_load(dictionary, (struct span){item, payload.failed ? payload.end : payload.at});
    }
    return r;
}

void task_cache_clear_dictionary(struct dictionary *dictionary) {
    GPtrArray *tasks = dictionary->entries[ENTRY_TASK];
    for (unsigned id = 0; tasks && id < tasks->len; id++)
        g_clear_pointer(&tasks->pdata[id], g_free);
    dictionary_clear(dictionary);
}

const void *_Atomic *task_cache_tag(const struct task_info *task) {
    return &((const struct cached_task_ref *)task)->cached->tag;
}
