#include "history/line_rows.h"

#include "query/contention/rollup_lines.h"

/* The busiest task of a process. */
static int64_t task_of_pid(const struct rollup *rollup, uint32_t pid) {
    struct rollup_stack busiest = {0};
    FOR_EACH_ROLLUP_ROW (rollup_stack, stack, rollup)
        if (stack->weight_ns >= busiest.weight_ns && rollup_task(rollup->set, stack->task).pid == pid)
            busiest = *stack;
    return busiest.task ?: ROLLUP_NAME(rollup->set, &(struct rollup_task){.pid = pid});
}

static int64_t intern_ids(struct rollup_set *set, const struct idset *ids) {
    g_autofree char *list = ids->count ? idset_format(ids) : NULL;
    return rollup_intern(set, list);
}

static void add_access(const struct access *access, const struct rollup_line *line, struct rollup_names *names,
                       struct rollup *rollup) {
    struct rollup_set *set = rollup->set;
    struct rollup_access row = {
        line->task,
        line->key,
        access->offset,
        access->size,
        (access->write ? ROLLUP_ACCESS_WRITE : 0) | (access->atomic ? ROLLUP_ACCESS_ATOMIC : 0) |
            (access->reads ? ROLLUP_ACCESS_READS : 0) | (access->inferred ? ROLLUP_ACCESS_INFERRED : 0),
        rollup_names_location(names, access->location),
        rollup_names_location(names, access->library_location),
        rollup_intern(set, access->variable),
        rollup_intern(set, access->field),
        intern_ids(set, access->tids),
        intern_ids(set, access->cpus),
        access->samples,
        access->stall_ns,
        access->watchpoint_hits,
        access->hitm,
        rollup_intern(set, access->type),
        access->object_size ? access->offset - access->object_start : 0,
        access->object_size};
    ROLLUP_ADD(rollup, &row);
}

static int64_t intern_layout(struct rollup_set *set, const GArray *layout) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (unsigned i = 0; i < layout->len; i++) {
        const struct line_member *member = &g_array_index(layout, struct line_member, i);
        g_string_append_printf(text, "%u %u %s\n", member->offset, member->size, member->field);
    }
    return rollup_intern(set, text->len ? text->str : NULL);
}

static void add_line(const struct contended_line *line, struct rollup_names *names, struct rollup *rollup) {
    const struct candidate_line *evidence = line->evidence;
    struct rollup_line row = {task_of_pid(rollup, evidence->pids->count ? evidence->pids->ids[0] : 0),
                              rollup_line_key(line),
                              evidence->is_spread,
                              (int64_t)evidence->address,
                              rollup_intern(rollup->set, evidence->mapping),
                              (int64_t)evidence->mapping_offset,
                              intern_ids(rollup->set, evidence->pids),
                              line->sharing.method,
                              line->sharing.lines,
                              contended_line_votes(line, SHARING_FALSE),
                              contended_line_votes(line, SHARING_TRUE),
                              evidence->stall_samples,
                              evidence->stall_ns,
                              evidence->loads,
                              evidence->stores,
                              evidence->hitm,
                              line->sharing.pairs,
                              evidence->atomic_ns,
                              evidence->pending_ns,
                              intern_layout(rollup->set, evidence->layout)};
    ROLLUP_ADD(rollup, &row);
    for (unsigned i = 0; i < evidence->accesses->len; i++)
        add_access(evidence->accesses->pdata[i], &row, names, rollup);
}

void line_rows_add(const struct contention_result *result, struct rollup_names *names, struct rollup *rollup) {
    const struct sample_counts *counts = &result->evidence->counts;
    struct rollup_totals totals = {.examined = counts->samples,
                                   .examined_ns = counts->sampled_ns,
                                   .unrecovered = counts->unrecovered,
                                   .unexamined = counts->unexamined,
                                   .memory_samples = counts->memory_samples,
                                   .loads = counts->loads,
                                   .stores = counts->stores,
                                   .local_hitm = counts->local_hitm,
                                   .remote_hitm = counts->remote_hitm,
                                   .watchpoint_hits = counts->watchpoint_hits,
                                   .inconclusive = result->why_too_few ? counts->samples : 0};
    ROLLUP_ADD(rollup, &totals);
    for (unsigned i = 0; i < result->lines->len; i++)
        add_line(&g_array_index(result->lines, struct contended_line, i), names, rollup);
}
