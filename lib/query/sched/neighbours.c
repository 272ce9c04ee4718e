#include "query/sched/neighbours.h"

#include "base/order.h"

#define IDLE_SHARE 0.1

enum {
    PARTNER_WAKEUPS_MIN = 20
};

static struct outsider *outsiders_end(const struct iteration_span *span) {
    return (struct outsider *)(void *)span->outsiders->data + span->outsiders->len;
}

/* The wake-ups go both ways, unlike those of a terminal that only reads the output. */
static int64_t exchanges_with(const struct outsider *outsider) {
    const struct task_info *task = outsider->ref->info;
    int64_t count = MIN(outsider->wakes, outsider->woken);
    return count >= PARTNER_WAKEUPS_MIN && task->ppid != KERNEL_THREADS_PARENT && !task_is_ringside(task) &&
                   *outsider->name
               ? count
               : 0;
}

/* The share of a CPU that the processes of a name used while no selected thread waited for it. */
static double share_elsewhere(const struct explained_iteration *iteration, const char *name) {
    const struct iteration_span *span = iteration->span;
    uint32_t number = u128_map_get(&span->outsider_numbers, (uintptr_t)name, 0);
    int64_t ns = number ? g_array_index(span->outsiders, struct outsider, number - 1).running_ns : 0;
    for (const struct cause *cause = (const void *)span->causes->data, *end = cause + span->causes->len;
         ns && cause < end; cause++)
        ns -= cause->kind == CAUSE_PREEMPTED && g_strcmp0(cause_holder_name(cause), name) == 0 ? cause->lost_ns : 0;
    return (double)ns / (double)MAX(iteration->wall_ns, 1);
}

static void find_busiest(struct explained_iteration *iteration) {
    for (const struct outsider *outsider = (const void *)iteration->span->outsiders->data;
         outsider < outsiders_end(iteration->span); outsider++) {
        bool may_count = (double)outsider->running_ns > IDLE_SHARE * (double)iteration->wall_ns &&
                         !exchanges_with(outsider) && !task_is_ringside(outsider->ref->info);
        double share = may_count ? share_elsewhere(iteration, outsider->name) : 0;
        if (share <= iteration->neighbour_share)
            continue;
        iteration->neighbour_share = share;
        iteration->neighbour = outsider->ref;
    }
}

static int compare_times(const void *left, const void *right) {
    return ORDER_OF(*(const int64_t *)left, *(const int64_t *)right);
}

/* The iterations in which a neighbour was idle. */
struct alone {
    GArray *running_ns, *instructions;
};

static void add_alone(struct alone *alone, const struct explained_iteration *iteration) {
    g_array_append_val(alone->running_ns, iteration->total.ns[TIME_RUNNING]);
    if (iteration->instructions > 0)
        g_array_append_val(alone->instructions, iteration->instructions);
}

static int64_t quantile_of(GArray *values, unsigned percent) {
    g_array_sort(values, compare_times);
    return values->len ? g_array_index(values, int64_t, values->len * percent / 100) : 0;
}

/* A neighbour is no suspect if most iterations beside it were as fast as those without it, or if a PMU shows that they
 * ran more instructions. If it was there throughout, earlier runs are the baseline. */
static void test_neighbour(const struct explanation *explanation, const GPtrArray *earlier, const char *name) {
    g_autoptr(GArray) running_ns = g_array_new(FALSE, FALSE, sizeof(int64_t)),
                      instructions = g_array_new(FALSE, FALSE, sizeof(int64_t));
    struct alone alone = {running_ns, instructions};
    FOR_EACH_ITERATION (iteration, explanation->iterations)
        if (!iteration->is_cut && share_elsewhere(iteration, name) < IDLE_SHARE)
            add_alone(&alone, iteration);
    earlier = running_ns->len ? NULL : earlier;
    for (unsigned i = 0; earlier && i < earlier->len; i++)
        FOR_EACH_ITERATION (iteration, ((const struct explanation *)earlier->pdata[i])->iterations)
            if (iteration->neighbour_share < NEIGHBOUR_BUSY_SHARE)
                add_alone(&alone, iteration);
    int64_t usual_ns = quantile_of(running_ns, 50), high_ns = quantile_of(running_ns, 80),
            usual_instructions = quantile_of(instructions, 50);
    g_autoptr(GPtrArray) slow = g_ptr_array_new();
    unsigned beside = 0;
    FOR_EACH_ITERATION (iteration, explanation->iterations) {
        if (!usual_ns || iteration->is_cut || share_elsewhere(iteration, name) < NEIGHBOUR_BUSY_SHARE)
            continue;
        beside++;
        double work = usual_instructions ? MAX((double)iteration->instructions / (double)usual_instructions, 1) : 1;
        if ((double)iteration->total.ns[TIME_RUNNING] > NEIGHBOUR_SLOWDOWN * work * (double)high_ns &&
            iteration->neighbour &&
            g_strcmp0(iteration->neighbour->info->process_comm ?: iteration->neighbour->info->comm, name) == 0)
            g_ptr_array_add(slow, iteration);
    }
    for (unsigned i = 0; 2 * slow->len > beside && i < slow->len; i++) {
        struct explained_iteration *iteration = slow->pdata[i];
        iteration->is_neighbour_confirmed =
            slow->len == beside &&
            ((usual_instructions && iteration->instructions > 0) || (!earlier && MIN(beside, running_ns->len) > 1));
        g_array_append_vals(iteration->span->causes,
                            &(struct cause){CAUSE_SHARED_CACHE, .holder = iteration->neighbour,
                                            .lost_ns = iteration->total.ns[TIME_RUNNING] - usual_ns},
                            1);
    }
}

bool neighbours_find(struct explanation *explanation) {
    unsigned busy = 0, idle = 0;
    int64_t most = 0;
    FOR_EACH_ITERATION (iteration, explanation->iterations) {
        for (const struct outsider *outsider = (const void *)iteration->span->outsiders->data;
             outsider < outsiders_end(iteration->span); outsider++) {
            explanation->partner = exchanges_with(outsider) > most ? outsider->name : explanation->partner;
            most = MAX(most, exchanges_with(outsider));
        }
        find_busiest(iteration);
        busy += iteration->neighbour_share >= NEIGHBOUR_BUSY_SHARE;
        idle += iteration->neighbour_share < IDLE_SHARE;
    }
    return busy && !idle;
}

void neighbours_test(struct explanation *explanation, const GPtrArray *earlier) {
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    FOR_EACH_ITERATION (iteration, explanation->iterations) {
        const struct task_info *task =
            iteration->neighbour_share >= NEIGHBOUR_BUSY_SHARE ? iteration->neighbour->info : NULL;
        const char *name = task ? g_intern_string(task->process_comm ?: task->comm ?: "") : NULL;
        if (name && g_hash_table_add(names, (char *)name))
            test_neighbour(explanation, earlier, name);
    }
}
