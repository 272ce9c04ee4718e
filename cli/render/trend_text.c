#include "cli/render/trend_text.h"

#include "cli/render/sparkline.h"
#include "cli/render/text_layout.h"
#include "cli/render/text_output.h"
#include "cli/render/trend_chart.h"
#include "cli/render/trend_phrases.h"

enum {
    SPARKLINE_WIDTH = 50,
    STEADY_METRICS_SHOWN = 10,
    STEADY_FUNCTIONS_SHOWN = 3
};

/* With `has_heading`, the lines after the first are indented. */
static void print_paragraph(GPtrArray *lines, bool has_heading) {
    if (lines->len)
        putchar('\n');
    for (unsigned i = 0; i < lines->len; i++)
        text_print_line(has_heading && i == 0, "%s%s", has_heading && i ? "  " : "", (const char *)lines->pdata[i]);
    g_ptr_array_unref(lines);
}

static void describe_series(json_object *series, json_object *runs, json_object *row) {
    g_autoptr(chart_points) points = chart_points_new(series, runs);
    json_object *levels = doc_get(series, "levels");
    g_autofree char *name = phrase_metric(series);
    g_autofree char *line = sparkline_draw(points->values, points->count, points->low, points->high,
                                           MIN(SPARKLINE_WIDTH, (unsigned)text_layout_of(stdout).width * 5 / 12));
    g_autofree char *level =
        phrase_amount(doc_double(doc_at(levels, doc_length(levels) - 1), "last"), doc_string(series, "unit"));
    doc_set_string(row, "metric", name);
    doc_set_string(row, "sparkline", line);
    doc_set_string(row, "level", level);
    DOC_SHARE(row, series, "spread");
}

static void print_series(const struct answer *answer) {
    json_object *all = doc_get(answer->doc, "series");
    g_autoptr(json_object) rows = json_object_new_array();
    unsigned steady_metrics = 0, steady_functions = 0;
    for (size_t i = 0; i < doc_length(all); i++) {
        json_object *series = doc_at(all, i);
        bool has_changed = doc_length(doc_get(series, "levels")) > 1 || doc_get(series, "drift");
        if (has_changed || (doc_is(series, "kind", "function") ? ++steady_functions <= STEADY_FUNCTIONS_SHOWN
                                                               : ++steady_metrics <= STEADY_METRICS_SHOWN))
            describe_series(series, doc_get(answer->doc, "runs"), doc_append_map(rows));
    }
    if (doc_length(rows))
        putchar('\n');
    text_print_table((const struct column[]){{"metric", "METRIC", COLUMN_FUNCTION},
                                             {"level", "LEVEL", COLUMN_FIGURE},
                                             {"spread", "NOISE", COLUMN_SHARE},
                                             {"sparkline", "RUNS"},
                                             {0}},
                     rows, 0);
    if (steady_metrics > STEADY_METRICS_SHOWN)
        text_print_line(false, "%u more scores have no step; --json and --html have them.",
                        steady_metrics - STEADY_METRICS_SHOWN);
}

void trend_print(const struct answer *answer, json_object *rows) {
    g_autofree char *headline = phrase_headline(answer);
    text_print_line(true, "%s", headline);
    print_paragraph(phrase_gate(answer), true);
    for (size_t i = 0; i < doc_length(rows); i++)
        print_paragraph(phrase_step(doc_at(rows, i)), true);
    print_paragraph(phrase_other_changes(answer), false);
    print_series(answer);
}
