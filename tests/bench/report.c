#include "report.h"

#include <math.h>
#include <stdio.h>

struct report *report_new(void) {
    struct report *report = g_new(struct report, 1);
    *report = (struct report){.rows = g_string_new(""), .notes = g_string_new(""), .appendix = g_string_new("")};
    return report;
}

void report_free(struct report *report) {
    if (!report)
        return;
    g_string_free(report->rows, TRUE);
    g_string_free(report->notes, TRUE);
    g_string_free(report->appendix, TRUE);
    g_free(report);
}

void report_add(struct report *report, struct row row) {
    static const char *const verdicts[] = {[VERDICT_NONE] = "",
                                           [VERDICT_MET] = "met",
                                           [VERDICT_MISSED] = "**missed**",
                                           [VERDICT_CANNOT_TELL] = "cannot tell"};
    char *cells[] = {row.ours, row.peer, row.ratio, row.target};
    g_string_append_printf(report->rows, "| `%s` | %s |", report->benchmark, row.work);
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++) {
        g_string_append_printf(report->rows, " %s |", cells[i] ? cells[i] : "");
        g_free(cells[i]);
    }
    g_string_append_printf(report->rows, " %s |\n", verdicts[row.verdict]);
    report->has_miss |= row.verdict == VERDICT_MISSED;
}

void report_absence(struct report *report, const char *outcome, const char *reason) {
    g_autofree char *cell = g_strstrip(g_strdelimit(g_strdup(reason), "|\n", ' '));
    g_string_append_printf(report->rows, "| `%s` | %s | | | | | **%s** |\n", report->benchmark, cell, outcome);
}

void report_note(struct report *report, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_string_append_printf(report->notes, "- `%s`: %s\n", report->benchmark, text);
}

void report_print(const struct report *report) {
    printf("| Benchmark | Work | ringside | perf | Ratio | Target | Result |\n|---|---|---|---|---|---|---|\n%s\n"
           "Figures are means, with 95%% bootstrap intervals over the rounds in brackets. A target is met or missed\n"
           "only if the whole interval is on one side of it.\n\n%s%s",
           report->rows->str, report->notes->str, report->appendix->str);
}

enum verdict verdict_at_most(struct estimate estimate, double limit) {
    if (estimate.high <= limit)
        return VERDICT_MET;
    return estimate.low > limit && isfinite(estimate.low) ? VERDICT_MISSED : VERDICT_CANNOT_TELL;
}

enum verdict verdict_at_least(struct estimate estimate, double limit) {
    return verdict_at_most((struct estimate){-estimate.value, -estimate.high, -estimate.low}, -limit);
}

/* Enough for three significant digits, within reason. */
static int decimals_for(double value) {
    double size = fabs(value);
    if (size >= 100 || size == 0)
        return 0;
    if (size >= 10)
        return 1;
    return size >= 1 ? 2 : 3;
}

char *estimate_format(struct estimate estimate, const char *unit) {
    int decimals = decimals_for(estimate.value);
    if (estimate.low == estimate.high)
        return g_strdup_printf("%.*f%s", decimals, estimate.value, unit);
    return g_strdup_printf("%.*f%s (%.*f to %.*f)", decimals, estimate.value, unit, decimals, estimate.low, decimals,
                           estimate.high);
}
