#include "store/task_cache.h"

#include <errno.h>
#include <xxhash.h>

#include "base/u128_map.h"
#include "format/dictionary_entry.h"

struct original {
    struct task_info info;
    const void *_Atomic tag;
};

struct loan {
    struct task_info info;
    struct original *original;
};

struct task_pool {
    GRWLock lock;
    GPtrArray *originals;
    struct keymap numbers; /* by the hash of the CBOR */
};

static void original_free(void *original) {
    entry_free(ENTRY_TASK, original);
}

struct task_pool *task_pool_new(void) {
    struct task_pool *pool = g_new0(struct task_pool, 1);
    g_rw_lock_init(&pool->lock);
    pool->originals = g_ptr_array_new_with_free_func(original_free);
    return pool;
}

void task_pool_free(struct task_pool *pool) {
    if (!pool)
        return;
    g_ptr_array_unref(pool->originals);
    keymap_clear(&pool->numbers);
    g_rw_lock_clear(&pool->lock);
    g_free(pool);
}

static struct original *find(struct task_pool *pool, XXH128_hash_t hash) {
    g_autoptr(GRWLockReaderLocker) lock = g_rw_lock_reader_locker_new(&pool->lock);
    uint32_t number = keymap_get(&pool->numbers, hash.low64, hash.high64);
    return number ? pool->originals->pdata[number - 1] : NULL;
}

/* Two threads may add the same entry at once, which does no harm. */
static struct original *add(struct task_pool *pool, XXH128_hash_t hash, struct span cbor) {
    g_autoptr(json_object) doc = NULL;
    if (doc_decode(&cbor, &doc) < 0)
        return NULL;
    struct original *original = g_realloc(entry_from_doc(ENTRY_TASK, 0, doc), sizeof *original);
    original->tag = NULL;
    g_autoptr(GRWLockWriterLocker) lock = g_rw_lock_writer_locker_new(&pool->lock);
    g_ptr_array_add(pool->originals, original);
    *keymap_at(&pool->numbers, hash.low64, hash.high64) = pool->originals->len;
    return original;
}

/* The strings stay the original's. */
static struct entry *lend(struct task_pool *pool, uint32_t id, struct span cbor) {
    XXH128_hash_t hash = XXH3_128bits(cbor.at, span_left(&cbor));
    struct original *original = find(pool, hash) ?: add(pool, hash, cbor);
    if (!original)
        return NULL;
    struct loan *loan = g_new(struct loan, 1);
    *loan = (struct loan){original->info, original};
    loan->info.entry.id = id;
    return &loan->info.entry;
}

static int load_task(struct task_pool *pool, struct dictionary *dictionary, uint32_t id, struct span cbor) {
    GPtrArray *tasks = dictionary->entries[ENTRY_TASK] = dictionary->entries[ENTRY_TASK] ?: g_ptr_array_new();
    if (id >= tasks->len)
        g_ptr_array_set_size(tasks, (int)id + 1);
    dictionary->size += span_left(&cbor);
    if (dictionary->size > DICTIONARY_SIZE_MAX || tasks->pdata[id] || !(tasks->pdata[id] = lend(pool, id, cbor)))
        return -EBADMSG;
    dictionary->entries_loaded++;
    return 0;
}

int task_pool_load(struct task_pool *pool, struct dictionary *dictionary, struct span payload) {
    int r = 0;
    while (r == 0 && span_left(&payload)) {
        const uint8_t *item = payload.at;
        uint64_t kind = span_number(&payload), id = span_number(&payload);
        struct span body = span_take(&payload, span_number(&payload));
        r = kind == ENTRY_TASK && !payload.failed && id > 0 && id < dictionary_entry_limit(dictionary)
                ? load_task(pool, dictionary, (uint32_t)id, body)
                : dictionary_load(dictionary, (struct span){item, payload.failed ? payload.end : payload.at});
    }
    return r;
}

void task_pool_clear_dictionary(struct dictionary *dictionary) {
    GPtrArray *tasks = dictionary->entries[ENTRY_TASK];
    for (unsigned id = 0; tasks && id < tasks->len; id++)
        g_clear_pointer(&tasks->pdata[id], g_free);
    dictionary_clear(dictionary);
}

const void *_Atomic *task_pool_tag(const struct task_info *lent) {
    return &((const struct loan *)lent)->original->tag;
}
