/* ringside compare. */
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/commands/commands.h"
#include "cli/common/gate.h"
#include "cli/common/output_file.h"
#include "cli/common/progress_line.h"
#include "cli/record/ci_files.h"
#include "cli/record/compare_rounds.h"
#include "cli/record/run_session.h"
#include "cli/record/summary.h"
#include "cli/render/compare_junit.h"
#include "cli/render/compare_report.h"
#include "cli/render/render.h"
#include "compare/comparison.h"
#include "compare/run_pair.h"
#include "harness/result_file.h"
#include "query/plan/plan_run.h"
#include "report/report.h"
#include "store/store.h"

#define SEPARATOR ":::"
enum {
    MARKDOWN_ROWS = 25
};

/* Splits the operands at the separator. Returns how many there are of that. */
static unsigned split_commands(json_object *operands, json_object *const *commands) {
    unsigned separators = 0;
    for (size_t i = 0; i < doc_length(operands); i++) {
        if (g_str_equal(json_object_get_string(doc_at(operands, i)), SEPARATOR))
            separators++;
        else
            json_object_array_add(commands[separators > 0], json_object_get(doc_at(operands, i)));
    }
    return separators;
}

/* A saved file, even a damaged one, has zero bytes near its start. So has UTF-16, which has a byte order mark too. */
static bool may_be_results(const char *path) {
    g_autoptr(store) store = NULL;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return g_file_test(path, G_FILE_TEST_EXISTS) && store_open(path, &store, NULL) != 0;
    auto_fd int fd = open_regular_file(path);
    unsigned char start[256];
    ssize_t size = pread(fd, start, sizeof start, 0);
    return size > 0 && (!memchr(start, 0, (size_t)size) || start[0] >= 0xfe);
}

/* A run is named after its program unless told otherwise, so a file of that name need not be a saved one. */
static json_object *query_for(json_object *request, const char *operand) {
    json_object *query = json_object_new_object();
    g_autoptr(store) store = NULL;
    g_autoptr(run) run = NULL;
    bool is_saved = g_file_test(operand, G_FILE_TEST_IS_REGULAR) && store_open(operand, &store, NULL) == 0;
    bool is_run = !is_saved && store_open(doc_string(request, "store"), &store, NULL) == 0 &&
                  run_find(store, operand, NULL, &run, NULL) == 0;
    bool is_path = !is_run && (strchr(operand, '/') || g_file_test(operand, G_FILE_TEST_EXISTS) ||
                               (!store && strchr(operand, '.')));
    if (is_path && !is_saved && may_be_results(operand))
        doc_set_string(query, "results", operand);
    doc_set_string(query, "store", is_path ? operand : doc_string(request, "store"));
    if (!is_path)
        doc_set_string(query, "run", operand);
    return query;
}

/* Returns an exit status if a signal stopped the commands. */
static int find_runs(json_object *request, struct comparison_rules rules, json_object **ret_queries,
                     bool *ret_bad_results, GError **error) {
    json_object *operands = doc_get(request, "operands");
    g_autoptr(json_object) base = json_object_new_array(), candidate = json_object_new_array();
    unsigned separators = split_commands(operands, (json_object *const[]){base, candidate});
    if (separators == 1 && doc_length(base) && doc_length(candidate))
        return compare_rounds_record(request, rules, (json_object *const[]){base, candidate}, ret_queries,
                                     ret_bad_results, error);
    if (separators || doc_length(operands) != SIDE_COUNT)
        return error_set(error, ERROR_USAGE,
                         "name two runs, saved files or result files, as in 'ringside compare before after', or two "
                         "commands, as in 'ringside compare -- ./old " SEPARATOR " ./new'");
    const char *misplaced = doc_get(request, "max-repeat") ? "max-repeat" : NULL;
    for (const struct flag *flag = recording_flags; flag->name; flag++)
        misplaced = doc_get(request, flag->name) ? flag->name : misplaced;
    if (misplaced)
        return error_set(error, ERROR_USAGE,
                         "--%s is for comparing commands, as in 'ringside compare -- ./old " SEPARATOR " ./new'",
                         misplaced);
    for (unsigned side = 0; side < SIDE_COUNT; side++)
        ret_queries[side] = query_for(request, json_object_get_string(doc_at(operands, side)));
    return 0;
}

static int read_results(json_object *request, const char *path, struct measurements **ret_measurements,
                        GError **error) {
    if (doc_get(request, "phase") || doc_get(request, "html"))
        return error_set(error, ERROR_USAGE, "--%s takes recorded runs, and %s is a result file",
                         doc_get(request, "phase") ? "phase" : "html", path);
    g_autoptr(json_object) scores = NULL;
    g_autofree char *remark = NULL;
    int r = results_read(path, NULL, &scores, &remark, error);
    if (r == 0)
        *ret_measurements = measurements_of_file(path, scores, remark);
    return r == -ENOENT ? error_prefix(error, r, "%s is neither a run nor a store; ", path) : r;
}

static int measure(json_object *request, json_object *query, const char *doing, struct measurements **ret_measurements,
                   GError **error) {
    if (doc_string(query, "results"))
        return read_results(request, doc_string(query, "results"), ret_measurements, error);
    DOC_SHARE_PRESENT(query, request, "phase", "debug-dir", "no-source", "newer-source");
    progress_line_show(doing);
    return measurements_read(query, false, ret_measurements, error);
}

