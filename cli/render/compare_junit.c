#include "cli/render/compare_junit.h"

#include "base/clock.h"
#include "base/text.h"
#include "cli/render/compare_report.h"

G_GNUC_PRINTF(1, 2) static char *xml_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *printable = text_printable_vformat(format, arguments);
    va_end(arguments);
    return g_markup_escape_text(printable, -1);
}

char *compare_junit(const struct answer *answer, const char *name) {
    json_object *metrics = doc_get(answer->doc, "metrics"), *notes = doc_get(answer->quality, "notes");
    g_autofree char *suite = xml_text("%s", name), *largest_rise = compare_report_largest_rise(answer),
                    *details = xml_text("%s", largest_rise ?: "");
    g_autoptr(GString) body = g_string_new(NULL);
    unsigned tests = 0, failures = 0, skips = 0;
    for (size_t i = 0; i < doc_length(metrics); i++) {
        json_object *metric = doc_at(metrics, i);
        if (!doc_bool(metric, "gated"))
            continue;
        bool is_time = doc_is(metric, "unit", "ns"),
             is_inconclusive = doc_is(metric, doc_get(metric, "gate") ? "gate" : "verdict", "inconclusive");
        bool fails = doc_get(answer->doc, "gate_failed") ? doc_bool(metric, "gate_failed")
                                                         : doc_is(metric, "verdict", "regression");
        g_autofree char *finding = compare_report_finding(answer, metric), *message = xml_text("%s", finding);
        g_autofree char *test = xml_text("%s%s%s", doc_string(metric, "name"), is_time ? "" : " in ",
                                         is_time ? "" : doc_string(metric, "unit"));
        g_string_append_printf(body, "    <testcase classname=\"%s\" name=\"%s\" time=\"%.9f\">\n", suite, test,
                               is_time ? doc_double(metric, "candidate") / NS_PER_S : 0);
        if (fails)
            g_string_append_printf(body, "      <failure type=\"regression\" message=\"%s\">%s\n%s</failure>\n",
                                   message, message, details);
        else if (is_inconclusive)
            g_string_append_printf(body, "      <skipped message=\"%s\"/>\n", message);
        g_string_append_printf(body, "      <system-out>%s</system-out>\n    </testcase>\n", message);
        tests++;
        failures += fails;
        skips += is_inconclusive;
    }
    bool has_error = doc_get(answer->doc, "error");
    g_autofree char *problem = xml_text("%s", doc_string(answer->doc, has_error ? "error" : "incomplete") ?: "");
    if (has_error || *problem) {
        g_string_append_printf(
            body, "    <testcase classname=\"%s\" name=\"measured\">\n      <%s message=\"%s\"/>\n    </testcase>\n",
            suite, has_error ? "error" : "skipped", problem);
        tests++;
        skips += !has_error;
    }
    g_string_append(body, "    <system-err>");
    for (size_t i = 0; i < doc_length(notes); i++) {
        g_autofree char *note = xml_text("%s", json_object_get_string(doc_at(notes, i)));
        g_string_append_printf(body, "%s\n", note);
    }
    return g_strdup_printf(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"%s\" tests=\"%u\" "
        "failures=\"%u\" errors=\"%u\" skipped=\"%u\">\n%s</system-err>\n  </testsuite>\n</testsuites>\n",
        suite, tests, failures, (unsigned)has_error, skips, body->str);
}
