#include "query/sched/cpu_usage.h"

#include "query/plan/grouping.h"

enum {
    CELLS = 100,
    LETTERS = 26
};

struct cell {
    int64_t known_ns, busy_ns;
    const struct task_ref *leader; /* wins a vote by time, so it is the one that had over half, if any did */
    int64_t lead_ns;
};

struct cpu_usage {
    uint32_t cpu;
    bool sees_interrupts; /* which takes BPF */
    int64_t start_ns, cell_ns;
    int64_t busy_ns, idle_ns, throttled_ns;
    double rated_ns, rate_sum;
    json_object *interrupts; /* by name and kind */
    struct cell cells[CELLS];
};

struct cpu_usage *cpu_usage_new(const struct query_plan *plan, uint32_t cpu) {
    struct cpu_usage *usage = g_new0(struct cpu_usage, 1);
    usage->cpu = cpu;
    usage->sees_interrupts = !plan->run || !(doc_get(plan->run->doc, "reach") || doc_get(plan->run->doc, "import"));
    usage->start_ns = plan->start_ns;
    usage->cell_ns = (plan->end_ns - plan->start_ns) / CELLS + 1;
    usage->interrupts = json_object_new_object();
    return usage;
}

void cpu_usage_free(struct cpu_usage *usage) {
    json_object_put(usage->interrupts);
    g_free(usage);
}

uint32_t cpu_usage_cpu(const struct cpu_usage *usage) {
    return usage->cpu;
}

static void vote(struct cell *cell, const struct task_ref *ref, int64_t ns) {
    bool is_leader = cell->leader && cell->leader->identities[IDENTITY_IMAGE] == ref->identities[IDENTITY_IMAGE];
    cell->busy_ns += ns;
    cell->lead_ns += is_leader ? ns : -ns;
    if (cell->lead_ns < 0)
        *cell = (struct cell){cell->known_ns, cell->busy_ns, ref, -cell->lead_ns};
}

void cpu_usage_on_running(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns,
                          bool is_known) {
    struct cpu_usage *usage = context;
    if (!is_known)
        return;
    *(task ? &usage->busy_ns : &usage->idle_ns) += end_ns - start_ns;
    for (int64_t at = MAX(start_ns - usage->start_ns, 0) / usage->cell_ns;
         at < CELLS && usage->start_ns + at * usage->cell_ns < end_ns; at++) {
        int64_t cell_start_ns = usage->start_ns + at * usage->cell_ns;
        int64_t ns = MIN(end_ns, cell_start_ns + usage->cell_ns) - MAX(start_ns, cell_start_ns);
        usage->cells[at].known_ns += ns;
        if (task)
            vote(&usage->cells[at], task->ref, ns);
    }
}

void cpu_usage_on_event(void *context, struct task_sched_stats *task, const struct record *record) {
    (void)task;
    struct cpu_usage *usage = context;
    if (record->type == RECORD_FREQUENCY) {
        usage->rated_ns += (double)record->duration_ns;
        usage->rate_sum += (double)record->duration_ns * (double)record->frequency_hz;
    }
    if (record->type != RECORD_INTERRUPT)
        return;
    const char *kind = interrupt_kind_name(record->interrupt.kind), *name = interrupt_name(record);
    g_autofree char *key = g_strconcat(kind, " ", name, NULL);
    json_object *row = doc_get(usage->interrupts, key);
    if (!row) {
        doc_set_string(row = doc_add_map(usage->interrupts, key), "kind", kind);
        doc_set_string(row, "name", name);
    }
    row_add(row, "time_ns", record->duration_ns);
    if (record->interrupt.kind == INTERRUPT_OWN_SOFT)
        doc_set_bool(row, "estimated", true);
}

void cpu_usage_on_queued(void *usage, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool throttled) {
    ((struct cpu_usage *)usage)->throttled_ns += throttled && task->ref->selected ? end_ns - start_ns : 0;
}

void cpu_usage_describe(const struct cpu_usage *usage, json_object *row) {
    doc_set_int(row, "recorded_ns", usage->busy_ns + usage->idle_ns);
    row_set_share(row, "busy_share", (double)usage->busy_ns, (double)(usage->busy_ns + usage->idle_ns));
    row_set_share(row, "idle_share", (double)usage->idle_ns, (double)(usage->busy_ns + usage->idle_ns));
    for (const char *const *key = (const char *const[]){"irq_ns", "softirq_ns", "steal_ns", NULL}; *key; key++)
        doc_set(row, *key, usage->sees_interrupts ? json_object_new_int64(0) : NULL);
    doc_set(row, "frequency_hz",
            usage->rated_ns > 0 ? json_object_new_int64((int64_t)(usage->rate_sum / usage->rated_ns)) : NULL);
    doc_set_int(row, "throttled_ns", usage->throttled_ns);
    json_object *interrupts = doc_add_list(row, "interrupts");
    json_object_object_foreach (usage->interrupts, name, interrupt) {
        (void)name;
        g_autofree char *key = g_strconcat(doc_string(interrupt, "kind"), "_ns", NULL);
        row_add(row, key, doc_int(interrupt, "time_ns"));
        json_object_array_add(interrupts, json_object_get(interrupt));
    }
    ROWS_SORT(interrupts, "-time_ns", "name");
}

/* Capitals are for selected tasks. */
static char letter_of(const struct task_ref *ref, GPtrArray *lettered, json_object *legend) {
    unsigned index = 0;
    bool is_new = !g_ptr_array_find(lettered, ref->identities[IDENTITY_IMAGE], &index);
    if (is_new && lettered->len == LETTERS)
        return '#';
    char letter[] = {(char)((ref->selected ? 'A' : 'a') + (is_new ? lettered->len : index)), '\0'};
    if (is_new) {
        g_ptr_array_add(lettered, ref->identities[IDENTITY_IMAGE]);
        json_object *row = doc_append_map(legend);
        doc_set_string(row, "letter", letter);
        row_set_id(row, "pid", ref->info, ref->info->pid);
        doc_set_string(row, "comm", ref->info->process_comm ?: ref->info->comm);
    }
    return *letter;
}

static int compare_usages(const void *left, const void *right) {
    const struct cpu_usage *a = *(void *const *)left, *b = *(void *const *)right;
    return (a->cpu > b->cpu) - (a->cpu < b->cpu);
}

void cpu_usage_draw(GPtrArray *usages, json_object *timeline) {
    g_ptr_array_sort(usages, compare_usages); /* the order in which shards finish must not choose the letters */
    g_autoptr(GPtrArray) lettered = g_ptr_array_new();
    json_object *rows = doc_add_list(timeline, "lanes"), *legend = doc_add_list(timeline, "legend");
    for (unsigned i = 0; i < usages->len; i++) {
        const struct cpu_usage *usage = usages->pdata[i];
        char cells[CELLS + 1] = {0};
        for (int at = 0; at < CELLS; at++) {
            const struct cell *cell = &usage->cells[at];
            if (2 * cell->known_ns < usage->cell_ns)
                cells[at] = '?';
            else if (2 * cell->busy_ns >= cell->known_ns)
                cells[at] = letter_of(cell->leader, lettered, legend);
            else
                cells[at] = 20 * cell->busy_ns >= cell->known_ns ? ':' : '.';
        }
        json_object *row = doc_append_map(rows);
        doc_set_int(row, "cpu", usage->cpu);
        doc_set_string(row, "cells", cells);
        doc_set_int(timeline, "cell_ns", usage->cell_ns);
    }
}
