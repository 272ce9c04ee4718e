#include "cli/render/explain_text.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/common/log.h"
#include "cli/render/text_layout.h"
#include "cli/render/text_output.h"
#include "query/answer/cause_text.h"

/* Causes under this share of the wall time are not worth a line. */
#define SHOWN_SHARE_MIN 0.002
enum {
    CAUSES_SHOWN = 6,
    THREADS_SHOWN = 8,
    BRIEF_ITERATIONS = 3
};

static char *duration_in(json_object *row, const char *key) {
    return text_value(doc_get(row, key), COLUMN_DURATION);
}

static char *headline_of(json_object *row) {
    g_autofree char *wall = duration_in(row, "wall_ns"), *median = duration_in(row, "median_ns");
    GString *line = g_string_new("the window");
    if (doc_get(row, "iteration"))
        g_string_printf(line, "iteration %" PRId64, doc_int(row, "iteration"));
    g_string_append_printf(line, ": %s", wall);
    if (doc_int(row, "median_ns"))
        g_string_append_printf(line, ", median %s (%+.1f%%)", median,
                               100.0 * (double)doc_int(row, "wall_ns") / (double)doc_int(row, "median_ns") - 100);
    g_string_append_printf(line, ": %s", doc_string(row, "verdict"));
    if (doc_string(row, "reason"))
        g_string_append_printf(line, ", since %s", doc_string(row, "reason"));
    return g_string_free(line, FALSE);
}

static void print_duration(json_object *row, const char *key, const char *text) {
    g_autofree char *time = duration_in(row, key);
    text_print_line(false, "  %9s  %s", time, text);
}

static void print_other_causes(json_object *row) {
    g_autofree char *grown = duration_in(row, "grown_ns");
    g_autofree char *text =
        doc_string(row, "grown_function")
            ? g_strdup_printf("not from outside; %s took %s longer", doc_string(row, "grown_function"), grown)
            : g_strdup(doc_bool(row, "profile_changed")  ? "on the CPU, with no function that stands out"
                       : doc_get(row, "profile_changed") ? "unexplained; its own profile is unchanged"
                                                         : "unexplained");
    if ((double)doc_int(row, "extra_blocked_ns") > SHOWN_SHARE_MIN * (double)doc_int(row, "wall_ns"))
        print_duration(row, "extra_blocked_ns", "blocked for longer than usual; 'ringside waits' says on what");
    if (doc_int(row, "unexplained_ns"))
        print_duration(row, "unexplained_ns", text);
    if ((double)doc_int(row, "sibling_busy_ns") > SHOWN_SHARE_MIN * (double)doc_int(row, "wall_ns"))
        print_duration(row, "sibling_busy_ns", "ran while an outside task used the SMT sibling, which slows it");
    if (doc_int(row, "major_faults"))
        text_print_line(false, "  %9" PRId64 "  major faults, which wait for the disk", doc_int(row, "major_faults"));
}

