#include "cli/render/runs_text.h"

#include "base/short_name.h"
#include "cli/render/text_output.h"
#include "cli/render/trend_phrases.h"

enum {
    SCORES_SHOWN = 3,
    NAME_WIDTH = 40
};

static void print_scores(json_object *row) {
    json_object *scores = doc_get(row, "scores");
    g_autoptr(GString) line = g_string_new(NULL);
    const char *names[SCORES_SHOWN + 1] = {0};
    for (size_t i = 0; i < MIN(doc_length(scores), SCORES_SHOWN); i++)
        names[i] = doc_string(doc_at(scores, i), "name") ?: "";
    g_auto(GStrv) shown = short_names(names, NAME_PLAIN, NAME_WIDTH);
    for (size_t i = 0; names[i]; i++) {
        json_object *score = doc_at(scores, i);
        g_autofree char *value = phrase_amount(doc_double(score, "value"), doc_string(score, "unit"));
        g_string_append_printf(line, "%s%s %s", i ? ", " : "", shown[i], value);
    }
    if (doc_length(scores) > SCORES_SHOWN)
        g_string_append_printf(line, " and %zu more", doc_length(scores) - SCORES_SHOWN);
    if (line->len)
        text_print_line(false, "    scores: %s", line->str);
}

/* Scores would make the table too wide, so they get a line under their run. */
void runs_print(const struct answer *answer, json_object *rows) {
    if (!doc_length(rows)) {
        text_print_rows(answer, rows);
        return;
    }
    for (size_t i = 0; i < doc_length(rows); i++) {
        json_object *row = doc_at(rows, i);
        g_autofree char *state =
            g_strconcat(doc_string(row, "state") ?: "", doc_is(row, "detail", "summary") ? ", summary" : "",
                        doc_bool(row, "kept") ? ", kept" : "", NULL);
        doc_set_string(row, "state", state);
    }
    text_print_rows_with(answer, rows, print_scores);
}
