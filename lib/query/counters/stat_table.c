#include "query/counters/stat_table.h"

const char *const scheduler_events[] = {TASK_CLOCK, SWITCHES, MIGRATIONS, NULL};

struct stat_table *stat_table_new(unsigned by, int64_t interval_ns) {
    struct stat_table table = {.by = by,
                               .interval_ns = interval_ns,
                               .unread_cpus = idset_new(),
                               .names = g_string_chunk_new(256),
                               .events = g_ptr_array_new(),
                               .rows = g_array_new(FALSE, FALSE, sizeof(struct stat_row))};
    for (const char *const *event = scheduler_events; *event; event++)
        g_ptr_array_add(table.events, g_string_chunk_insert_const(table.names, *event));
    return g_memdup2(&table, sizeof table);
}

void stat_table_free(struct stat_table *table) {
    if (!table)
        return;
    query_plan_free(table->plan);
    idset_free(table->unread_cpus);
    g_string_chunk_free(table->names);
    g_ptr_array_unref(table->events);
    g_array_unref(table->rows);
    u128_map_clear(&table->numbers);
    g_free(table);
}

static struct counter_delta *get_sum(struct stat_table *table, struct group group, int64_t interval, const char *name) {
    const char *event = g_string_chunk_insert_const(table->names, name);
    unsigned position = 0;
    if (!g_ptr_array_find(table->events, event, &position)) {
        position = table->events->len;
        g_ptr_array_add(table->events, (char *)event);
    }
    uint32_t *number = u128_map_at(&table->numbers, group_key(group), (uint64_t)interval << 32 | position);
    if (!*number)
        *number = g_array_append_vals(table->rows, &(struct stat_row){group, interval, {.event = event}}, 1)->len;
    return &g_array_index(table->rows, struct stat_row, *number - 1).sum;
}

const struct counter_delta *stat_table_find(struct stat_table *table, struct group group, int64_t interval,
                                            const char *name) {
    unsigned position = 0;
    if (!g_ptr_array_find_with_equal_func(table->events, name, g_str_equal, &position))
        return NULL;
    uint32_t number = *u128_map_at(&table->numbers, group_key(group), (uint64_t)interval << 32 | position);
    return number ? &g_array_index(table->rows, struct stat_row, number - 1).sum : NULL;
}

struct counter_delta counter_delta_part(struct counter_delta whole, double share, bool apportioned) {
    return (struct counter_delta){whole.event,
                                  whole.unsupported,
                                  whole.value * share,
                                  whole.enabled_ns * share,
                                  whole.running_ns * share,
                                  whole.ns * share,
                                  (apportioned ? whole.ns : whole.apportioned_ns) * share,
                                  .scaled_ns = whole.scaled_ns * share};
}

void stat_table_add(struct stat_table *table, struct group group, int64_t interval, struct counter_delta delta) {
    struct counter_delta *sum = get_sum(table, group, interval, delta.event);
    sum->unsupported = sum->unsupported ?: delta.unsupported;
    sum->value += delta.value;
    sum->enabled_ns += delta.enabled_ns;
    sum->running_ns += delta.running_ns;
    sum->scaled_ns += delta.scaled_ns;
    sum->ns += delta.ns;
    sum->apportioned_ns += delta.apportioned_ns;
}

void stat_table_set(struct stat_table *table, struct group group, int64_t interval, struct counter_delta delta) {
    struct counter_delta *sum = get_sum(table, group, interval, delta.event);
    delta.event = sum->event;
    *sum = delta;
}

bool is_scheduler_event(const char *event) {
    return g_strv_contains(scheduler_events, event);
}
