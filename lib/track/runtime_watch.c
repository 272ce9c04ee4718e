#include "track/runtime_watch.h"

#include "base/clock.h"
#include "base/units.h"
#include "writer/object_writer.h"

/* A runtime's counters give only the last pause's own time and cause, so they are read often while it is being sampled.
 */
#define ACTIVITY_POLL_NS (50 * NS_PER_MS)
#define PLACES_POLL_NS (500 * NS_PER_MS)
#define IN_USE_NS (2 * NS_PER_S)

/* An object is written whole each time, so a large one is written less often, and so is one of an older process. */
#define SAVE_INTERVAL_NS (500 * NS_PER_MS)
#define SAVE_INTERVAL_MAX_NS (8 * NS_PER_S)
#define SAVED_BYTES_PER_S (256 * KIB)

int64_t jit_save_due_ns(int64_t first_ns, size_t size) {
    int64_t now_ns = clock_now_ns(), interval_ns = CLAMP(now_ns - first_ns, SAVE_INTERVAL_NS, SAVE_INTERVAL_MAX_NS);
    return now_ns + MAX(interval_ns, (int64_t)(size / SAVED_BYTES_PER_S) * NS_PER_S);
}

static void save(struct runtime_watch *watch, struct runtime_archive archive) {
    const char *key = runtime_module(watch->runtime)->object;
    auto_bytes struct bytes places = {0}, code = {0};
    watch->saved_size = runtime_encoded_size(watch->runtime);
    runtime_encode(watch->runtime, &places, &code);
    retention_refer(archive.retention, key);
    object_write(archive.store, archive.retention, key, OBJECT_JIT, NULL, &places);
    if (code.size)
        object_write(archive.store, archive.retention, key, OBJECT_CODE,
                     (const uid_t[]){archive.reader, archive.reader}, &code);
    watch->save_due_ns = jit_save_due_ns(watch->first_used_ns, places.size + code.size);
}

int64_t runtime_watch_poll(struct runtime_watch *watch, struct runtime_archive archive, bool flush,
                           GArray *activities) {
    struct runtime *runtime = watch->runtime;
    if (!runtime)
        return INT64_MAX;
    int64_t now_ns = clock_now_ns();
    if (runtime_take_use(runtime)) {
        watch->used_ns = now_ns;
        watch->first_used_ns = watch->first_used_ns ?: now_ns;
        /* The object is evicted with the last samples that use it, and must be rewritten for new samples. */
        if (watch->saved_size && !retention_has_object(archive.retention, runtime_module(runtime)->object, OBJECT_JIT))
            watch->saved_size = 0;
    }
    runtime_poll(runtime, activities);
    if (runtime_encoded_size(runtime) != watch->saved_size && (flush || now_ns >= watch->save_due_ns))
        save(watch, archive);
    if (now_ns - watch->used_ns >= IN_USE_NS)
        return SAVE_INTERVAL_MAX_NS;
    return runtime_has_activities(runtime) ? ACTIVITY_POLL_NS : PLACES_POLL_NS;
}
