#include "store/syncer.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"

struct syncer {
    int folder_fd;
    GThread *thread;
    GMutex mutex;
    GCond changed;
    GHashTable *names;
    gint64 oldest_us, delay_us;
    bool is_stopping;
};

static GHashTable *new_names(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

/* Waits until a batch is due, and returns its file names. NULL once the syncer is stopping and none are pending. */
static GHashTable *wait_for_batch(struct syncer *syncer) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&syncer->mutex);
    while (!syncer->is_stopping) {
        if (!g_hash_table_size(syncer->names) || syncer->delay_us < 0)
            g_cond_wait(&syncer->changed, &syncer->mutex);
        else if (!g_cond_wait_until(&syncer->changed, &syncer->mutex, syncer->oldest_us + syncer->delay_us))
            break;
    }
    GHashTable *names = g_hash_table_size(syncer->names) ? syncer->names : NULL;
    syncer->names = names ? new_names() : syncer->names;
    return names;
}

static void sync_file(void *name, G_GNUC_UNUSED void *value, void *context) {
    const struct syncer *syncer = context;
    auto_fd int fd = openat(syncer->folder_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd >= 0)
        fsync(fd);
}

static void *sync_thread(void *context) {
    struct syncer *syncer = context;
    for (GHashTable *names; (names = wait_for_batch(syncer)); g_hash_table_unref(names))
        g_hash_table_foreach(names, sync_file, syncer);
    return NULL;
}

struct syncer *syncer_new(int folder_fd) {
    struct syncer *syncer = g_new(struct syncer, 1);
    *syncer = (struct syncer){folder_fd, .names = new_names(), .delay_us = -1};
    g_mutex_init(&syncer->mutex);
    g_cond_init(&syncer->changed);
    syncer->thread = g_thread_new("sync", sync_thread, syncer);
    return syncer;
}

void syncer_free(struct syncer *syncer) {
    if (!syncer)
        return;
    g_mutex_lock(&syncer->mutex);
    syncer->is_stopping = true;
    g_cond_signal(&syncer->changed);
    g_mutex_unlock(&syncer->mutex);
    g_thread_join(syncer->thread);
    g_hash_table_unref(syncer->names);
    g_cond_clear(&syncer->changed);
    g_mutex_clear(&syncer->mutex);
    g_free(syncer);
}

void syncer_set_delay(struct syncer *syncer, int64_t delay_ns) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&syncer->mutex);
    syncer->delay_us = MAX(delay_ns, 0) / NS_PER_US;
    g_cond_signal(&syncer->changed);
}

void syncer_add(struct syncer *syncer, const char *name) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&syncer->mutex);
    if (!g_hash_table_size(syncer->names)) {
        syncer->oldest_us = g_get_monotonic_time();
        g_cond_signal(&syncer->changed);
    }
    g_hash_table_add(syncer->names, g_strdup(name));
}
