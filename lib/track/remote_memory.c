#include "track/remote_memory.h"

#include <glib.h>
#include <sys/uio.h>

#include "base/clock.h"

#define REREAD_NS (50 * NS_PER_MS)
#define STALE_NS (500 * NS_PER_MS)
enum {
    SLOT_BITS = 8,
    ASKS_NEEDED = 3, /* a chain of pointers asks for each word once, and is not worth a read */
    READINGS_APART_US = 200
};

struct slot {
    uint32_t pid;
    int64_t space;
    uint64_t address, word;
    unsigned asks;
    int64_t read_ns;
    bool queued, is_stable, has_changed;
};

struct peeker {
    GMutex mutex;
    GThreadPool *pool;
    struct slot slots[1 << SLOT_BITS];
};

static bool read_word(const struct slot *slot, uint64_t *ret_word) {
    struct iovec ours = {ret_word, sizeof *ret_word}, theirs = {(void *)(uintptr_t)slot->address, sizeof *ret_word};
    return process_vm_readv((pid_t)slot->pid, &ours, 1, &theirs, 1, 0) == sizeof *ret_word;
}

/* While a slot is queued, its place stays as it is. */
static void read_slot(void *pointer, void *context) {
    struct slot *slot = pointer;
    struct peeker *peeker = context;
    uint64_t earlier = slot->word, word = 0;
    bool readable = slot->read_ns || read_word(slot, &earlier);
    if (!slot->read_ns)
        g_usleep(READINGS_APART_US);
    readable = readable && read_word(slot, &word);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&peeker->mutex);
    slot->queued = false;
    /* A process that has just ended leaves its last samples with the last reading. */
    if (!readable)
        return;
    slot->has_changed |= word != earlier;
    slot->is_stable = !slot->has_changed;
    slot->word = word;
    slot->read_ns = clock_now_ns();
}

struct peeker *peeker_new(void) {
    struct peeker *peeker = g_new0(struct peeker, 1);
    g_mutex_init(&peeker->mutex);
    peeker->pool = g_thread_pool_new(read_slot, peeker, 1, TRUE, NULL);
    return peeker;
}

void peeker_free(struct peeker *peeker) {
    if (!peeker)
        return;
    g_thread_pool_free(peeker->pool, TRUE, TRUE);
    g_mutex_clear(&peeker->mutex);
    g_free(peeker);
}

bool peeker_get(struct peeker *peeker, uint32_t pid, int64_t space, uint64_t address, int64_t time_ns,
                uint64_t *ret_word) {
    struct slot *slot = &peeker->slots[(address + pid) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS)];
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&peeker->mutex);
    if (slot->pid != pid || slot->space != space || slot->address != address) {
        slot->asks -= slot->asks > 0;
        if (!slot->asks && !slot->queued)
            *slot = (struct slot){pid, space, address, .asks = 1};
        return false;
    }
    slot->asks += slot->asks < 2 * ASKS_NEEDED;
    if (slot->asks >= ASKS_NEEDED && !slot->queued && !slot->has_changed && time_ns - slot->read_ns > REREAD_NS) {
        slot->queued = true;
        g_thread_pool_push(peeker->pool, slot, NULL);
    }
    *ret_word = slot->word;
    return slot->is_stable && time_ns - slot->read_ns < STALE_NS;
}
