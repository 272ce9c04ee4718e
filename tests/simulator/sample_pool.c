#include "sample_pool.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/units.h"
#include "perf/ring.h"
#include "support/child.h"
#include "track/procfs.h"

/* The first samples are of the program's start. */
enum {
    SKIPPED_SAMPLES = 100
};

static void add_mapping(void *mappings, const struct perf_mapping *mapping, int64_t time_ns) {
    (void)time_ns;
    struct perf_mapping copy = *mapping;
    copy.path = g_intern_string(mapping->path);
    g_array_append_val(mappings, copy);
}

int sample_pool_capture(const char *const *command, unsigned count, struct sample_pool **ret_pool, GError **error) {
    g_autoptr(sample_pool) pool = g_new(struct sample_pool, 1);
    *pool = (struct sample_pool){{.type = PERF_TYPE_SOFTWARE,
                                  .config = PERF_COUNT_SW_CPU_CLOCK,
                                  .sample_period = 250 * NS_PER_US,
                                  .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                                 PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
                                  .sample_regs_user = REGISTERS_PERF_MASK,
                                  .sample_stack_user = 16 * KIB,
                                  .exclude_kernel = 1},
                                 g_array_new(FALSE, FALSE, sizeof(struct span)),
                                 g_array_new(FALSE, FALSE, sizeof(struct perf_mapping))};
    g_autoptr(child) program = child_start(command, NULL);
    g_autoptr(perf_ring) ring = NULL;
    int r = perf_ring_open_thread(pool->attr, program->pid, 512 * KIB, &ring);
    if (r < 0)
        return error_set(error, ENOTSUP, "cannot sample %s: %s", *command, g_strerror(-r));
    for (unsigned seen = 0; pool->records->len < count; g_usleep(1000)) {
        for (const struct perf_record *record; (record = perf_ring_peek(ring)); perf_ring_pop(ring)) {
            struct span raw = perf_ring_raw(ring);
            if (record->type != PERF_RECORD_SAMPLE || seen++ < SKIPPED_SAMPLES)
                continue;
            raw = span_of(g_memdup2(raw.at, span_left(&raw)), span_left(&raw));
            g_array_append_val(pool->records, raw);
        }
        if (!child_is_running(program))
            return error_set(error, ECHILD, "%s ended too soon", *command);
    }
    procfs_each_mapping((uint32_t)program->pid, add_mapping, pool->mappings);
    *ret_pool = g_steal_pointer(&pool);
    return 0;
}

void sample_pool_free(struct sample_pool *pool) {
    if (!pool)
        return;
    for (unsigned i = 0; i < pool->records->len; i++)
        g_free((void *)g_array_index(pool->records, struct span, i).at);
    g_array_unref(pool->records);
    g_array_unref(pool->mappings);
    g_free(pool);
}

struct address_space *sample_pool_space(const struct sample_pool *pool, struct binary_table *binaries) {
    struct address_space *space = address_space_new(NULL);
    for (unsigned i = 0; i < pool->mappings->len; i++) {
        struct mapping *mapping =
            address_space_map(space, &g_array_index(pool->mappings, struct perf_mapping, i), clock_now_ns());
        if (mapping && mapping->executable)
            mapping_binary(mapping, binaries, &(struct task_info){.tid = (uint32_t)getpid()});
    }
    return space;
}
