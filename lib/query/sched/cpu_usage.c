#include "query/sched/cpu_usage.h"

#include "base/clock.h"
#include "base/order.h"
#include "base/u128_map.h"
#include "query/plan/grouping.h"

enum {
    BUCKETS = 100,
    LETTERS = 26
};

struct usage_bucket {
    int64_t known_ns, busy_ns;
    const struct task_ref *leader; /* Boyer-Moore majority vote by time: the process with over half, if any */
    int64_t lead_ns;
    bool has_totals; /* so who ran when is not known */
};

struct cpu_usage {
    struct cpu_totals totals;
    int64_t start_ns, bucket_ns;
    double frequency_ns, frequency_sum;
    struct u128_map interrupt_numbers; /* by kind and name, from 1 */
    struct usage_bucket buckets[BUCKETS];
};

struct cpu_usage *cpu_usage_new(const struct query_plan *plan, uint32_t cpu) {
    struct cpu_usage *usage = g_new0(struct cpu_usage, 1);
    usage->totals.cpu = cpu;
    usage->totals.sees_interrupts =
        !plan->run || !(doc_get(plan->run->doc, "reach") || doc_get(plan->run->doc, "import"));
    usage->start_ns = plan->start_ns;
    usage->bucket_ns = (plan->end_ns - plan->start_ns) / BUCKETS + 1;
    usage->totals.interrupts = g_array_new(FALSE, FALSE, sizeof(struct interrupt_time));
    return usage;
}

void cpu_usage_free(struct cpu_usage *usage) {
    g_array_unref(usage->totals.interrupts);
    u128_map_clear(&usage->interrupt_numbers);
    g_free(usage);
}

static void vote(struct usage_bucket *bucket, const struct task_ref *ref, int64_t ns) {
    bool is_leader = bucket->leader && bucket->leader->identities[IDENTITY_IMAGE] == ref->identities[IDENTITY_IMAGE];
    bucket->busy_ns += ns;
    bucket->lead_ns += is_leader ? ns : -ns;
    if (bucket->lead_ns < 0)
        *bucket = (struct usage_bucket){bucket->known_ns, bucket->busy_ns, ref, -bucket->lead_ns, bucket->has_totals};
}

void cpu_usage_on_running(void *context, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns,
                          bool is_known) {
    struct cpu_usage *usage = context;
    if (!is_known)
        return;
    *(task ? &usage->totals.busy_ns : &usage->totals.idle_ns) += end_ns - start_ns;
    for (int64_t at = MAX(start_ns - usage->start_ns, 0) / usage->bucket_ns;
         at < BUCKETS && usage->start_ns + at * usage->bucket_ns < end_ns; at++) {
        int64_t from_ns = usage->start_ns + at * usage->bucket_ns;
        int64_t ns = MIN(end_ns, from_ns + usage->bucket_ns) - MAX(start_ns, from_ns);
        usage->buckets[at].known_ns += ns;
        if (task)
            vote(&usage->buckets[at], task->ref, ns);
    }
}

void cpu_usage_add_interrupts(struct cpu_usage *usage, struct interrupt_time added) {
    GArray *all = usage->totals.interrupts;
    uint32_t *number = u128_map_at(&usage->interrupt_numbers, g_str_hash(added.kind), (uintptr_t)added.name);
    *number = *number ?: g_array_append_vals(all, &(struct interrupt_time){added.kind, added.name}, 1)->len;
    struct interrupt_time *time = &g_array_index(all, struct interrupt_time, *number - 1);
    time->ns += added.ns;
    time->is_estimated |= added.is_estimated;
}

void cpu_usage_add_rollup(struct cpu_usage *usage, const struct rollup_cpu *cpu) {
    usage->totals.busy_ns += cpu->busy_ns;
    usage->totals.idle_ns += cpu->idle_ns;
    usage->totals.throttled_ns += cpu->throttled_ns;
    usage->totals.sees_interrupts &= !cpu->lacks_interrupts;
    usage->frequency_ns += (double)cpu->frequency_ms * NS_PER_MS;
    usage->frequency_sum += (double)cpu->frequency_khz_ms * NS_PER_S;
}