static void print_details(json_object *row, bool with_threads) {
    json_object *causes = doc_get(row, "causes"), *pauses = doc_get(row, "pauses"), *threads = doc_get(row, "threads");
    double least_ns = SHOWN_SHARE_MIN * (double)doc_int(row, "wall_ns");
    g_autofree char *headline = headline_of(row);
    putchar('\n');
    text_print_line(true, "%s", headline);
    for (size_t i = 0;
         i < MIN(doc_length(causes), CAUSES_SHOWN) && (double)doc_int(doc_at(causes, i), "lost_ns") >= least_ns; i++) {
        g_autofree char *text = cause_text(doc_at(causes, i));
        print_duration(doc_at(causes, i), "lost_ns", text);
    }
    print_other_causes(row);
    for (size_t i = 0; i < doc_length(pauses) && (double)doc_int(doc_at(pauses, i), "duration_ns") >= least_ns; i++) {
        json_object *pause = doc_at(pauses, i);
        g_autofree char *cause = cause_text(doc_get(pause, "cause")), *length = duration_in(pause, "duration_ns"),
                        *start = duration_in(pause, "time_ns");
        text_print_line(false, "%s    %s at +%s, of %s[%" PRId64 "]: %s", i ? "         " : "  pauses:", length, start,
                        doc_string(pause, "comm") ?: "", doc_int(pause, "tid"), cause);
    }
    if (!with_threads || !doc_length(threads))
        return;
    size_t left_out = doc_length(threads) - MIN(doc_length(threads), THREADS_SHOWN);
    json_object_array_del_idx(threads, THREADS_SHOWN, left_out);
    left_out += (size_t)doc_int(row, "more_threads");
    text_print_table((const struct column[]){{"tid", "TID", COLUMN_ID},
                                             {"comm", "COMM"},
                                             {"running_ns", "RUNNING", COLUMN_DURATION},
                                             {"waiting_ns", "WAITING", COLUMN_DURATION},
                                             {"blocked_ns", "BLOCKED", COLUMN_DURATION},
                                             {"interrupted_ns", "INTERRUPTED", COLUMN_DURATION},
                                             {"stolen_ns", "STOLEN", COLUMN_DURATION},
                                             {0}},
                     threads, 2);
    if (left_out)
        printf("  and %zu more threads; --json lists them\n", left_out);
}

static bool is_notable(json_object *row) {
    return doc_bool(row, "outlier") || doc_length(doc_get(row, "findings")) || !doc_is(row, "verdict", "quiet");
}

static void print_findings(json_object *doc) {
    json_object *findings = doc_get(doc, "findings"), *breakdown = doc_get(doc, "breakdown");
    for (size_t i = 0; i < doc_length(findings); i++) {
        text_print_line(true, "%zu. %s", i + 1, doc_string(doc_at(findings, i), "text"));
        text_print_command(3, doc_string(doc_at(findings, i), "command"));
    }
    if (findings && !doc_length(findings) && doc_string(doc, "baseline"))
        text_print_line(true, "No findings, against %s%s.", doc_is(doc, "baseline", "iterations") ? "the other " : "",
                        doc_string(doc, "baseline"));
    if (doc_length(breakdown))
        text_print_line(true,
                        "Where the time went%s:", doc_length(doc_get(doc, "rows")) > 1 ? ", in a mean iteration" : "");
    for (size_t i = 0; i < doc_length(breakdown); i++)
        print_duration(doc_at(breakdown, i), "lost_ns", doc_string(doc_at(breakdown, i), "text"));
    if (doc_length(findings) || doc_length(breakdown) || doc_string(doc, "baseline"))
        putchar('\n');
}

/* The server of a client that was run. */
static void log_partner(json_object *doc) {
    if (doc_string(doc, "partner"))
        log_message("it takes turns with %s, which is no part of the run; 'run' adds a server with --also-comm %s, "
                    "--also-pid or --also-cgroup",
                    doc_string(doc, "partner"), doc_string(doc, "partner"));
}

void explain_print(const struct answer *answer, json_object *rows) {
    json_object *subject = doc_get(answer->doc, "subject");
    if (subject)
        text_print_line(true, "About %s[%" PRId64 "], the busiest process:", doc_string(subject, "comm") ?: "",
                        doc_int(subject, "pid"));
    print_findings(answer->doc);
    text_print_rows(answer, rows);
    for (size_t i = 0; i < doc_length(rows); i++)
        if (doc_length(rows) == 1 || is_notable(doc_at(rows, i)))
            print_details(doc_at(rows, i), doc_length(rows) == 1);
}

/* How much outside causes took, and which took most. */
static char *format_noise(json_object *row) {
    json_object *causes = doc_get(row, "causes"), *main = NULL;
    for (size_t i = doc_length(causes); i-- > 0;)
        main = doc_bool(doc_at(causes, i), "outside") ? doc_at(causes, i) : main;
    if (!main || !doc_is(row, "verdict", "disturbed"))
        return g_strdup("");
    g_autofree char *noise = duration_in(row, "noise_ns"), *time = duration_in(main, "lost_ns"),
                    *text = cause_text(main);
    return g_strdup_printf(" by %s of noise (%.1f%%); the largest cause: %s %s", noise,
                           100 * doc_double(row, "noise_share"), time, text);
}

