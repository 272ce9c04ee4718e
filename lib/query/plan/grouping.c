#include "query/plan/grouping.h"

void grouping_add_columns(unsigned by, struct answer *answer) {
    if (by & BY_CPU)
        ANSWER_COLUMNS(answer, {"cpu", "CPU", COLUMN_ID});
    if (by & BY_TASK)
        ANSWER_COLUMNS(answer, {"pid", "PID", COLUMN_ID});
    if (by & BY_THREAD)
        ANSWER_COLUMNS(answer, {"tid", "TID", COLUMN_ID});
    if (by & BY_TASK)
        ANSWER_COLUMNS(answer, {"comm", "COMM", COLUMN_TEXT});
}

struct group group_of(unsigned by, const struct task_ref *ref, uint32_t cpu, bool per_image) {
    struct group group = {.cpu = by & BY_CPU ? cpu : 0};
    if (by & BY_THREAD)
        group.identity = ref->identities[per_image ? IDENTITY_THREAD_IMAGE : IDENTITY_THREAD];
    else if (by & BY_PROCESS)
        group.identity = ref->identities[per_image ? IDENTITY_IMAGE : IDENTITY_PROCESS];
    return group;
}

void row_set_id(json_object *row, const char *key, const struct task_info *task, uint32_t id) {
    row_set_if(row, key, task && !task->hidden && id, id);
}

void row_set_task(json_object *row, const struct task_info *task) {
    row_set_id(row, "tid", task, task ? task->tid : 0);
    row_set_id(row, "pid", task, task ? task->pid : 0);
    doc_set_string(row, "comm", task ? task->comm : NULL);
}

void group_describe(struct group group, unsigned by, json_object *row) {
    if (by & BY_CPU)
        doc_set_int(row, "cpu", group.cpu);
    if (!group.identity)
        return;
    const struct task_info *task = group.identity->latest->info;
    if (by & BY_THREAD)
        row_set_task(row, task);
    else
        row_set_id(row, "pid", task, task->pid);
    doc_set_string(row, by & BY_THREAD ? "process_comm" : "comm", task->process_comm ?: task->comm);
}

const struct task_info *group_shown_task(struct group group) {
    static const struct task_info none;
    return group.identity && !group.identity->latest->info->hidden ? group.identity->latest->info : &none;
}
