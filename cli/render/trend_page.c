#include "cli/render/trend_page.h"

#include "cli/render/trend_chart.h"
#include "cli/render/trend_phrases.h"
#include "query/answer/quality_text.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang='en'>\n<meta charset='utf-8'>\n"
    "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name='viewport' content='width=device-width'>\n"
    "<style>\n"
    ":root { color-scheme: light dark }\n"
    "body { font: 15px/1.45 system-ui, sans-serif; max-width: 960px; margin: 2em auto; padding: 0 1em;\n"
    "       overflow-wrap: anywhere }\n"
    "h1 { font-size: 1.5em } h2 { font-size: 1.1em; margin: 1.5em 0 0 } h3 { font-size: 1em; margin: 1em 0 0 }\n"
    "ul { margin: .2em 0 }\n"
    "text { font-size: 12px; fill: currentColor }\n"
    ".grid { stroke: #8884 } .level { stroke: currentColor; stroke-width: 1.5 }\n"
    ".step { stroke: #d55e00; stroke-dasharray: 4 3 }\n"
    ".run { fill: #2b83c6 } .spike { fill: transparent; stroke: #d55e00 } .left-out { fill: #888 }\n"
    "</style>\n";

static const char legend[] = "<p>Blue dots are runs, and solid lines their levels. Rings are spikes, drawn at the edge "
                             "if they are beyond it. Grey dots are runs that were left out. Point at a dot for its "
                             "value and tags.</p>\n";

static void append_element(GString *html, const char *tag, const char *text) {
    g_string_append_printf(html, "<%s>", tag);
    html_append_text(html, text);
    g_string_append_printf(html, "</%s>\n", tag);
}

/* Frees the lines. */
static void append_list(GString *html, GPtrArray *lines, bool has_heading) {
    if (has_heading && lines->len)
        append_element(html, "h3", lines->pdata[0]);
    if (lines->len > has_heading) {
        g_string_append(html, "<ul>\n");
        for (unsigned i = has_heading; i < lines->len; i++)
            append_element(html, "li", lines->pdata[i]);
        g_string_append(html, "</ul>\n");
    }
    g_ptr_array_unref(lines);
}

char *trend_page(const struct answer *answer) {
    GString *html = g_string_new(head);
    g_autofree char *headline = phrase_headline(answer);
    append_element(html, "title", headline);
    append_element(html, "h1", headline);
    append_list(html, phrase_gate(answer), true);
    for (size_t i = 0; i < doc_length(answer->rows); i++)
        append_list(html, phrase_step(doc_at(answer->rows, i)), true);
    GPtrArray *notes = phrase_other_changes(answer);
    g_ptr_array_extend_and_steal(notes, quality_text_lines(answer->quality));
    if (notes->len)
        append_element(html, "h3", "Notes");
    append_list(html, notes, false);
    g_string_append(html, legend);
    json_object *all = doc_get(answer->doc, "series");
    for (size_t i = 0; i < doc_length(all); i++) {
        g_autofree char *metric = phrase_metric(doc_at(all, i));
        append_element(html, "h2", metric);
        trend_chart_append(html, doc_at(all, i), doc_get(answer->doc, "runs"));
    }
    g_string_append(html, "</html>\n");
    return g_string_free(html, FALSE);
}
