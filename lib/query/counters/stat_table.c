#include "query/counters/stat_table.h"

const char *const scheduler_events[] = {TASK_CLOCK, SWITCHES, MIGRATIONS, NULL};

struct amount *stat_table_sum(struct stat_table *table, struct group group, int64_t interval, const char *name) {
    const char *event = g_string_chunk_insert_const(table->names, name);
    unsigned position = 0;
    if (!g_ptr_array_find(table->events, event, &position)) {
        position = table->events->len;
        g_ptr_array_add(table->events, (char *)event);
    }
    uint32_t *number = keymap_at(&table->numbers, group_key(group), (uint64_t)interval << 32 | position);
    if (!*number)
        *number = g_array_append_vals(table->cells, &(struct cell){group, interval, {.event = event}}, 1)->len;
    return &g_array_index(table->cells, struct cell, *number - 1).sum;
}

const struct amount *stat_table_find(struct stat_table *table, struct group group, int64_t interval, const char *name) {
    unsigned position = 0;
    if (!g_ptr_array_find_with_equal_func(table->events, name, g_str_equal, &position))
        return NULL;
    uint32_t number = *keymap_at(&table->numbers, group_key(group), (uint64_t)interval << 32 | position);
    return number ? &g_array_index(table->cells, struct cell, number - 1).sum : NULL;
}

struct amount amount_part(struct amount whole, double share, bool guessed) {
    return (struct amount){whole.event,
                           whole.unsupported,
                           whole.value * share,
                           whole.enabled_ns * share,
                           whole.running_ns * share,
                           whole.ns * share,
                           (guessed ? whole.ns : whole.guessed_ns) * share,
                           .scaled_ns = whole.scaled_ns * share};
}

void stat_table_add(struct stat_table *table, struct group group, int64_t interval, struct amount amount) {
    struct amount *sum = stat_table_sum(table, group, interval, amount.event);
    sum->unsupported = sum->unsupported ?: amount.unsupported;
    sum->value += amount.value;
    sum->enabled_ns += amount.enabled_ns;
    sum->running_ns += amount.running_ns;
    sum->scaled_ns += amount.scaled_ns;
    sum->ns += amount.ns;
    sum->guessed_ns += amount.guessed_ns;
}

bool is_scheduler_event(const char *event) {
    return g_strv_contains(scheduler_events, event);
}
