#include "history/rollup_names.h"

/* A deeper stack loses its outermost frames. */
enum {
    FRAMES_MAX = 1024
};

int64_t rollup_names_task(struct rollup_names *names, const struct task_ref *ref) {
    if (!ref)
        return 0;
    const struct task_info *info = ref->info;
    bool is_outsider = names->run && !ref->selected;
    struct rollup_task task = {.pid = info->pid,
                               .ppid = info->ppid,
                               .process_start_ns = info->process_start_ns,
                               .start_ns = info->process_start_ns,
                               .image_ns = info->image_ns,
                               .flags = (info->hidden ? ROLLUP_TASK_HIDDEN : 0) |
                                        (info->inexact_start ? ROLLUP_TASK_INEXACT_START : 0) |
                                        (is_outsider ? ROLLUP_TASK_OUTSIDER : 0),
                               .comm = rollup_intern(names->set, info->process_comm ?: info->comm),
                               .cgroups = rollup_intern(names->set, info->cgroups)};
    if (names->run) {
        task.tid = info->tid;
        task.start_ns = info->start_ns;
        task.comm = rollup_intern(names->set, info->comm);
        task.process_comm = rollup_intern(names->set, info->process_comm);
    }
    return ROLLUP_NAME(names->set, &task);
}

int64_t rollup_names_location(struct rollup_names *names, const struct source_location *location) {
    uint32_t known = location ? u128_map_get(&names->location_ids, (uintptr_t)location, 0) : 0;
    if (known || !location)
        return known;
    struct rollup_set *set = names->set;
    struct rollup_location row = {rollup_names_location(names, location->outer),
                                  rollup_intern(set, location->function),
                                  rollup_intern(set, location->full_name),
                                  rollup_intern(set, location->module),
                                  rollup_intern(set, location->file),
                                  location->file ? location->line : 0,
                                  (location->named ? ROLLUP_LOCATION_NAMED : 0) |
                                      (location->is_library ? ROLLUP_LOCATION_LIBRARY : 0)};
    return *u128_map_at(&names->location_ids, (uintptr_t)location, 0) = (uint32_t)ROLLUP_NAME(set, &row);
}

int64_t rollup_names_stack(struct rollup_names *names, const struct source_location *const *locations, unsigned depth) {
    int64_t node = 0;
    for (unsigned i = MIN(depth, FRAMES_MAX); i-- > 0;)
        if (i == 0 || !locations[i - 1]->outer)
            node = ROLLUP_NAME(names->set, &(struct rollup_node){node, rollup_names_location(names, locations[i])});
    return node;
}
