#include "track/jit_code_cache.h"

#include "base/clock.h"
#include "base/fd.h"

/* How often a page is reread to detect replaced code: while it is being sampled, and otherwise. */
#define HOT_AGE_NS (100 * NS_PER_MS)
#define COLD_AGE_NS (4 * NS_PER_S)
enum {
    PAGES_MAX = 2048,
    COPIES_MAX = 4096,
    PATCHED_COPIES_MAX = 8 /* of one page */
};

struct copy {
    struct jit_code code;
    uint8_t bytes[JIT_PAGE_SIZE];
};

struct page {
    uint64_t address;
    uint64_t sampled_lines; /* since the last reading */
    uint64_t known_lines;   /* sampled before that, in the code that `current` has */
    int64_t read_ns;
    struct copy *current;
    unsigned patched_copies;
};

struct jit_code_cache {
    GMutex mutex; /* guards the table, `sampled_lines`, and changes to `current` */
    GHashTable *by_address;
    GPtrArray *copies;
};

struct jit_code_cache *jit_code_cache_new(void) {
    struct jit_code_cache *cache = g_new(struct jit_code_cache, 1);
    g_mutex_init(&cache->mutex);
    cache->by_address = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    cache->copies = g_ptr_array_new_with_free_func(g_free);
    return cache;
}

void jit_code_cache_free(struct jit_code_cache *cache) {
    if (!cache)
        return;
    g_mutex_clear(&cache->mutex);
    g_hash_table_unref(cache->by_address);
    g_ptr_array_unref(cache->copies);
    g_free(cache);
}

static struct page *page_for(struct jit_code_cache *cache, uint64_t address) {
    address -= address % JIT_PAGE_SIZE;
    struct page *page = g_hash_table_lookup(cache->by_address, &address);
    if (!page && g_hash_table_size(cache->by_address) < PAGES_MAX) {
        page = g_memdup2(&(struct page){.address = address}, sizeof *page);
        g_hash_table_insert(cache->by_address, &page->address, page);
    }
    return page;
}

void jit_code_cache_request(struct jit_code_cache *cache, uint64_t address, bool is_leaf, uint64_t low, uint64_t high) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&cache->mutex);
    struct page *page = page_for(cache, address);
    if (page)
        page->sampled_lines |= UINT64_C(1) << address % JIT_PAGE_SIZE / JIT_LINE_SIZE;
    if (is_leaf && address - low >= JIT_PAGE_SIZE)
        page_for(cache, address - JIT_PAGE_SIZE);
    if (is_leaf && high - address > JIT_PAGE_SIZE)
        page_for(cache, address + JIT_PAGE_SIZE);
}

/* The sampled lines in which more than `tolerance` bytes have changed. */
static uint64_t changed_lines(const struct page *page, const uint8_t *bytes, unsigned tolerance) {
    uint64_t replaced = 0;
    for (unsigned line = 0; line < JIT_PAGE_SIZE / JIT_LINE_SIZE; line++) {
        if (!(page->known_lines >> line & 1))
            continue;
        unsigned changed = 0;
        for (unsigned at = line * JIT_LINE_SIZE; at < (line + 1) * JIT_LINE_SIZE; at++)
            changed += bytes[at] != page->current->bytes[at];
        replaced |= (uint64_t)(changed > tolerance) << line;
    }
    return replaced;
}

static bool read_page(struct jit_code_cache *cache, struct page *page, int memory_fd, unsigned copies_max) {
    g_mutex_lock(&cache->mutex);
    uint64_t sampled_lines = page->sampled_lines;
    page->sampled_lines = 0;
    g_mutex_unlock(&cache->mutex);
    uint8_t bytes[JIT_PAGE_SIZE];
    int64_t last_read_ns = page->read_ns;
    page->read_ns = clock_now_ns();
    bool changed = fd_read_at(memory_fd, bytes, sizeof bytes, page->address) == 0 &&
                   (!page->current || memcmp(bytes, page->current->bytes, sizeof bytes) != 0);
    /* A JIT patches a few bytes of live code at a time. Most of a line changes only when it is reused. */
    uint64_t replaced = changed && page->current ? changed_lines(page, bytes, JIT_LINE_SIZE / 2) : 0;
    /* An apparent patch may be one small function replacing another, so the old code is kept too. */
    bool patched = changed && page->current && !replaced && page->patched_copies < PATCHED_COPIES_MAX &&
                   cache->copies->len < copies_max / 2 && changed_lines(page, bytes, 0);
    page->patched_copies += patched;
    page->known_lines = (page->known_lines & ~replaced) | sampled_lines;
    bool needs_copy = !page->current || replaced || patched;
    if (!changed || (needs_copy && cache->copies->len >= copies_max))
        return false;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&cache->mutex);
    if (needs_copy) {
        int64_t since_ns = page->current ? page->read_ns : 0;
        g_ptr_array_add(cache->copies, page->current = g_new(struct copy, 1));
        page->current->code = (struct jit_code){page->address, since_ns, replaced ? last_read_ns : 0, replaced,
                                                span_of(page->current->bytes, JIT_PAGE_SIZE)};
    }
    memcpy(page->current->bytes, bytes, sizeof bytes);
    return true;
}

bool jit_code_cache_read(struct jit_code_cache *cache, int memory_fd, size_t memory_left) {
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    int64_t now_ns = clock_now_ns();
    g_mutex_lock(&cache->mutex);
    GHashTableIter all;
    g_hash_table_iter_init(&all, cache->by_address);
    for (struct page *page = NULL; g_hash_table_iter_next(&all, NULL, (void **)&page);)
        if (now_ns - page->read_ns > (page->sampled_lines ? HOT_AGE_NS : COLD_AGE_NS))
            g_ptr_array_add(due, page);
    g_mutex_unlock(&cache->mutex);
    unsigned copies_max = (unsigned)MIN(COPIES_MAX, cache->copies->len + memory_left / sizeof(struct copy));
    bool changed = false;
    for (unsigned i = 0; i < due->len; i++)
        changed |= read_page(cache, due->pdata[i], memory_fd, copies_max);
    return changed;
}

bool jit_code_cache_copy(struct jit_code_cache *cache, uint64_t address, uint8_t *ret_bytes, size_t size) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&cache->mutex);
    for (size_t done = 0, length = 0; done < size; done += length) {
        uint64_t offset = (address + done) % JIT_PAGE_SIZE, start = address + done - offset;
        const struct page *page = g_hash_table_lookup(cache->by_address, &start);
        if (!page || !page->current)
            return false;
        length = MIN(size - done, JIT_PAGE_SIZE - offset);
        memcpy(ret_bytes + done, page->current->bytes + offset, length);
    }
    return true;
}

size_t jit_code_cache_memory(const struct jit_code_cache *cache) {
    return cache->copies->len * sizeof(struct copy);
}

void jit_code_cache_encode(struct jit_code_cache *cache, struct bytes *names, struct bytes *code) {
    for (unsigned i = 0; i < cache->copies->len; i++) {
        struct jit_code copy = ((const struct copy *)cache->copies->pdata[i])->code;
        jit_encode_code(&copy, code);
        copy.bytes.end = copy.bytes.at;
        if (copy.replaced_lines)
            jit_encode_code(&copy, names);
    }
}
