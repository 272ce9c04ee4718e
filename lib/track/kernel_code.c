#include "track/kernel_code.h"

#include <sys/random.h>

#include "base/u128_map.h"

enum {
    ADDRESSES_MAX = 1 << 14,
    SAMPLES_BEFORE_PLAN = 4,
    PAGE_BYTES = 4096
};

struct kernel_code {
    kernel_text_reader *read;
    void *context;
    GHmac *keyed;
    struct u128_map pages; /* the numbers that recent pages are stored under */
    GMutex mutex;
    struct u128_map numbers; /* by address: its count of samples, and past that its place in `plans` */
    GPtrArray *plans;
};

struct kernel_code *kernel_code_new(kernel_text_reader *read, void *context) {
    struct kernel_code *code = g_new(struct kernel_code, 1);
    uint8_t key[32];
    if (getrandom(key, sizeof key, 0) != sizeof key)
        g_error("cannot get random bytes");
    *code = (struct kernel_code){read, context, g_hmac_new(G_CHECKSUM_SHA256, key, sizeof key),
                                 .plans = g_ptr_array_new_with_free_func(g_free)};
    g_mutex_init(&code->mutex);
    return code;
}

void kernel_code_free(struct kernel_code *code) {
    if (!code)
        return;
    g_mutex_clear(&code->mutex);
    g_hmac_unref(code->keyed);
    u128_map_clear(&code->pages);
    u128_map_clear(&code->numbers);
    g_ptr_array_unref(code->plans);
    g_free(code);
}

static const struct access_plan *plan_at(struct kernel_code *code, uint64_t address) {
    if (code->numbers.count == ADDRESSES_MAX) {
        u128_map_clear(&code->numbers);
        g_ptr_array_set_size(code->plans, 0);
    }
    uint32_t *number = u128_map_at(&code->numbers, address, 0);
    if (*number < SAMPLES_BEFORE_PLAN && ++*number == SAMPLES_BEFORE_PLAN) {
        uint8_t text[2 * ACCESS_CODE_REACH];
        *number += code->plans->len;
        g_ptr_array_add(
            code->plans,
            code->read(code->context, address - ACCESS_CODE_REACH, text)
                ? access_plan_new(&(struct sampled_code){span_of(text, sizeof text), ACCESS_CODE_REACH}, false)
                : NULL);
    }
    return *number < SAMPLES_BEFORE_PLAN ? NULL : code->plans->pdata[*number - SAMPLES_BEFORE_PLAN];
}

static uint64_t disguise(struct kernel_code *code, uint64_t address) {
    uint64_t page = address / PAGE_BYTES;
    if (code->pages.count == ADDRESSES_MAX)
        u128_map_clear(&code->pages);
    uint32_t *number = u128_map_at(&code->pages, page, 0);
    if (!*number) {
        g_autoptr(GHmac) hmac = g_hmac_copy(code->keyed);
        uint32_t digest[8];
        g_hmac_update(hmac, (const guchar *)&page, sizeof page);
        g_hmac_get_digest(hmac, (guint8 *)digest, &(gsize){sizeof digest});
        *number = digest[0];
    }
    return KERNEL_DATA_START + (uint64_t)*number * PAGE_BYTES + address % PAGE_BYTES;
}

void kernel_code_find_accesses(struct kernel_code *code, const struct thread_state *state,
                               struct access_list *ret_list) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&code->mutex);
    const struct access_plan *plan = plan_at(code, state->registers[REGISTER_PC]);
    struct access_list all = {0};
    if (plan)
        access_plan_apply(plan, state, &(struct access_sources){0}, &all);
    *ret_list = (struct access_list){0};
    for (struct memory_access *access = all.accesses; access < all.accesses + all.count; access++) {
        if ((int64_t)access->address >= 0)
            continue;
        access->address = disguise(code, access->address);
        ret_list->accesses[ret_list->count++] = *access;
    }
}
