#include "base/offload.h"

#include <glib.h>
#include <unistd.h>

#include "base/clock.h"

/* Each hung call keeps a thread. */
enum {
    CALLERS_MAX = 256,
    CLOSERS_MAX = 4
};

struct offload {
    void (*run)(void *data), (*free_data)(void *data);
    void *data;
    GMutex mutex;
    GCond ended;
    bool has_ended, is_released;
};

static void offload_free(struct offload *call) {
    call->free_data(call->data);
    g_mutex_clear(&call->mutex);
    g_cond_clear(&call->ended);
    g_free(call);
}

static void run_call(void *pointer, G_GNUC_UNUSED void *context) {
    struct offload *call = pointer;
    call->run(call->data);
    g_mutex_lock(&call->mutex);
    bool is_released = call->is_released;
    call->has_ended = true;
    g_cond_signal(&call->ended);
    g_mutex_unlock(&call->mutex);
    if (is_released)
        offload_free(call);
}

static void push(GThreadPool **pool, GFunc run, int threads_max, void *item) {
    static GMutex mutex;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&mutex);
    *pool = *pool ?: g_thread_pool_new(run, NULL, threads_max, FALSE, NULL);
    g_thread_pool_push(*pool, item, NULL);
}

struct offload *offload_start(void (*run)(void *data), void (*free_data)(void *data), void *data) {
    static GThreadPool *pool;
    struct offload *call = g_new(struct offload, 1);
    *call = (struct offload){run, free_data, data};
    g_mutex_init(&call->mutex);
    g_cond_init(&call->ended);
    push(&pool, run_call, CALLERS_MAX, call);
    return call;
}

bool offload_wait(struct offload *call, int64_t timeout_ns) {
    gint64 until_us = g_get_monotonic_time() + timeout_ns / NS_PER_US;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&call->mutex);
    while (!call->has_ended && timeout_ns > 0 && g_cond_wait_until(&call->ended, &call->mutex, until_us)) {
    }
    return call->has_ended;
}

void offload_release(struct offload *call) {
    if (!call)
        return;
    g_mutex_lock(&call->mutex);
    bool has_ended = call->has_ended;
    call->is_released = true;
    g_mutex_unlock(&call->mutex);
    if (has_ended)
        offload_free(call);
}

static void close_one(void *fd_plus_one, G_GNUC_UNUSED void *context) {
    close(GPOINTER_TO_INT(fd_plus_one) - 1);
}

void offload_close(int *fd) {
    static GThreadPool *pool;
    if (*fd >= 0)
        push(&pool, close_one, CLOSERS_MAX, GINT_TO_POINTER(*fd + 1));
    *fd = -1;
}
