#include "query/plan/task_registry.h"

#include "base/clock.h"
#include "base/u128_map.h"
#include "format/dictionary_entry.h"
#include <xxhash.h>

/* A start time from /proc is in clock ticks, and each daemon reads it anew. */
#define START_TOLERANCE_NS (50 * NS_PER_MS)

struct task_registry {
    const struct selection *selection;
    uint32_t run;
    struct selection also; /* any of its flags adds a task to the run; it borrows from the run */
    bool has_selected, has_server;
    struct task_cache *cache; /* each task's tag is its struct task_ref */
    GMutex mutex;
    GPtrArray *refs, *identities;
    struct u128_map ref_numbers, newest_identities;
};

static void ref_free(void *pointer) {
    struct task_ref *ref = pointer;
    entry_free(ENTRY_TASK, &ref->info->entry);
    g_free(ref);
}

struct task_registry *task_registry_new(const struct selection *selection, uint32_t run, json_object *also) {
    struct task_registry *registry = g_new(struct task_registry, 1);
    *registry = (struct task_registry){.selection = selection,
                                       .run = run,
                                       .cache = task_cache_new(),
                                       .refs = g_ptr_array_new_with_free_func(ref_free),
                                       .identities = g_ptr_array_new_with_free_func(g_free)};
    selection_from_saved(also, &registry->also, NULL);
    g_mutex_init(&registry->mutex);
    return registry;
}

void task_registry_free(struct task_registry *registry) {
    if (!registry)
        return;
    g_ptr_array_unref(registry->refs);
    g_ptr_array_unref(registry->identities);
    u128_map_clear(&registry->ref_numbers);
    u128_map_clear(&registry->newest_identities);
    task_cache_free(registry->cache);
    selection_clear(&registry->also);
    g_mutex_clear(&registry->mutex);
    g_free(registry);
}

/* A rollup's task may be a whole process, without a tid, or all processes of a name, without a pid. */
static uint64_t key_of(const struct task_info *task, bool of_process) {
    if (of_process || task->tid)
        return of_process ? task->pid : task->tid;
    return task->pid ? UINT64_C(1) << 32 | task->pid
                     : XXH3_64bits(task->comm ?: "", strlen(task->comm ?: "")) | UINT64_C(1) << 63;
}

static struct task_identity *get_identity(struct task_registry *registry, const struct task_info *task, uint32_t boot,
                                          enum identity_kind kind) {
    bool of_process = (kind == IDENTITY_PROCESS || kind == IDENTITY_IMAGE) && task->pid;
    bool has_executed = kind >= IDENTITY_THREAD_IMAGE && task->image_ns != task->process_start_ns;
    struct task_identity wanted = {
        .number = registry->identities->len + 1,
        .kind = (uint8_t)kind,
        .start_ns = of_process ? task->process_start_ns : task->start_ns,
        .image_ns = has_executed ? task->image_ns : 0,
        .inexact_start = task->inexact_start || (of_process && task->tid != task->pid),
        .latest_ns = INT64_MIN,
    };
    uint32_t *newest = u128_map_at(&registry->newest_identities, boot, key_of(task, of_process));
    wanted.same_id_next = *newest ? registry->identities->pdata[*newest - 1] : NULL;
    for (struct task_identity *known = wanted.same_id_next; known; known = known->same_id_next) {
        uint64_t tolerance_ns = known->inexact_start || wanted.inexact_start ? START_TOLERANCE_NS : 0;
        if (known->kind == kind &&
            (uint64_t)known->start_ns - (uint64_t)wanted.start_ns + tolerance_ns <= 2 * tolerance_ns &&
            known->image_ns == wanted.image_ns)
            return known;
    }
    *newest = wanted.number;
    g_ptr_array_add(registry->identities, g_memdup2(&wanted, sizeof wanted));
    return registry->identities->pdata[wanted.number - 1];
}

/* A server's processes are its children. */
static bool is_also_in_run(const struct selection *also, const struct task_info *task) {
    struct task_info process = *task;
    process.comm = task->process_comm ?: task->comm;
    return (also->pids && !task->hidden &&
            (idset_contains(also->pids, task->pid) || idset_contains(also->pids, task->ppid))) ||
           (also->comm && selection_admits(&(struct selection){.comm = also->comm}, &process)) ||
           (also->cgroup && selection_admits(&(struct selection){.cgroup = also->cgroup}, task));
}

bool task_registry_admits(const struct task_registry *registry, const struct task_info *task) {
    return (!registry->run || task_in_run(task, registry->run) || is_also_in_run(&registry->also, task)) &&
           selection_admits(registry->selection, task);
}

static uint32_t add_ref(struct task_registry *registry, const struct task_info *task, uint32_t boot) {
    struct task_ref *ref = g_new(struct task_ref, 1);
    *ref = (struct task_ref){
        .info = (struct task_info *)entry_copy(ENTRY_TASK, &task->entry),
        .number = registry->refs->len + 1,
        .boot = boot,
        .selected = task_registry_admits(registry, task),
    };
    for (enum identity_kind kind = 0; kind < IDENTITY_KIND_COUNT; kind++)
        ref->identities[kind] = get_identity(registry, task, boot, kind);
    registry->has_selected |= ref->selected;
    registry->has_server |= is_also_in_run(&registry->also, task);
    g_ptr_array_add(registry->refs, ref);
    return ref->number;
}

static void mark_seen(struct task_registry *registry, const struct task_ref *ref, int64_t time_ns) {
    for (enum identity_kind kind = 0; ref->selected && kind < IDENTITY_KIND_COUNT; kind++) {
        struct task_identity *identity = ref->identities[kind];
        if (time_ns < identity->latest_ns)
            continue;
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&registry->mutex);
        if (time_ns >= identity->latest_ns) {
            identity->latest = ref;
            identity->latest_ns = time_ns;
        }
    }
}

static const struct task_ref *find_ref(struct task_registry *registry, const struct task_info *task, uint32_t boot) {
    struct task_info hashed = *task;
    entry_hash(ENTRY_TASK, &hashed.entry);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&registry->mutex);
    uint32_t *number = u128_map_at(&registry->ref_numbers, hashed.entry.id, boot);
    if (!*number)
        *number = add_ref(registry, task, boot);
    return registry->refs->pdata[*number - 1];
}

struct task_cache *task_registry_cache(const struct task_registry *registry) {
    return registry->cache;
}

const struct task_ref *task_registry_get(struct task_registry *registry, const struct task_info *task, uint32_t boot,
                                         int64_t time_ns) {
    const struct task_ref *ref = task->entry.missing ? NULL : *task_cache_tag(task);
    if (!ref || ref->boot != boot) {
        ref = find_ref(registry, task, boot);
        if (!task->entry.missing)
            *task_cache_tag(task) = ref;
    }
    mark_seen(registry, ref, time_ns);
    return ref;
}

const struct task_ref *task_registry_add(struct task_registry *registry, const struct task_info *task,
                                         int64_t time_ns) {
    const struct task_ref *ref = find_ref(registry, task, 0);
    mark_seen(registry, ref, time_ns);
    return ref;
}

bool task_registry_has_selected(const struct task_registry *registry) {
    return registry->has_selected;
}

bool task_registry_lacks_server(const struct task_registry *registry) {
    return selection_names_tasks(&registry->also) && !registry->has_server;
}
