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

struct remote_memory {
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
    struct remote_memory *remote_memory = context;
    uint64_t earlier = slot->word, word = 0;
    bool readable = slot->read_ns || read_word(slot, &earlier);
    if (!slot->read_ns)
        g_usleep(READINGS_APART_US);
    readable = readable && read_word(slot, &word);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&remote_memory->mutex);
    slot->queued = false;
    /* A process that has just ended leaves its last samples with the last reading. */
    if (!readable)
        return;
    slot->has_changed |= word != earlier;
    slot->is_stable = !slot->has_changed;
    slot->word = word;
    slot->read_ns = clock_now_ns();
}

struct remote_memory *remote_memory_new(void) {
    struct remote_memory *remote_memory = g_new0(struct remote_memory, 1);
    g_mutex_init(&remote_memory->mutex);
    remote_memory->pool = g_thread_pool_new(read_slot, remote_memory, 1, TRUE, NULL);
    return remote_memory;
}

void remote_memory_free(struct remote_memory *remote_memory) {
    if (!remote_memory)
        return;
    g_thread_pool_free(remote_memory->pool, TRUE, TRUE);
    g_mutex_clear(&remote_memory->mutex);
    g_free(remote_memory);
}

bool remote_memory_get(struct remote_memory *remote_memory, uint32_t pid, int64_t space, uint64_t address,
                       int64_t time_ns, uint64_t *ret_word) {
    struct slot *slot = &remote_memory->slots[(address + pid) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS)];
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&remote_memory->mutex);
    if (slot->pid != pid || slot->space != space || slot->address != address) {
        slot->asks -= slot->asks > 0;
        if (!slot->asks && !slot->queued)
            *slot = (struct slot){pid, space, address, .asks = 1};
        return false;
    }
    slot->asks += slot->asks < 2 * ASKS_NEEDED;
    if (slot->asks >= ASKS_NEEDED && !slot->queued && !slot->has_changed && time_ns - slot->read_ns > REREAD_NS) {
        slot->queued = true;
        g_thread_pool_push(remote_memory->pool, slot, NULL);
    }
    *ret_word = slot->word;
    return slot->is_stable && time_ns - slot->read_ns < STALE_NS;
}