static void log_finding(json_object *finding) {
    text_layout_learn_names(finding);
    g_autofree char *printable = text_printable(doc_string(finding, "text") ?: "");
    g_autofree char *text = text_layout_shorten(text_layout_of(stderr), printable);
    log_message("%s", text);
}

/* Logs the slowest notable iterations, in iteration order. */
static void log_iterations(json_object *rows) {
    g_autoptr(json_object) chosen = json_object_new_array();
    for (size_t i = 0; i < doc_length(rows); i++)
        if (is_notable(doc_at(rows, i)))
            json_object_array_add(chosen, json_object_get(doc_at(rows, i)));
    ROWS_SORT(chosen, "-wall_ns", "iteration");
    if (doc_length(chosen) > BRIEF_ITERATIONS)
        json_object_array_del_idx(chosen, BRIEF_ITERATIONS, doc_length(chosen) - BRIEF_ITERATIONS);
    ROWS_SORT(chosen, "iteration");
    for (size_t i = 0; i < doc_length(chosen); i++) {
        json_object *row = doc_at(chosen, i);
        g_autofree char *headline = headline_of(row), *noise = format_noise(row);
        json_object *finding = doc_at(doc_get(row, "findings"), 0);
        log_message("%s%s%s", headline, noise, doc_bool(row, "outlier") && !*noise ? ", but an outlier" : "");
        if (finding && (doc_bool(row, "outlier") || !*noise))
            log_finding(finding);
    }
}

void explain_log_summary(const struct answer *answer) {
    json_object *subject = doc_get(answer->doc, "subject"), *shared = doc_get(answer->doc, "shared_cause");
    if (subject)
        log_message("its busiest process was %s[%" PRId64 "]", doc_string(subject, "comm") ?: "",
                    doc_int(subject, "pid"));
    log_iterations(answer->rows);
    json_object *notes = doc_get(answer->quality, "notes");
    for (size_t i = 0; i < doc_length(notes); i++)
        if (g_strcmp0(json_object_get_string(doc_at(notes, i)), NO_SERVER_NOTE) == 0)
            log_message(NO_SERVER_NOTE);
    log_partner(answer->doc);
    size_t not_quiet = 0, outliers = 0, count = doc_length(answer->rows);
    bool has_leftovers = false;
    for (size_t i = 0; i < count; i++) {
        not_quiet += !doc_is(doc_at(answer->rows, i), "verdict", "quiet");
        outliers += doc_bool(doc_at(answer->rows, i), "outlier");
        has_leftovers |= doc_bool(doc_at(answer->rows, i), "has_leftovers");
    }
    if (has_leftovers)
        log_message("processes of one iteration went on running in a later one");
    g_autofree char *shared_text = shared ? cause_text(shared) : NULL;
    if (shared)
        log_message("every iteration lost about %.1f%% or more to outside causes, mostly %s",
                    100 * doc_double(answer->doc, "shared_noise_share"), shared_text);
    g_autoptr(GString) line = g_string_new(NULL);
    if (not_quiet)
        g_string_printf(line, "%zu of %zu iterations were disturbed or could not be judged", not_quiet, count);
    else
        g_string_printf(line, "the run was %s", doc_string(answer->doc, "verdict"));
    if (outliers)
        g_string_append_printf(line, ", %s %zu %s", not_quiet ? "and it has" : "but has", outliers,
                               outliers == 1 ? "outlier" : "outliers");
    if (not_quiet || outliers)
        g_string_append_printf(line, "; see 'ringside explain --run %" PRId64 "'", doc_int(answer->window, "run"));
    log_message("%s", line->str);
}
