#include "query/sched/offcpu_stacks.h"

#include <inttypes.h>

#include "base/lower_bound.h"
#include "query/profile/sample_cursor.h"

/* The sample is taken just after the switch's own record. */
#define LAG_MAX_NS (200 * NS_PER_US)

struct moment {
    uint32_t thread;
    int64_t time_ns;
    struct wait_sample sample;
};

struct reading {
    struct wait_samples *samples;
    struct namer *namer;
};

static void place_free(void *pointer) {
    g_ptr_array_unref(((struct wait_place *)pointer)->stack);
    g_free(pointer);
}

/* The frames of the tracepoint and the scheduler are the same for every wait. */
static unsigned first_frame(const GPtrArray *sites) {
    unsigned first = 0;
    for (unsigned i = 0; i + 1 < sites->len && site_is_in_kernel(sites->pdata[i]); i++)
        if (g_strv_contains((const char *const[]){"__schedule", "schedule", NULL},
                            ((const struct site *)sites->pdata[i])->function))
            first = i + 1;
    return first;
}

static char *name_futex(struct namer *namer, const struct access_cursor *at) {
    const struct record *record = &at->cursor->record;
    g_autofree char *field = NULL;
    const char *variable = namer_variable(namer, record->access.region, access_cursor_address(at), &field);
    if (variable)
        return g_strdup(field ?: variable);
    return g_strdup_printf("futex at 0x%" PRIx64 " in %s", access_cursor_address(at), record->access.region->name);
}

/* `futex` is the sample's access, if it has one; that is a guess until the stack bears it out. */
static const char *object_of(const struct reading *reading, const GPtrArray *sites, const struct access_cursor *futex) {
    const char *call = NULL;
    for (unsigned i = 0; i < sites->len && site_is_in_kernel(sites->pdata[i]); i++) {
        const char *function = ((const struct site *)sites->pdata[i])->function, *prefix = strstr(function, "_sys_");
        call = g_str_has_prefix(function, "__") && prefix ? prefix + strlen("_sys_")
               : strstr(function, "page_fault")           ? "page fault"
                                                          : call;
        call = g_str_has_prefix(function, "ksys_") ? function + strlen("ksys_") : call;
        if (futex && strstr(function, "futex")) {
            g_autofree char *name = name_futex(reading->namer, futex);
            return g_string_chunk_insert_const(reading->samples->strings, name);
        }
    }
    return call;
}

static bool is_idling(const char *function) {
    static const char *const parts[] = {"nanosleep", "pthread_join", "pthread_clockjoin",
                                        "do_wait",   "sigsuspend",   "sys_pause"};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (strstr(function, parts[i]))
            return true;
    return false;
}

/* A thread of Go's runtime that has no goroutine to run. */
static bool is_go_scheduler(const char *function) {
    static const char *const functions[] = {"runtime.schedule",       "runtime.stopm",         "runtime.sysmon",
                                            "runtime.templateThread", "os/signal.signal_recv", NULL};
    return g_strv_contains(functions, function);
}

static uint32_t place_of(const struct reading *reading, const struct access_cursor *at, bool has_access) {
    g_autoptr(GPtrArray) sites = g_ptr_array_new();
    profile_name_stack(at->cursor, reading->namer, &at->sample, sites);
    struct wait_place place = {.object = object_of(reading, sites, has_access ? at : NULL), .stack = g_ptr_array_new()};
    g_autoptr(GString) key = g_string_new(place.object);
    const struct site *in_user_space = NULL;
    for (unsigned i = first_frame(sites); i < sites->len; i++) {
        const struct site *site = sites->pdata[i];
        place.is_idle |= (site->is_library || site_is_in_kernel(site)) && !place.site && is_idling(site->function);
        place.is_go_scheduler |= !place.site && is_go_scheduler(site->function);
        g_ptr_array_add(place.stack, (char *)site->function);
        g_string_append_printf(key, "\n%p", (const void *)site->function);
        in_user_space = in_user_space ?: site_is_in_kernel(site) ? NULL : site;
        place.site = place.site ?: site->is_library ? NULL : site;
    }
    place.is_idle |= place.is_go_scheduler;
    place.site = place.site ?: in_user_space ?: sites->pdata[first_frame(sites)];
    place.function = place.site->function;
    g_string_append_printf(key, ":%u", place.site->line);
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(reading->samples->numbers, key->str));
    if (number) {
        g_ptr_array_unref(place.stack);
        return number;
    }
    g_ptr_array_add(reading->samples->places, g_memdup2(&place, sizeof place));
    g_hash_table_insert(reading->samples->numbers, g_strdup(key->str), GUINT_TO_POINTER(reading->samples->places->len));
    return reading->samples->places->len;
}

static void read_shard(struct scope *scope, struct shard *shard, void *context) {
    const struct reading *reading = context;
    GArray *moments = reading->samples->moments;
    g_autoptr(cursor) cursor = cursor_new_unbroken(scope, shard, RING_SAMPLES);
    cursor->quiet = true;
    unsigned last = 0;
    for (struct access_cursor at = {cursor, .wants_blocking = true}; access_cursor_next(&at);) {
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&scope->mutex);
        bool is_access = cursor->record.type == RECORD_ACCESS;
        struct moment moment = {at.actor->identities[IDENTITY_THREAD]->number,
                                at.sample.time_ns,
                                {.odds = (uint32_t)at.sample.sample.period}};
        last = is_access ? last : g_array_append_val(moments, moment)->len - 1;
        g_array_index(moments, struct moment, last).sample.place = place_of(reading, &at, is_access);
    }
}

static int compare_moments(const void *left, const void *right) {
    const struct moment *a = left, *b = right;
    return (a->thread > b->thread) - (a->thread < b->thread) ?: (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

struct wait_samples *wait_samples_read(struct scope *scope, struct namer *namer) {
    struct wait_samples *samples = g_new(struct wait_samples, 1);
    *samples = (struct wait_samples){
        g_ptr_array_new_with_free_func(place_free), g_array_new(FALSE, FALSE, sizeof(struct moment)),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), g_string_chunk_new(1024)};
    scope_each_shard(scope, read_shard, &(struct reading){samples, namer});
    g_array_sort(samples->moments, compare_moments);
    return samples;
}

void wait_samples_free(struct wait_samples *samples) {
    if (!samples)
        return;
    g_ptr_array_unref(samples->places);
    g_array_unref(samples->moments);
    g_hash_table_unref(samples->numbers);
    g_string_chunk_free(samples->strings);
    g_free(samples);
}

struct wait_sample wait_samples_find(const struct wait_samples *samples, const struct actor *actor, int64_t left_ns,
                                     int64_t woken_ns, unsigned *hint) {
    const struct moment *all = (const void *)samples->moments->data;
    struct moment wanted = {actor->identities[IDENTITY_THREAD]->number, left_ns};
    unsigned low = *hint;
    if (low == 0 || compare_moments(&all[low - 1], &wanted) >= 0 ||
        (low < samples->moments->len && compare_moments(&all[low], &wanted) < 0))
        *hint = low = COUNT_LEADING(at, samples->moments->len, compare_moments(&all[at], &wanted) < 0);
    bool found = low < samples->moments->len && all[low].thread == wanted.thread &&
                 all[low].time_ns <= MIN(left_ns + LAG_MAX_NS, woken_ns);
    return found ? all[low].sample : (struct wait_sample){0};
}
