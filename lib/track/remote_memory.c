#include "track/remote_memory.h"

#include <glib.h>
#include <sys/uio.h>

#include "base/clock.h"

#define REREAD_NS (50 * NS_PER_MS)
#define STALE_NS (500 * NS_PER_MS)
enum {
    SLOT_BITS = 8,
    REQUESTS_NEEDED = 3, /* pointer chasing requests each word once, which is not worth a read */
    READINGS_APART_US = 200
};

struct word_slot {
    uint32_t pid;
    int64_t space;
    uint64_t address, word;
    unsigned requests;
    int64_t read_ns;
    bool queued, has_changed;
};

struct remote_memory {
    GMutex mutex;
    GThreadPool *pool;
    struct word_slot slots[1 << SLOT_BITS];
};

static bool read_word(const struct word_slot *slot, uint64_t *ret_word) {
    struct iovec local = {ret_word, sizeof *ret_word}, remote = {(void *)(uintptr_t)slot->address, sizeof *ret_word};
    return process_vm_readv((pid_t)slot->pid, &local, 1, &remote, 1, 0) == sizeof *ret_word;
}

/* A queued slot's pid and address do not change, so they are read without the mutex. */
static void read_slot(void *pointer, void *context) {
    struct word_slot *slot = pointer;
    struct remote_memory *memory = context;
    uint64_t earlier = slot->word, word = 0;
    bool readable = slot->read_ns || read_word(slot, &earlier);
    if (!slot->read_ns)
        g_usleep(READINGS_APART_US);
    readable = readable && read_word(slot, &word);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&memory->mutex);
    slot->queued = false;
    /* If the process has just exited, its remaining samples use the last value. */
    if (!readable)
        return;
    slot->has_changed |= word != earlier;
    slot->word = word;
    slot->read_ns = clock_now_ns();
}

struct remote_memory *remote_memory_new(void) {
    struct remote_memory *memory = g_new0(struct remote_memory, 1);
    g_mutex_init(&memory->mutex);
    memory->pool = g_thread_pool_new(read_slot, memory, 1, TRUE, NULL);
    return memory;
}

void remote_memory_free(struct remote_memory *memory) {
    if (!memory)
        return;
    g_thread_pool_free(memory->pool, TRUE, TRUE);
    g_mutex_clear(&memory->mutex);
    g_free(memory);
}

bool remote_memory_get(struct remote_memory *memory, uint32_t pid, int64_t space, uint64_t address, int64_t time_ns,
                       uint64_t *ret_word) {
    struct word_slot *slot = &memory->slots[(address + pid) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS)];
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&memory->mutex);
    if (slot->pid != pid || slot->space != space || slot->address != address) {
        slot->requests -= slot->requests > 0;
        if (!slot->requests && !slot->queued)
            *slot = (struct word_slot){pid, space, address, .requests = 1};
        return false;
    }
    slot->requests += slot->requests < 2 * REQUESTS_NEEDED;
    if (slot->requests >= REQUESTS_NEEDED && !slot->queued && !slot->has_changed &&
        time_ns - slot->read_ns > REREAD_NS) {
        slot->queued = true;
        g_thread_pool_push(memory->pool, slot, NULL);
    }
    *ret_word = slot->word;
    return slot->read_ns && !slot->has_changed && time_ns - slot->read_ns < STALE_NS;
}