/* The replay takes a CPU to be idle while it has only totals. */
static void add_totals(struct cpu_usage *usage, const struct record *record) {
    int64_t ns = MIN(record->totals.running_ns, MAX(record->time_ns - usage->start_ns, 0));
    usage->totals.busy_ns += ns;
    usage->totals.idle_ns -= ns;
    for (int64_t at = (record->time_ns - ns - usage->start_ns) / usage->bucket_ns;
         ns && at < BUCKETS && usage->start_ns + at * usage->bucket_ns < record->time_ns; at++)
        usage->buckets[at].has_totals = true;
}

void cpu_usage_on_event(void *context, struct task_sched_stats *task, const struct record *record) {
    (void)task;
    struct cpu_usage *usage = context;
    if (record->type == RECORD_FREQUENCY) {
        usage->frequency_ns += (double)record->duration_ns;
        usage->frequency_sum += (double)record->duration_ns * (double)record->frequency_hz;
    }
    if (record->type == RECORD_TOTALS)
        add_totals(usage, record);
    if (record->type != RECORD_INTERRUPT)
        return;
    cpu_usage_add_interrupts(usage,
                             (struct interrupt_time){interrupt_kind_name(record->interrupt.kind),
                                                     g_intern_string(interrupt_name(record)), record->duration_ns,
                                                     record->interrupt.kind == INTERRUPT_OWN_SOFT ||
                                                         record->interrupt.kind == INTERRUPT_TRACING});
}

void cpu_usage_on_queued(void *usage, struct task_sched_stats *task, int64_t start_ns, int64_t end_ns, bool throttled) {
    ((struct cpu_usage *)usage)->totals.throttled_ns += throttled && task->ref->selected ? end_ns - start_ns : 0;
}

static int compare_interrupts(const void *left, const void *right) {
    const struct interrupt_time *a = left, *b = right;
    return ORDER_OF(b->ns, a->ns) ?: g_strcmp0(a->name, b->name);
}

const struct cpu_totals *cpu_usage_finish(struct cpu_usage *usage) {
    usage->totals.frequency_hz = usage->frequency_ns > 0 ? (int64_t)(usage->frequency_sum / usage->frequency_ns) : -1;
    usage->totals.idle_ns = MAX(usage->totals.idle_ns, 0);
    g_array_sort(usage->totals.interrupts, compare_interrupts);
    return &usage->totals;
}

int64_t cpu_totals_interrupt_ns(const struct cpu_totals *totals, const char *kind) {
    int64_t ns = totals->sees_interrupts ? 0 : -1;
    for (unsigned i = 0; i < totals->interrupts->len; i++) {
        const struct interrupt_time *time = &g_array_index(totals->interrupts, struct interrupt_time, i);
        ns = g_str_equal(time->kind, kind) ? MAX(ns, 0) + time->ns : ns;
    }
    return ns;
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
    return ORDER_OF(a->totals.cpu, b->totals.cpu);
}

void cpu_usage_draw(GPtrArray *usages, json_object *timeline) {
    g_ptr_array_sort(usages, compare_usages); /* the order in which shards finish must not choose the letters */
    g_autoptr(GPtrArray) lettered = g_ptr_array_new();
    json_object *rows = doc_add_list(timeline, "lanes"), *legend = doc_add_list(timeline, "legend");
    for (unsigned i = 0; i < usages->len; i++) {
        const struct cpu_usage *usage = usages->pdata[i];
        char text[BUCKETS + 1] = {0};
        for (int at = 0; at < BUCKETS; at++) {
            const struct usage_bucket *bucket = &usage->buckets[at];
            if (2 * bucket->known_ns < usage->bucket_ns || bucket->has_totals)
                text[at] = '?';
            else if (2 * bucket->busy_ns >= bucket->known_ns)
                text[at] = letter_of(bucket->leader, lettered, legend);
            else
                text[at] = 20 * bucket->busy_ns >= bucket->known_ns ? ':' : '.';
        }
        json_object *row = doc_append_map(rows);
        doc_set_int(row, "cpu", usage->totals.cpu);
        doc_set_string(row, "cells", text);
        doc_set_int(timeline, "cell_ns", usage->bucket_ns);
    }
}
