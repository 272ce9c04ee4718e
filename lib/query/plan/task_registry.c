#include "query/plan/task_registry.h"

#include "base/clock.h"
#include "base/u128_map.h"
#include "format/dictionary_entry.h"

/* A start time from /proc is in clock ticks, and each daemon reads it anew. */
#define START_TOLERANCE_NS (50 * NS_PER_MS)

struct roster {
    const struct selection *selection;
    uint32_t run;
    bool has_selected;
    struct task_pool *pool; /* its tags are actors */
    GMutex mutex;
    GPtrArray *actors, *identities;
    struct keymap actor_numbers, newest_identities;
};

static void actor_free(void *pointer) {
    struct actor *actor = pointer;
    entry_free(ENTRY_TASK, &actor->info->entry);
    g_free(actor);
}

struct roster *roster_new(const struct selection *selection, uint32_t run) {
    struct roster *roster = g_new(struct roster, 1);
    *roster = (struct roster){.selection = selection,
                              .run = run,
                              .pool = task_pool_new(),
                              .actors = g_ptr_array_new_with_free_func(actor_free),
                              .identities = g_ptr_array_new_with_free_func(g_free)};
    g_mutex_init(&roster->mutex);
    return roster;
}

void roster_free(struct roster *roster) {
    if (!roster)
        return;
    g_ptr_array_unref(roster->actors);
    g_ptr_array_unref(roster->identities);
    keymap_clear(&roster->actor_numbers);
    keymap_clear(&roster->newest_identities);
    task_pool_free(roster->pool);
    g_mutex_clear(&roster->mutex);
    g_free(roster);
}

static struct identity *identify(struct roster *roster, const struct task_info *task, uint32_t boot,
                                 enum identity_kind kind) {
    bool of_process = (kind == IDENTITY_PROCESS || kind == IDENTITY_IMAGE) && task->pid;
    bool has_executed = kind >= IDENTITY_THREAD_IMAGE && task->image_ns != task->process_start_ns;
    struct identity wanted = {
        .number = roster->identities->len + 1,
        .kind = (uint8_t)kind,
        .start_ns = of_process ? task->process_start_ns : task->start_ns,
        .image_ns = has_executed ? task->image_ns : 0,
        .inexact_start = task->inexact_start || (of_process && task->tid != task->pid),
        .latest_ns = INT64_MIN,
    };
    uint32_t *newest = keymap_at(&roster->newest_identities, boot, of_process ? task->pid : task->tid);
    wanted.namesake = *newest ? roster->identities->pdata[*newest - 1] : NULL;
    for (struct identity *known = wanted.namesake; known; known = known->namesake) {
        uint64_t tolerance_ns = known->inexact_start || wanted.inexact_start ? START_TOLERANCE_NS : 0;
        if (known->kind == kind &&
            (uint64_t)known->start_ns - (uint64_t)wanted.start_ns + tolerance_ns <= 2 * tolerance_ns &&
            known->image_ns == wanted.image_ns)
            return known;
    }
    *newest = wanted.number;
    g_ptr_array_add(roster->identities, g_memdup2(&wanted, sizeof wanted));
    return roster->identities->pdata[wanted.number - 1];
}

bool roster_admits(const struct roster *roster, const struct task_info *task) {
    return (!roster->run || task_in_run(task, roster->run)) && selection_admits(roster->selection, task);
}

static uint32_t add_actor(struct roster *roster, const struct task_info *task, uint32_t boot) {
    struct actor *actor = g_new(struct actor, 1);
    *actor = (struct actor){
        .info = (struct task_info *)entry_copy(ENTRY_TASK, &task->entry),
        .number = roster->actors->len + 1,
        .boot = boot,
        .selected = roster_admits(roster, task),
    };
    for (enum identity_kind kind = 0; kind < IDENTITY_KIND_COUNT; kind++)
        actor->identities[kind] = identify(roster, task, boot, kind);
    roster->has_selected |= actor->selected;
    g_ptr_array_add(roster->actors, actor);
    return actor->number;
}

void roster_date(struct roster *roster, const struct actor *actor, int64_t time_ns) {
    for (enum identity_kind kind = 0; actor->selected && kind < IDENTITY_KIND_COUNT; kind++) {
        struct identity *identity = actor->identities[kind];
        if (time_ns < identity->latest_ns)
            continue;
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&roster->mutex);
        if (time_ns >= identity->latest_ns) {
            identity->latest = actor;
            identity->latest_ns = time_ns;
        }
    }
}

static const struct actor *find_actor(struct roster *roster, const struct task_info *task, uint32_t boot) {
    struct task_info sealed = *task;
    entry_seal(ENTRY_TASK, &sealed.entry);
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&roster->mutex);
    uint32_t *number = keymap_at(&roster->actor_numbers, sealed.entry.id, boot);
    if (!*number)
        *number = add_actor(roster, task, boot);
    return roster->actors->pdata[*number - 1];
}

struct task_pool *roster_pool(const struct roster *roster) {
    return roster->pool;
}

const struct actor *roster_meet(struct roster *roster, const struct task_info *task, uint32_t boot, int64_t time_ns) {
    const struct actor *actor = task->entry.missing ? NULL : *task_pool_tag(task);
    if (!actor || actor->boot != boot) {
        actor = find_actor(roster, task, boot);
        if (!task->entry.missing)
            *task_pool_tag(task) = actor;
    }
    roster_date(roster, actor, time_ns);
    return actor;
}

bool roster_has_selected(const struct roster *roster) {
    return roster->has_selected;
}
