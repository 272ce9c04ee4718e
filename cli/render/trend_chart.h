/* A series of `trend` as points, and as an SVG chart. */
#pragma once

#include "base/autoptr.h"
#include "base/doc.h"

struct chart_points {
    size_t count;   /* of runs */
    double *values; /* NaN for a run without one */
    bool *is_spike;
    double low, high; /* the range of the values that are not spikes */
};

/* Takes an entry of an answer's `series`, and its `runs`. */
struct chart_points *chart_points_new(json_object *series, json_object *runs);
void chart_points_free(struct chart_points *points);
DEFINE_AUTOPTR(chart_points, chart_points_free);

/* Appends an <svg> element. */
void trend_chart_append(GString *html, json_object *series, json_object *runs);

/* Appends untrusted text, so that it cannot become markup. */
void html_append_text(GString *html, const char *text);
