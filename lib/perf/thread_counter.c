#include "perf/thread_counter.h"

#include "base/fd.h"
#include "perf/hybrid_pmu.h"

struct thread_counter {
    unsigned count;
    int fds[];
};

static int open_for_types(const GArray *types, const struct perf_event_attr *attr,
                          struct thread_counter **ret_counter) {
    unsigned count = types ? types->len : 1;
    g_autoptr(thread_counter) counter = g_malloc0(sizeof(struct thread_counter) + count * sizeof(int));
    for (; counter->count < count; counter->count++) {
        struct perf_event_attr own = *attr;
        if (types)
            own.config |= (uint64_t)g_array_index(types, struct core_type, counter->count).pmu_type
                          << PERF_PMU_TYPE_SHIFT;
        int fd = perf_event_open_thread(&own, 0);
        if (fd < 0)
            return fd;
        counter->fds[counter->count] = fd;
    }
    *ret_counter = g_steal_pointer(&counter);
    return 0;
}

/* If an event exists on only one core type, it is counted there, and its running time shows how much was missed. */
int thread_counter_open(const struct perf_event_attr *attr, struct thread_counter **ret_counter) {
    g_autoptr(GArray) types = perf_event_is_generic(attr) ? core_types_list() : NULL;
    return types && types->len > 1 && open_for_types(types, attr, ret_counter) == 0
               ? 0
               : open_for_types(NULL, attr, ret_counter);
}

/* All the events are enabled whenever the thread runs, but only that of the current core type is running. */
int thread_counter_read(const struct thread_counter *counter, struct counter_value *ret_value) {
    struct counter_value sum = {0}, part;
    for (unsigned i = 0; i < counter->count; i++) {
        int r = perf_counter_read(counter->fds[i], &part);
        if (r < 0)
            return r;
        sum = (struct counter_value){sum.value + part.value, MAX(sum.enabled_ns, part.enabled_ns),
                                     sum.running_ns + part.running_ns};
    }
    *ret_value = sum;
    return 0;
}

void thread_counter_free(struct thread_counter *counter) {
    for (unsigned i = 0; counter && i < counter->count; i++)
        fd_close(&counter->fds[i]);
    g_free(counter);
}
