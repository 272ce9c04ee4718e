#include "track/decode_cache.h"

#include <unistd.h>

enum {
    DECODE_BEFORE_MAX = 1024,
    DECODE_AFTER = 384,
    PAGE_BYTES = 4096,
    PAGE_WITH_MARGINS = DECODE_BEFORE_MAX + PAGE_BYTES + DECODE_AFTER,
    PAGE_SLOTS = 127,
    PLAN_MEMORY = 256,
    /* Until then only the stalled access is decoded. Most addresses are sampled only a few times; the accesses around
     * them take no time, and add no evidence to that of the hot addresses. */
    SAMPLES_BEFORE_NEIGHBOURS = 8
};

/* A plan scans some hundred instructions, most of which were decoded for nearby plans, so `shapes` caches them. */
struct code_page {
    uint64_t number, first_offset;
    size_t size;
    uint8_t bytes[PAGE_WITH_MARGINS], shapes[PAGE_WITH_MARGINS];
};

struct planned_address {
    struct access_plan *plan, *call_plan;
    unsigned samples;
    bool has_tried_call;
};

struct decode_cache {
    const struct elf_file *file;
    struct cfi *cfi;
    int (*contents)(void *context);
    void *context;
    GArray *addresses; /* by cfi_address_number */
    struct code_page *pages[PAGE_SLOTS];
    size_t plan_count, page_count;
};

struct decode_cache *decode_cache_new(const struct elf_file *file, struct cfi *cfi, int (*contents)(void *context),
                                      void *context) {
    struct decode_cache cache = {file, cfi, contents, context,
                                 g_array_new(FALSE, TRUE, sizeof(struct planned_address))};
    return g_memdup2(&cache, sizeof cache);
}

static struct code_page *page_at(struct decode_cache *cache, uint64_t offset) {
    uint64_t number = offset / PAGE_BYTES;
    struct code_page **slot = &cache->pages[number % PAGE_SLOTS];
    if (*slot && (*slot)->number == number)
        return *slot;
    cache->page_count += !*slot;
    g_free(*slot);
    struct code_page *page = *slot = g_new0(struct code_page, 1);
    page->number = number;
    page->first_offset = number ? number * PAGE_BYTES - DECODE_BEFORE_MAX : 0;
    ssize_t size = pread(cache->contents(cache->context), page->bytes, sizeof page->bytes, (off_t)page->first_offset);
    page->size = (size_t)MAX(size, 0);
    return page;
}

static bool find_code(struct decode_cache *cache, uint64_t offset, uint64_t address, struct sampled_code *ret_code) {
    uint64_t start = 0;
    struct cfi *cfi = cache->cfi;
    bool starts_whole = cfi_boundary_before(cfi, address, &start);
    /* A CFI row starts wherever the stack changes. The previous instruction is then in the previous row, if any. */
    if (starts_whole && start == address && !cfi_boundary_before(cfi, address - 1, &start))
        start = address;
    starts_whole &= address - start <= DECODE_BEFORE_MAX;
    struct code_page *page = page_at(cache, offset);
    size_t at = offset - page->first_offset, before = MIN(starts_whole ? address - start : ACCESS_CODE_REACH, at);
    if (at > page->size)
        return false;
    struct span code = span_of(page->bytes + at - before, before + MIN(DECODE_AFTER, page->size - at));
    *ret_code = (struct sampled_code){code, before, starts_whole, page->shapes + at - before};
    return true;
}

static struct planned_address *planned_at(struct decode_cache *cache, uint64_t offset, uint64_t *ret_address) {
    if (cache->file->header.e_machine != EM_X86_64 || !elf_segments_address(cache->file->segments, offset, ret_address))
        return NULL;
    uint32_t number = cfi_address_number(cache->cfi, *ret_address);
    if (number >= cache->addresses->len)
        g_array_set_size(cache->addresses, number + 1);
    return &g_array_index(cache->addresses, struct planned_address, number);
}

const struct access_plan *decode_cache_get(struct decode_cache *cache, uint64_t offset) {
    uint64_t address = 0;
    struct sampled_code code;
    struct planned_address *planned = planned_at(cache, offset, &address);
    if (!planned)
        return NULL;
    if (planned->samples == 0 || planned->samples == SAMPLES_BEFORE_NEIGHBOURS) {
        cache->plan_count += planned->samples == 0;
        g_free(planned->plan);
        planned->plan = find_code(cache, offset, address, &code) ? access_plan_new(&code, planned->samples == 0) : NULL;
    }
    planned->samples += planned->samples <= SAMPLES_BEFORE_NEIGHBOURS;
    return planned->plan;
}

const struct access_plan *decode_cache_get_call(struct decode_cache *cache, uint64_t offset) {
    uint64_t address = 0;
    struct sampled_code code;
    struct planned_address *planned = planned_at(cache, offset, &address);
    if (planned && !planned->has_tried_call && find_code(cache, offset, address, &code)) {
        cache->plan_count++;
        code.sampled_at++;
        planned->call_plan = access_plan_of_call(&code);
    }
    if (planned)
        planned->has_tried_call = true;
    return planned ? planned->call_plan : NULL;
}

size_t decode_cache_memory(const struct decode_cache *cache) {
    return cache->plan_count * PLAN_MEMORY + cache->page_count * sizeof(struct code_page);
}

void decode_cache_free(struct decode_cache *cache) {
    if (!cache)
        return;
    for (unsigned i = 0; i < cache->addresses->len; i++) {
        g_free(g_array_index(cache->addresses, struct planned_address, i).plan);
        g_free(g_array_index(cache->addresses, struct planned_address, i).call_plan);
    }
    g_array_unref(cache->addresses);
    for (size_t i = 0; i < PAGE_SLOTS; i++)
        g_free(cache->pages[i]);
    g_free(cache);
}
