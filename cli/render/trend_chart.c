#include "cli/render/trend_chart.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "cli/render/text_output.h"
#include "cli/render/trend_phrases.h"

/* The margin above and below the values, as a share of their range. */
#define RANGE_MARGIN 0.15

enum {
    WIDTH = 960,
    HEIGHT = 200,
    LEFT = 120,
    RIGHT = WIDTH - 40,
    TOP = 20,
    BOTTOM = HEIGHT - 30,
    GRID_LINES = 3,
    RUN_LABELS = 6
};

void html_append_text(GString *html, const char *text) {
    g_autofree char *printable = text_printable(text ?: ""), *escaped = g_markup_escape_text(printable, -1);
    g_string_append(html, escaped);
}

struct chart_points *chart_points_new(json_object *series, json_object *runs) {
    json_object *values = doc_get(series, "values"), *spikes = doc_get(series, "spikes");
    size_t count = doc_length(runs), next_spike = 0;
    struct chart_points points = {count, g_new(double, count + 1), g_new0(bool, count + 1), NAN, NAN};
    for (size_t i = 0; i < count; i++) {
        points.values[i] = doc_at(values, i) ? json_object_get_double(doc_at(values, i)) : (double)NAN;
        points.is_spike[i] = json_object_get_int64(doc_at(spikes, next_spike)) == doc_int(doc_at(runs, i), "id");
        if (points.is_spike[i]) {
            next_spike++;
            continue;
        }
        points.low = fmin(points.low, points.values[i]);
        points.high = fmax(points.high, points.values[i]);
    }
    /* A constant series gets a range too, so that its spikes stand out. */
    double padding = points.high > points.low ? 0 : fmax(fabs(points.high) / 100, 1e-9);
    points.low -= points.low == 0 ? 0 : padding;
    points.high += padding;
    return g_memdup2(&points, sizeof points);
}

void chart_points_free(struct chart_points *points) {
    if (!points)
        return;
    g_free(points->values);
    g_free(points->is_spike);
    g_free(points);
}

static double x_of(const struct chart_points *points, double index) {
    return LEFT + (RIGHT - LEFT) * (index + 0.5) / (double)MAX(points->count, 1);
}

/* A spike beyond the range is drawn at the edge. */
static double y_of(const struct chart_points *points, double value) {
    double share = ((value - points->low) / (points->high - points->low) + RANGE_MARGIN) / (1 + 2 * RANGE_MARGIN);
    return BOTTOM - (BOTTOM - TOP) * fmin(fmax(share, 0), 1);
}

static double index_of(json_object *runs, int64_t id) {
    size_t index = 0;
    while (index + 1 < doc_length(runs) && doc_int(doc_at(runs, index), "id") != id)
        index++;
    return (double)index;
}

static void append_line(GString *html, const char *class, double x1, double y1, double x2, double y2) {
    g_string_append_printf(html, "<line class='%s' x1='%.1f' y1='%.1f' x2='%.1f' y2='%.1f'/>\n", class, x1, y1, x2, y2);
}

static void append_label(GString *html, const char *anchor, double x, double y, const char *text) {
    g_string_append_printf(html, "<text text-anchor='%s' x='%.1f' y='%.1f'>", anchor, x, y);
    html_append_text(html, text);
    g_string_append(html, "</text>\n");
}

static void append_axes(GString *html, const struct chart_points *points, const char *unit, json_object *runs) {
    for (int i = 0; i < GRID_LINES; i++) {
        double value = points->low + (points->high - points->low) * i / (GRID_LINES - 1), y = y_of(points, value);
        g_autofree char *label = phrase_amount(value, unit);
        append_line(html, "grid", LEFT, y, RIGHT, y);
        append_label(html, "end", LEFT - 8, y + 4, label);
    }
    size_t labels = MIN(points->count, RUN_LABELS);
    for (size_t i = 0; i < labels; i++) {
        size_t index = i * (points->count - 1) / MAX(labels - 1, 1);
        g_autofree char *label = g_strdup_printf("run %" PRId64, doc_int(doc_at(runs, index), "id"));
        append_label(html, "middle", x_of(points, (double)index), HEIGHT - 8, label);
    }
}

static void append_levels(GString *html, const struct chart_points *points, json_object *levels, json_object *runs) {
    for (size_t i = 0; i < doc_length(levels); i++) {
        json_object *level = doc_at(levels, i);
        double from = x_of(points, index_of(runs, doc_int(level, "first_run")) - 0.5);
        double to = x_of(points, index_of(runs, doc_int(level, "last_run")) + 0.5);
        append_line(html, "level", from, y_of(points, doc_double(level, "first")), to,
                    y_of(points, doc_double(level, "last")));
        if (i == 0)
            continue;
        g_autofree char *label = g_strdup_printf("run %" PRId64, doc_int(level, "first_run"));
        append_line(html, "step", from, TOP, from, BOTTOM);
        append_label(html, "middle", from, TOP - 8, label);
    }
}

/* NULL for a run that has no point. */
static char *describe_point(const struct chart_points *points, size_t index, const char *unit, json_object *run) {
    bool is_known = !isnan(points->values[index]);
    const char *left_out = doc_string(run, "left_out");
    if (!is_known && !left_out)
        return NULL;
    g_autofree char *value = is_known ? phrase_amount(points->values[index], unit) : g_strdup(left_out);
    g_autofree char *start = text_value(doc_get(run, "start"), COLUMN_TIME);
    g_autofree char *tags = text_value(doc_get(run, "tags"), COLUMN_TEXT);
    return g_strdup_printf("run %" PRId64 ", %s: %s %s", doc_int(run, "id"), start, value, tags);
}

static void append_point(GString *html, const struct chart_points *points, size_t index, const char *unit,
                         json_object *run) {
    bool is_known = !isnan(points->values[index]);
    g_autofree char *title = describe_point(points, index, unit, run);
    if (!title)
        return;
    g_string_append_printf(html, "<circle class='%s' cx='%.1f' cy='%.1f' r='3'><title>",
                           !is_known                 ? "left-out"
                           : points->is_spike[index] ? "spike"
                                                     : "run",
                           x_of(points, (double)index), is_known ? y_of(points, points->values[index]) : BOTTOM + 5);
    html_append_text(html, title);
    g_string_append(html, "</title></circle>\n");
}

void trend_chart_append(GString *html, json_object *series, json_object *runs) {
    g_autoptr(chart_points) points = chart_points_new(series, runs);
    g_autofree char *metric = phrase_metric(series);
    g_string_append_printf(html, "<svg viewBox='0 0 %d %d' role='img' aria-label='", WIDTH, HEIGHT);
    html_append_text(html, metric);
    g_string_append(html, " in each run'>\n");
    append_axes(html, points, doc_string(series, "unit"), runs);
    append_levels(html, points, doc_get(series, "levels"), runs);
    for (size_t i = 0; i < points->count; i++)
        append_point(html, points, i, doc_string(series, "unit"), doc_at(runs, i));
    g_string_append(html, "</svg>\n<details><summary>Each run in words</summary><ul>\n");
    for (size_t i = 0; i < points->count; i++) {
        g_autofree char *text = describe_point(points, i, doc_string(series, "unit"), doc_at(runs, i));
        if (!text)
            continue;
        g_string_append(html, "<li>");
        html_append_text(html, text);
    }
    g_string_append(html, "</ul></details>\n");
}
