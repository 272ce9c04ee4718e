#include "import/perf_maps.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/lower_bound.h"
#include "base/order.h"
#include "base/units.h"
#include "format/dictionary_entry.h"
#include "symbols/jit_file.h"

#define MEMORY_MAX (256 * MIB)

/* How far off the recording's wall time may be, and how long after it a JVM may write its map. */
#define SLACK_NS (60 * NS_PER_S)

struct function {
    uint64_t start, end;
    const char *name; /* NULL if it overlaps another */
    struct module *module;
};

struct map {
    char *path;
    struct jit_file file;
    GArray *functions; /* by start */
};

struct perf_maps {
    int64_t wall_offset_ns, end_ns;
    GHashTable *by_pid;
    size_t memory;
};

static void function_clear(void *function) {
    entry_free(ENTRY_MODULE, (struct entry *)((struct function *)function)->module);
}

static void map_free(void *pointer) {
    struct map *map = pointer;
    g_array_unref(map->functions);
    jit_file_clear(&map->file);
    g_free(map->path);
    g_free(map);
}

struct perf_maps *perf_maps_new(int64_t wall_offset_ns, int64_t end_ns) {
    struct perf_maps maps = {wall_offset_ns, end_ns, g_hash_table_new_full(NULL, NULL, NULL, map_free)};
    return g_memdup2(&maps, sizeof maps);
}

void perf_maps_free(struct perf_maps *maps) {
    if (maps)
        g_hash_table_unref(maps->by_pid);
    g_free(maps);
}

/* Whether the map belongs to the task. Pids are reused, and anybody can write to /tmp, so as in perf only the user's
 * files and root's are trusted. The recording's clock starts at boot. */
static bool is_of_process(const struct perf_maps *maps, int fd, const struct task_info *task) {
    struct statx status;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_UID | STATX_MTIME | STATX_BTIME, &status) < 0)
        return false;
    int64_t first_s = ((task->inexact_start ? 0 : task->start_ns) + maps->wall_offset_ns - SLACK_NS) / NS_PER_S;
    int64_t last_s = (maps->end_ns + maps->wall_offset_ns + SLACK_NS) / NS_PER_S;
    g_autofree char *process = g_strdup_printf("/proc/%u", task->pid);
    bool may_still_write =
        status.stx_mask & STATX_BTIME && status.stx_btime.tv_sec <= last_s && access(process, F_OK) == 0;
    return (status.stx_uid == 0 || status.stx_uid == geteuid() || geteuid() == 0) &&
           status.stx_mtime.tv_sec >= first_s && (status.stx_mtime.tv_sec <= last_s || may_still_write);
}

static int compare_starts(const void *left, const void *right) {
    const struct function *a = left, *b = right;
    return ORDER_OF(a->start, b->start);
}

static void sort_functions(GArray *functions) {
    g_array_sort(functions, compare_starts);
    struct function *all = (void *)functions->data, *longest = all;
    for (unsigned i = 1; i < functions->len; i++) {
        if (all[i].start < longest->end && g_strcmp0(all[i].name, longest->name) != 0)
            all[i].name = longest->name = NULL;
        longest = all[i].end > longest->end ? &all[i] : longest;
    }
}

static struct map *read_map(struct perf_maps *maps, const struct task_info *task) {
    struct map *map = g_new(struct map, 1);
    *map = (struct map){
        g_strdup_printf("/tmp/perf-%u.map", task->pid), {.fd = -1}, g_array_new(FALSE, FALSE, sizeof(struct function))};
    g_array_set_clear_func(map->functions, function_clear);
    auto_fd int fd = fd_reopen_regular(open(map->path, O_PATH | O_CLOEXEC | O_NOFOLLOW));
    if (fd < 0 || !is_of_process(maps, fd, task))
        return map;
    jit_file_replace(&map->file, g_steal_fd(&fd), INT64_MIN);
    jit_file_read(&map->file, MEMORY_MAX - MIN(maps->memory, MEMORY_MAX));
    fd_close(&map->file.fd);
    maps->memory += map->file.memory;
    for (unsigned i = 0; map->file.entries && !map->file.unread_since_ns && i < map->file.entries->len; i++) {
        const struct jit_symbol *symbol = &g_array_index(map->file.entries, struct jit_entry, i).symbol;
        struct function function = {symbol->address, symbol->address + symbol->size,
                                    *symbol->name ? symbol->name : NULL};
        g_array_append_val(map->functions, function);
    }
    sort_functions(map->functions);
    return map;
}

bool perf_maps_find(void *context, const struct task_info *task, uint64_t address, struct frame *ret_frame) {
    struct perf_maps *maps = context;
    struct map *map = g_hash_table_lookup(maps->by_pid, GUINT_TO_POINTER(task->pid));
    if (!map)
        g_hash_table_insert(maps->by_pid, GUINT_TO_POINTER(task->pid), map = read_map(maps, task));
    struct function *all = (void *)map->functions->data;
    unsigned count = COUNT_LEADING(at, map->functions->len, all[at].start <= address);
    struct function *function = count ? &all[count - 1] : NULL;
    if (!function || !function->name || address >= function->end)
        return false;
    if (!function->module) {
        struct module module = {.kind = MODULE_FILE, .path = map->path, .symbol = (char *)function->name};
        entry_hash(ENTRY_MODULE, &module.entry);
        function->module = (struct module *)entry_copy(ENTRY_MODULE, &module.entry);
    }
    *ret_frame = (struct frame){function->module, address - function->start};
    return true;
}