static int write_files(json_object *request, const struct answer *answer, const struct measurements *candidate,
                       GError **error) {
    g_autofree char *program =
        g_path_get_basename(json_object_get_string(doc_at(doc_get(candidate->run, "command"), 0)) ?: "benchmark");
    const char *name = doc_string(request, "name")
                           ?: candidate->pairing || candidate->is_file ? program
                                                                       : doc_string(candidate->run, "name");
    g_autofree char *junit = doc_string(request, "junit") ? compare_junit(answer, name ?: program) : NULL;
    int r = junit ? output_file_write(doc_string(request, "junit"), junit, error) : 0;
    return r ?: ci_files_write_dashboards(request, candidate, name, error);
}

static int write_report(json_object *request, json_object *const *queries, const struct answer *answer,
                        GError **error) {
    g_autoptr(json_object) recordings = json_object_new_array();
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        g_autoptr(answer) notes = answer_new();
        notes->progress = progress_line_show(side == BASE ? "reporting on the base" : "reporting on the candidate");
        json_object *recording = NULL;
        int r = report_gather(queries[side], notes, &recording, error);
        if (r != 0)
            return r;
        json_object_array_add(recordings, recording);
    }
    g_autofree char *page = report_page(recordings, answer->doc);
    progress_line_hide();
    return output_file_write(doc_string(request, "html"), page, error);
}

/* A candidate that crashed, or whose scores could not be read, is an error and not merely inconclusive. */
static int check_gate(const struct answer *answer, bool has_bad_results, GError **error) {
    fflush(stdout);
    bool is_failed = doc_bool(answer->doc, "gate_failed");
    if (!is_failed && has_bad_results)
        return error_set(error, EBADMSG, "the results of a command could not be used; the notes say why");
    if (!is_failed && doc_get(answer->doc, "gate") && doc_get(answer->doc, "error"))
        return error_set(error, ECHILD, "--fail-above cannot pass: %s", doc_string(answer->doc, "error"));
    return gate_exit_status(answer, "--fail-above", doc_string(answer->doc, "gate_reason"));
}

static int compare(json_object *request, GError **error) {
    struct output output = {0};
    struct comparison_rules rules = {0};
    json_object *queries[SIDE_COUNT] = {0};
    bool has_bad_results = false;
    int r = output_parse(request, &output, error) ?: comparison_rules_parse(request, &rules, error) ?: ci_files_check(request, error);
    if (r == 0 && (output.format != OUTPUT_TEXT) + doc_bool(request, "markdown") + ci_files_take_stdout(request) > 1)
        r = error_set(error, ERROR_USAGE, "only one of --json, --csv, --markdown and a file named - can go to stdout");
    r = r ?: find_runs(request, rules, queries, &has_bad_results, error);
    g_autoptr(json_object) base_query = queries[BASE], candidate_query = queries[CANDIDATE];
    g_autoptr(measurements) base = NULL;
    g_autoptr(measurements) candidate = NULL;
    if (r == 0)
        r = measure(request, base_query, "reading the base (1 of 2)", &base, error);
    if (r == 0)
        r = measure(request, candidate_query, "reading the candidate (2 of 2)", &candidate, error);
    if (r == 0)
        r = run_pair_check_alike(base, candidate, error);
    if (r != 0)
        return r;
    g_autoptr(answer) answer = answer_new();
    comparison_make(base, candidate, rules, answer);
    progress_line_hide();
    r = write_files(request, answer, candidate, error);
    if (r == 0 && doc_string(request, "html"))
        r = write_report(request, queries, answer, error);
    if (doc_bool(request, "markdown"))
        compare_report_markdown(answer, output.limit_given ? output.limit : MARKDOWN_ROWS);
    else if (!ci_files_take_stdout(request))
        render(answer, output, &compare_command);
    return r ?: check_gate(answer, has_bad_results, error);
}

const struct command compare_command = {
    .name = "compare",
    .summary = "What changed between two runs, saved files, result files or commands; a gate for CI",
    .example = "ringside compare --repeat 20 --fail-above 2% -- old/benchmark " SEPARATOR " new/benchmark",
    .operands = "BASE CANDIDATE | -- COMMAND... " SEPARATOR " COMMAND...",
    .flags =
        (const struct flag[]){
            {"fail-above", FLAG_VALUE, "PERCENT",
             "Exit with 3 if the slowdown is shown to be larger, and with 5 if that cannot be told"},
            {"max-repeat", FLAG_VALUE, "N",
             "The most rounds that an undecided gate goes on to (default: 200, within an hour)"},
            GATE_ALLOW_INCONCLUSIVE_FLAG,
            {"confidence", FLAG_VALUE, "PERCENT", "Of the intervals (default: 98%)"},
            {"phase", FLAG_VALUE, "NAME", "Compare only the time in the phases of that name"},
            {"name", FLAG_VALUE, "NAME",
             "The benchmark's name in files for CI; commands become NAME-base and NAME-candidate"},
            {"markdown", FLAG_SWITCH, NULL, "Print Markdown, for a pull request or a job's summary"},
            {"junit", FLAG_VALUE, "FILE", "Write JUnit XML, with a test for each metric of the verdict"},
            {"html", FLAG_VALUE, "FILE", "Write a report, with both sides' timelines and a differential flame graph"},
            {"no-source", FLAG_SWITCH, NULL, "Leave source code out of that report"},
            NEWER_SOURCE_FLAG,
            {0}},
    .shared_flags = {recording_flags, dashboard_flags, output_flags},
    .names_code = true,
    .print_rows = compare_report_print,
    .shows_all = true,
    .execute = compare,
};
