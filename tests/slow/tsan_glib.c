/* Tells ThreadSanitizer of GLib's locks, queues and pools, which are built on futexes that it does not see. The
 * sanitized programs are linked with --wrap for each function here. */
#include <glib.h>
#include <pthread.h>

void __tsan_acquire(void *address);
void __tsan_release(void *address);

/* GLib allocates and frees the nodes of its queues under locks that it takes itself, which no wrapper sees. */
const char *__tsan_default_suppressions(void) {
    return "race:g_queue_pop_tail\n";
}

const char *__tsan_default_options(void) {
    return "atexit_sleep_ms=0";
}

#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

#define WRAP_LOCK(lock, unlock)        \
    WRAP(void, lock, void *object) {   \
        __real_##lock(object);         \
        __tsan_acquire(object);        \
    }                                  \
    WRAP(void, unlock, void *object) { \
        __tsan_release(object);        \
        __real_##unlock(object);       \
    }

WRAP_LOCK(g_mutex_lock, g_mutex_unlock)
WRAP_LOCK(g_rec_mutex_lock, g_rec_mutex_unlock)
WRAP_LOCK(g_rw_lock_reader_lock, g_rw_lock_reader_unlock)
WRAP_LOCK(g_rw_lock_writer_lock, g_rw_lock_writer_unlock)

WRAP(void, g_cond_wait, GCond *condition, GMutex *mutex) {
    __tsan_release(mutex);
    __real_g_cond_wait(condition, mutex);
    __tsan_acquire(mutex);
}

WRAP(gboolean, g_cond_wait_until, GCond *condition, GMutex *mutex, gint64 end_us) {
    __tsan_release(mutex);
    gboolean was_signalled = __real_g_cond_wait_until(condition, mutex, end_us);
    __tsan_acquire(mutex);
    return was_signalled;
}

WRAP(void, g_async_queue_push, GAsyncQueue *queue, void *item) {
    __tsan_release(queue);
    __real_g_async_queue_push(queue, item);
}

WRAP(void *, g_async_queue_timeout_pop, GAsyncQueue *queue, guint64 timeout_us) {
    void *item = __real_g_async_queue_timeout_pop(queue, timeout_us);
    __tsan_acquire(queue);
    return item;
}

#define WRAP_POP(name)                       \
    WRAP(void *, name, GAsyncQueue *queue) { \
        void *item = __real_##name(queue);   \
        __tsan_acquire(queue);               \
        return item;                         \
    }

WRAP_POP(g_async_queue_pop)
WRAP_POP(g_async_queue_try_pop)

/* It copies and compares strings under a lock of its own. */
WRAP(const char *, g_intern_string, const char *text) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&mutex);
    const char *interned = __real_g_intern_string(text);
    pthread_mutex_unlock(&mutex);
    return interned;
}

/* A push happens before its job, and every job before the pool's end. Jobs are not ordered among themselves. */
struct pool_calls {
    GFunc function;
    void *context;
    char pushed, finished; /* only their addresses are used */
};

static void run_job(void *job, void *pointer) {
    struct pool_calls *calls = pointer;
    __tsan_acquire(&calls->pushed);
    calls->function(job, calls->context);
    __tsan_release(&calls->finished);
}

WRAP(GThreadPool *, g_thread_pool_new, GFunc function, void *context, int threads, gboolean exclusive, GError **error) {
    struct pool_calls calls = {function, context};
    return __real_g_thread_pool_new(run_job, g_memdup2(&calls, sizeof calls), threads, exclusive, error);
}

WRAP(gboolean, g_thread_pool_push, GThreadPool *pool, void *job, GError **error) {
    __tsan_release(&((struct pool_calls *)pool->user_data)->pushed);
    return __real_g_thread_pool_push(pool, job, error);
}

WRAP(void, g_thread_pool_free, GThreadPool *pool, gboolean immediate, gboolean wait) {
    struct pool_calls *calls = pool->user_data;
    __real_g_thread_pool_free(pool, immediate, wait);
    __tsan_acquire(&calls->finished);
    g_free(calls);
}
