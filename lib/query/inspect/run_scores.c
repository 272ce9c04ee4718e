#include "query/inspect/run_scores.h"

#include "store/run.h"

struct score_total {
    json_object *row;
    double sum, count;
};

static void add_score(json_object *score, GHashTable *totals, json_object *list) {
    json_object *values = doc_get(score, "values");
    if (!doc_string(score, "name") || !doc_string(score, "unit") || !doc_length(values))
        return;
    g_autofree char *key = g_strconcat(doc_string(score, "unit"), "\n", doc_string(score, "name"), NULL);
    struct score_total *total = g_hash_table_lookup(totals, key);
    if (!total) {
        total = g_new0(struct score_total, 1);
        total->row = doc_append_map(list);
        DOC_SHARE(total->row, score, "name", "unit", "better");
        g_hash_table_insert(totals, g_steal_pointer(&key), total);
    }
    for (size_t i = 0; i < doc_length(values); i++)
        total->sum += json_object_get_double(doc_at(values, i));
    total->count += (double)doc_length(values);
    doc_set_double(total->row, "value", total->sum / total->count);
}

void run_scores_describe(json_object *iterations, json_object *list) {
    g_autoptr(GHashTable) totals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (size_t i = 0; i < doc_length(iterations); i++) {
        json_object *iteration = doc_at(iterations, i), *scores = doc_get(iteration, "scores");
        if (doc_int(iteration, "exit_code") || run_has_stale_results(iteration))
            continue;
        for (size_t j = 0; j < doc_length(scores); j++)
            add_score(doc_at(scores, j), totals, list);
    }
}
