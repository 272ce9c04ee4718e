#include "harness/score_builder.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"

enum {
    SCORE_MEMORY = 2000
};

/* Charges for one value, and returns whether it fits. Once over the limit, it skips strlen of the possibly long texts.
 */
static bool charge_value(struct score_builder *builder, const char *name, const char *unit) {
    return score_builder_charge(builder, DOC_VALUE_MEMORY) &&
           score_builder_charge(builder, strlen(name) + strlen(unit));
}

double score_unit_in_ns(const char *unit) {
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ps", 1e-3}, {"ns", 1},    {"us", 1e3},   {"µs", 1e3},    {"ms", 1e6},
                 {"s", 1e9},   {"sec", 1e9}, {"min", 60e9}, {"hr", 3600e9}, {"day", 86400e9}};
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (g_str_equal(unit, units[i].name))
            return units[i].ns;
    return 0;
}

/* Converts *value to ns or to a rate per second, and returns the new unit. Lower is better for a time or anything per
 * operation, and higher for a rate. */
static char *normalize_unit(const char *unit, double *value, const char **ret_better) {
    g_auto(GStrv) parts = g_strsplit(unit, "/", 2);
    const char *numerator = parts[0] ?: "", *denominator = parts[0] ? parts[1] : NULL;
    if (score_unit_in_ns(numerator) > 0) {
        *value *= score_unit_in_ns(numerator);
        *ret_better = "lower";
        return !denominator || g_str_equal(denominator, "op") ? g_strdup("ns") : g_strconcat("ns/", denominator, NULL);
    }
    if (denominator && score_unit_in_ns(denominator) > 0) {
        *value *= 1e9 / score_unit_in_ns(denominator);
        *ret_better = "higher";
        return g_strconcat(numerator, "/s", NULL);
    }
    *ret_better = g_strcmp0(denominator, "op") == 0 ? "lower" : NULL;
    return g_strdup(unit);
}

void score_builder_add_failure(struct score_builder *builder, const char *name) {
    if (builder->is_secondary || !charge_value(builder, name, ""))
        return;
    if (!builder->failures->len || !g_str_equal(builder->failures->pdata[builder->failures->len - 1], name))
        g_ptr_array_add(builder->failures, g_strdup(name));
}

static json_object *get_or_add_score(struct score_builder *builder, const char *name, const char *unit,
                                     const char *better) {
    g_autofree char *key = g_strconcat(unit, "\n", name, NULL);
    json_object *score = g_hash_table_lookup(builder->by_key, key);
    if (score)
        return score;
    score_builder_charge(builder, SCORE_MEMORY);
    g_hash_table_insert(builder->by_key, g_steal_pointer(&key), score = doc_append_map(builder->scores));
    doc_set_string(score, "name", name);
    doc_set_string(score, "unit", unit);
    doc_set_string(score, "better", builder->is_secondary ? NULL : better);
    doc_set_string(score, "harness", builder->harness);
    if (builder->is_secondary)
        doc_set_bool(score, "secondary", true);
    if (builder->full_name && score_builder_charge(builder, strlen(builder->full_name)))
        doc_set_string(score, "full_name", builder->full_name);
    doc_add_list(score, "values");
    return score;
}

void score_builder_declare(struct score_builder *builder, const char *name, const char *unit) {
    const char *better = NULL;
    g_autofree char *normalized =
        charge_value(builder, name, unit) ? normalize_unit(unit, &(double){0}, &better) : NULL;
    if (normalized)
        get_or_add_score(builder, name, normalized, better);
}

void score_builder_add(struct score_builder *builder, const char *name, const char *unit, double value) {
    if (!charge_value(builder, name, unit))
        return;
    const char *better = NULL;
    g_autofree char *normalized = normalize_unit(unit, &value, &better);
    if (!isfinite(value)) {
        score_builder_add_failure(builder, name);
        return;
    }
    json_object *score = get_or_add_score(builder, name, normalized, better);
    doc_set_double(score, "work", doc_double(score, "work") + builder->work);
    json_object_array_add(doc_get(score, "values"), doc_new_double(value));
}

void score_builder_set_direction(struct score_builder *builder, const char *unit, const char *better) {
    if (!score_builder_charge(builder, doc_length(builder->scores) * strlen(unit)))
        return;
    for (size_t i = 0; i < doc_length(builder->scores); i++)
        if (g_str_equal(doc_string(doc_at(builder->scores, i), "unit"), unit))
            doc_set_string(doc_at(builder->scores, i), "better", better);
}

void score_builder_add_estimate(struct score_builder *builder, const char *name, const char *unit, double mean,
                                double standard_error) {
    builder->work = 0;
    if (isfinite(standard_error))
        score_builder_add(builder, name, unit, mean - standard_error);
    score_builder_add(builder, name, unit, isfinite(standard_error) ? mean + standard_error : mean);
}

int score_number_of(json_object *value, const char *name, const char *key, double *ret_number, GError **error) {
    bool is_number = json_object_is_type(value, json_type_double) || json_object_is_type(value, json_type_int);
    const char *text = json_object_is_type(value, json_type_string) ? json_object_get_string(value) : "";
    char *end = NULL;
    double number = is_number ? json_object_get_double(value) : g_ascii_strtod(text, &end);
    if (!is_number && (end == text || *end))
        return error_set(error, EBADMSG, "'%s' has %.40s for %s, where a number belongs", name,
                         value ? json_object_to_json_string(value) : "nothing", key);
    *ret_number = number;
    return 0;
}

int score_builder_add_json(struct score_builder *builder, const char *name, const char *unit, json_object *value,
                           const char *key, GError **error) {
    double number = 0;
    int r = score_number_of(value, name, key, &number, error);
    if (r == 0)
        score_builder_add(builder, name, unit, number);
    return r;
}

void score_builder_begin_document(struct score_builder *builder) {
    g_hash_table_remove_all(builder->ordinals);
}

char *score_builder_name(struct score_builder *builder, const char *name, uint64_t position) {
    if (!charge_value(builder, name, ""))
        return g_strdup("");
    g_autofree char *key = g_strdup_printf("%" PRIu64 " %s", position, name);
    unsigned ordinal = GPOINTER_TO_UINT(g_hash_table_lookup(builder->ordinals, key));
    if (!ordinal) {
        char *last_key = g_strconcat("last ", name, NULL);
        ordinal = GPOINTER_TO_UINT(g_hash_table_lookup(builder->ordinals, last_key)) + 1;
        g_hash_table_insert(builder->ordinals, last_key, GUINT_TO_POINTER(ordinal));
        g_hash_table_insert(builder->ordinals, g_steal_pointer(&key), GUINT_TO_POINTER(ordinal));
    }
    return ordinal > 1 ? g_strdup_printf("%s #%u", name, ordinal) : g_strdup(name);
}

static int compare_strings(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

char *score_name_with_parameters(const char *name, json_object *parameters) {
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    if (json_object_is_type(parameters, json_type_object)) {
        json_object_object_foreach (parameters, key, value)
            g_ptr_array_add(parts, g_strdup_printf(" %s=%s", key, json_object_get_string(value) ?: ""));
    }
    g_ptr_array_sort(parts, compare_strings);
    g_ptr_array_insert(parts, 0, g_strdup(name));
    g_ptr_array_add(parts, NULL);
    return g_strjoinv("", (char **)parts->pdata);
}
