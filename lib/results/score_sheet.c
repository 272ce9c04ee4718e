#include "results/score_sheet.h"

#include <math.h>

enum {
    SCORE_WEIGHT = 2000
};

/* Whether there is room for a value. The texts are not even measured on a full sheet, since they may be long. */
static bool has_room(struct score_sheet *sheet, const char *name, const char *unit) {
    return score_sheet_charge(sheet, DOC_VALUE_WEIGHT) && score_sheet_charge(sheet, strlen(name) + strlen(unit));
}

/* 0 if it is no unit of time. */
static double ns_in(const char *unit) {
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1},    {"us", 1e3},   {"µs", 1e3},    {"ms", 1e6},     {"s", 1e9},
                 {"sec", 1e9}, {"min", 60e9}, {"hr", 3600e9}, {"day", 86400e9}};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_str_equal(unit, units[i].name))
            return units[i].ns;
    return 0;
}

/* A time, or anything per operation, is better lower, and anything per time higher. Returns the common unit. */
static char *settle_unit(const char *unit, double *value, const char **ret_better) {
    g_auto(GStrv) parts = g_strsplit(unit, "/", 2);
    const char *above = parts[0] ?: "", *below = parts[0] ? parts[1] : NULL;
    if (ns_in(above) > 0) {
        *value *= ns_in(above);
        *ret_better = "lower";
        return !below || g_str_equal(below, "op") ? g_strdup("ns") : g_strconcat("ns/", below, NULL);
    }
    if (below && ns_in(below) > 0) {
        *value *= 1e9 / ns_in(below);
        *ret_better = "higher";
        return g_strconcat(above, "/s", NULL);
    }
    *ret_better = g_strcmp0(below, "op") == 0 ? "lower" : NULL;
    return g_strdup(unit);
}

void score_sheet_add_failure(struct score_sheet *sheet, const char *name) {
    if (!has_room(sheet, name, ""))
        return;
    if (!sheet->failures->len || !g_str_equal(sheet->failures->pdata[sheet->failures->len - 1], name))
        g_ptr_array_add(sheet->failures, g_strdup(name));
}

static json_object *score_for(struct score_sheet *sheet, const char *name, const char *unit, const char *better) {
    g_autofree char *key = g_strconcat(unit, "\n", name, NULL);
    json_object *score = g_hash_table_lookup(sheet->by_key, key);
    if (score)
        return score;
    score_sheet_charge(sheet, SCORE_WEIGHT);
    g_hash_table_insert(sheet->by_key, g_steal_pointer(&key), score = doc_append_map(sheet->scores));
    doc_set_string(score, "name", name);
    doc_set_string(score, "unit", unit);
    doc_set_string(score, "better", better);
    doc_set_string(score, "harness", sheet->harness);
    doc_add_list(score, "values");
    return score;
}

void score_sheet_declare(struct score_sheet *sheet, const char *name, const char *unit) {
    const char *better = NULL;
    g_autofree char *common = has_room(sheet, name, unit) ? settle_unit(unit, &(double){0}, &better) : NULL;
    if (common)
        score_for(sheet, name, common, better);
}

void score_sheet_add(struct score_sheet *sheet, const char *name, const char *unit, double value) {
    if (!has_room(sheet, name, unit))
        return;
    const char *better = NULL;
    g_autofree char *common = settle_unit(unit, &value, &better);
    if (!isfinite(value)) {
        score_sheet_add_failure(sheet, name);
        return;
    }
    json_object *score = score_for(sheet, name, common, better);
    doc_set_double(score, "work", doc_double(score, "work") + sheet->work);
    json_object_array_add(doc_get(score, "values"), doc_new_double(value));
}

void score_sheet_set_direction(struct score_sheet *sheet, const char *unit, const char *better) {
    if (!score_sheet_charge(sheet, doc_length(sheet->scores) * strlen(unit)))
        return;
    for (size_t i = 0; i < doc_length(sheet->scores); i++)
        if (g_str_equal(doc_string(doc_at(sheet->scores, i), "unit"), unit))
            doc_set_string(doc_at(sheet->scores, i), "better", better);
}
