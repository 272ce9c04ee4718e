#include "query/sched/cpu_usage.h"

#include "query/plan/grouping.h"

enum {
    CELLS = 100,
    LETTERS = 26
};

struct cell {
    int64_t known_ns, busy_ns;
    const struct actor *leader; /* wins a vote by time, so it is the one that had over half, if any did */
    int64_t lead_ns;
};

struct lane {
    uint32_t cpu;
    bool sees_interrupts; /* which takes BPF */
    int64_t start_ns, cell_ns;
    int64_t busy_ns, idle_ns, throttled_ns;
    double rated_ns, rate_sum;
    json_object *interrupts; /* by name and kind */
    struct cell cells[CELLS];
};

struct lane *lane_new(const struct scope *scope, uint32_t cpu) {
    struct lane *lane = g_new0(struct lane, 1);
    lane->cpu = cpu;
    lane->sees_interrupts = !scope->run || !(doc_get(scope->run->doc, "reach") || doc_get(scope->run->doc, "import"));
    lane->start_ns = scope->start_ns;
    lane->cell_ns = (scope->end_ns - scope->start_ns) / CELLS + 1;
    lane->interrupts = json_object_new_object();
    return lane;
}

void lane_free(struct lane *lane) {
    json_object_put(lane->interrupts);
    g_free(lane);
}

uint32_t lane_cpu(const struct lane *lane) {
    return lane->cpu;
}

static void vote(struct cell *cell, const struct actor *actor, int64_t ns) {
    bool is_leader = cell->leader && cell->leader->identities[IDENTITY_IMAGE] == actor->identities[IDENTITY_IMAGE];
    cell->busy_ns += ns;
    cell->lead_ns += is_leader ? ns : -ns;
    if (cell->lead_ns < 0)
        *cell = (struct cell){cell->known_ns, cell->busy_ns, actor, -cell->lead_ns};
}

void lane_on_running(void *context, struct task_time *task, int64_t start_ns, int64_t end_ns, bool is_known) {
    struct lane *lane = context;
    if (!is_known)
        return;
    *(task ? &lane->busy_ns : &lane->idle_ns) += end_ns - start_ns;
    for (int64_t at = MAX(start_ns - lane->start_ns, 0) / lane->cell_ns;
         at < CELLS && lane->start_ns + at * lane->cell_ns < end_ns; at++) {
        int64_t cell_start_ns = lane->start_ns + at * lane->cell_ns;
        int64_t ns = MIN(end_ns, cell_start_ns + lane->cell_ns) - MAX(start_ns, cell_start_ns);
        lane->cells[at].known_ns += ns;
        if (task)
            vote(&lane->cells[at], task->actor, ns);
    }
}

void lane_on_event(void *context, struct task_time *task, const struct record *record) {
    (void)task;
    struct lane *lane = context;
    if (record->type == RECORD_FREQUENCY) {
        lane->rated_ns += (double)record->duration_ns;
        lane->rate_sum += (double)record->duration_ns * (double)record->frequency_hz;
    }
    if (record->type != RECORD_INTERRUPT)
        return;
    const char *kind = interrupt_kind_name(record->interrupt.kind), *name = interrupt_name(record);
    g_autofree char *key = g_strconcat(kind, " ", name, NULL);
    json_object *row = doc_get(lane->interrupts, key);
    if (!row) {
        doc_set_string(row = doc_add_map(lane->interrupts, key), "kind", kind);
        doc_set_string(row, "name", name);
    }
    row_add(row, "time_ns", record->duration_ns);
    if (record->interrupt.kind == INTERRUPT_OWN_SOFT)
        doc_set_bool(row, "estimated", true);
}

void lane_on_queued(void *lane, struct task_time *task, int64_t start_ns, int64_t end_ns, bool throttled) {
    ((struct lane *)lane)->throttled_ns += throttled && task->actor->selected ? end_ns - start_ns : 0;
}

void lane_describe(const struct lane *lane, json_object *row) {
    doc_set_int(row, "recorded_ns", lane->busy_ns + lane->idle_ns);
    row_set_share(row, "busy_share", (double)lane->busy_ns, (double)(lane->busy_ns + lane->idle_ns));
    row_set_share(row, "idle_share", (double)lane->idle_ns, (double)(lane->busy_ns + lane->idle_ns));
    for (const char *const *key = (const char *const[]){"irq_ns", "softirq_ns", "steal_ns", NULL}; *key; key++)
        doc_set(row, *key, lane->sees_interrupts ? json_object_new_int64(0) : NULL);
    doc_set(row, "frequency_hz",
            lane->rated_ns > 0 ? json_object_new_int64((int64_t)(lane->rate_sum / lane->rated_ns)) : NULL);
    doc_set_int(row, "throttled_ns", lane->throttled_ns);
    json_object *interrupts = doc_add_list(row, "interrupts");
    json_object_object_foreach (lane->interrupts, name, interrupt) {
        (void)name;
        g_autofree char *key = g_strconcat(doc_string(interrupt, "kind"), "_ns", NULL);
        row_add(row, key, doc_int(interrupt, "time_ns"));
        json_object_array_add(interrupts, json_object_get(interrupt));
    }
    ROWS_SORT(interrupts, "-time_ns", "name");
}

/* Capitals are for selected tasks. */
static char letter_of(const struct actor *actor, GPtrArray *lettered, json_object *legend) {
    unsigned index = 0;
    bool is_new = !g_ptr_array_find(lettered, actor->identities[IDENTITY_IMAGE], &index);
    if (is_new && lettered->len == LETTERS)
        return '#';
    char letter[] = {(char)((actor->selected ? 'A' : 'a') + (is_new ? lettered->len : index)), '\0'};
    if (is_new) {
        g_ptr_array_add(lettered, actor->identities[IDENTITY_IMAGE]);
        json_object *row = doc_append_map(legend);
        doc_set_string(row, "letter", letter);
        row_set_id(row, "pid", actor->info, actor->info->pid);
        doc_set_string(row, "comm", actor->info->process_comm ?: actor->info->comm);
    }
    return *letter;
}

static int compare_lanes(const void *left, const void *right) {
    const struct lane *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->cpu > b->cpu) - (a->cpu < b->cpu);
}

void lanes_draw(GPtrArray *lanes, json_object *timeline) {
    g_ptr_array_sort(lanes, compare_lanes); /* the order in which shards finish must not choose the letters */
    g_autoptr(GPtrArray) lettered = g_ptr_array_new();
    json_object *rows = doc_add_list(timeline, "lanes"), *legend = doc_add_list(timeline, "legend");
    for (unsigned i = 0; i < lanes->len; i++) {
        const struct lane *lane = lanes->pdata[i];
        char cells[CELLS + 1] = {0};
        for (int at = 0; at < CELLS; at++) {
            const struct cell *cell = &lane->cells[at];
            if (2 * cell->known_ns < lane->cell_ns)
                cells[at] = '?';
            else if (2 * cell->busy_ns >= cell->known_ns)
                cells[at] = letter_of(cell->leader, lettered, legend);
            else
                cells[at] = 20 * cell->busy_ns >= cell->known_ns ? ':' : '.';
        }
        json_object *row = doc_append_map(rows);
        doc_set_int(row, "cpu", lane->cpu);
        doc_set_string(row, "cells", cells);
        doc_set_int(timeline, "cell_ns", lane->cell_ns);
    }
}
