#include "trend/condition_changes.h"

static json_object *conditions_at(const struct history *history, const struct series *series, unsigned position) {
    return history->runs[series->runs[MIN(position, series->fit->count - 1)]].conditions;
}

/* A condition that differs in every run, such as the name of a CI runner, says nothing about a step. */
static bool changes_at(const struct history *history, const struct series *series, unsigned position, const char *key) {
    json_object *values[4];
    for (unsigned i = 0; i < G_N_ELEMENTS(values); i++)
        if (!json_object_object_get_ex(conditions_at(history, series, MAX(position + i, 2) - 2), key, &values[i]))
            return false;
    return json_object_equal(values[0], values[1]) && !json_object_equal(values[1], values[2]) &&
           json_object_equal(values[2], values[3]);
}

void condition_changes_describe(const struct history *history, const struct series *series, const struct level *level,
                                json_object *list) {
    for (unsigned position = level->earliest; position <= level->latest; position++) {
        json_object_object_foreach (conditions_at(history, series, position), key, value) {
            if (!changes_at(history, series, position, key))
                continue;
            json_object *change = doc_append_map(list);
            doc_set_string(change, "what", key);
            doc_set(change, "before", json_object_get(doc_get(conditions_at(history, series, position - 1), key)));
            doc_set(change, "after", json_object_get(value));
            doc_set_int(change, "run", history->runs[series->runs[position]].id);
        }
    }
}
