/* ringside compare. */
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/commands/commands.h"
#include "cli/commands/compare_periods.h"
#include "cli/common/gate.h"
#include "cli/common/output_file.h"
#include "cli/common/progress_line.h"
#include "cli/record/ci_files.h"
#include "cli/record/compare_rounds.h"
#include "cli/record/run_session.h"
#include "cli/render/compare_junit.h"
#include "cli/render/compare_report.h"
#include "cli/render/render.h"
#include "compare/comparison.h"
#include "compare/run_pair.h"
#include "harness/result_file.h"
#include "query/plan/plan_run.h"
#include "report/report.h"
#include "store/store.h"
#include "trend/run_spread.h"

#define SEPARATOR ":::"
enum {
    MARKDOWN_ROWS = 25
};

/* One side: a run, or a harness's result file. */
struct compare_side {
    struct request request;
    const char *result_file;
};

/* Splits the operands at SEPARATOR. Returns the number of separators. */
static unsigned split_commands(const char *const *operands, GPtrArray *const *commands) {
    unsigned separators = 0;
    for (; *operands; operands++) {
        if (g_str_equal(*operands, SEPARATOR))
            separators++;
        else
            g_ptr_array_add(commands[separators > 0], (char *)*operands);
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

/* By default a run is named after its program, so a file with the operand's name need not be a saved file. */
static struct compare_side side_named(const struct options *options, const char *operand) {
    g_autoptr(store) store = NULL;
    g_autoptr(run) run = NULL;
    bool is_saved = g_file_test(operand, G_FILE_TEST_IS_REGULAR) && store_open(operand, &store, NULL) == 0;
    bool is_run = !is_saved && store_open(options->request.store, &store, NULL) == 0 &&
                  run_find(store, operand, NULL, &run, NULL) == 0;
    bool is_path = !is_run && (strchr(operand, '/') || g_file_test(operand, G_FILE_TEST_EXISTS) ||
                               (!store && strchr(operand, '.')));
    struct compare_side side = {options->request, is_path && !is_saved && may_be_results(operand) ? operand : NULL};
    side.request.store = is_path ? operand : options->request.store;
    side.request.selection.run = is_path ? NULL : operand;
    return side;
}

/* Returns an exit status if a signal stopped the commands. */
static int find_sides(const struct options *options, struct comparison_rules rules, struct compare_side *ret_sides,
                      bool *ret_bad_results, GError **error) {
    g_autoptr(GPtrArray) base = g_ptr_array_new_null_terminated(0, NULL, TRUE),
                         candidate = g_ptr_array_new_null_terminated(0, NULL, TRUE);
    unsigned separators = split_commands(options->operands, (GPtrArray *const[]){base, candidate});
    if (separators == 1 && base->len && candidate->len) {
        const char *const *const commands[] = {(const char *const *)base->pdata, (const char *const *)candidate->pdata};
        uint32_t runs[SIDE_COUNT] = {0};
        int r = compare_rounds_record(options, rules, commands, runs, ret_bad_results, error);
        for (unsigned side = 0; side < SIDE_COUNT; side++) {
            ret_sides[side] = (struct compare_side){options->request};
            ret_sides[side].request.selection.run = request_of_run(NULL, runs[side]).selection.run;
        }
        return r;
    }
    if (separators || options->operand_count != SIDE_COUNT)
        return error_set(error, ERROR_USAGE,
                         "name two runs, saved files or result files, as in 'ringside compare before after', or two "
                         "commands, as in 'ringside compare -- ./old " SEPARATOR " ./new'");
    const char *misplaced = options->record.max_repeat ? "max-repeat" : NULL;
    for (const struct flag *flag = recording_flags; flag->name; flag++)
        misplaced = options_have(options, flag->name) ? flag->name : misplaced;
    if (misplaced)
        return error_set(error, ERROR_USAGE,
                         "--%s is for comparing commands, as in 'ringside compare -- ./old " SEPARATOR " ./new'",
                         misplaced);
    for (unsigned side = 0; side < SIDE_COUNT; side++)
        ret_sides[side] = side_named(options, options->operands[side]);
    return 0;
}

static int parse_rules(const struct options *options, struct comparison_rules *ret_rules, GError **error) {
    const struct ci_options *ci = &options->ci;
    *ret_rules = (struct comparison_rules){ci->confidence.is_set ? ci->confidence.value : COMPARISON_CONFIDENCE,
                                           ci->fail_above.is_set ? ci->fail_above.value : COMPARISON_THRESHOLD,
                                           ci->fail_above.is_set};
    if (ret_rules->confidence < 0.5 || ret_rules->confidence > 0.9999)
        return error_set(error, ERROR_USAGE, "--confidence: '%s' is not from 50%% to 99.99%%",
                         options_text(options, "confidence"));
    return 0;
}

static int read_results(const struct options *options, const char *path, struct measurements **ret_measurements,
                        GError **error) {
    if (options->request.selection.phase || options->ci.html)
        return error_set(error, ERROR_USAGE, "--%s takes recorded runs, and %s is a result file",
                         options->request.selection.phase ? "phase" : "html", path);
    g_autoptr(json_object) scores = NULL;
    g_autofree char *remark = NULL;
    int r = results_read(path, NULL, &scores, &remark, error);
    if (r == 0)
        *ret_measurements = measurements_of_file(path, scores, remark);
    return r == -ENOENT ? error_prefix(error, r, "%s is neither a run nor a store; ", path) : r;
}

static int measure(const struct options *options, const struct compare_side *side, const char *activity,
                   struct measurements **ret_measurements, GError **error) {
    if (side->result_file)
        return read_results(options, side->result_file, ret_measurements, error);
    progress_line_show(activity);
    return measurements_read(&side->request, false, ret_measurements, error);
}

/* Interleaving cancels what varies between runs. Of two runs of one name, the later has the history of both. */
static void read_history(const struct compare_side *sides, struct measurements *base, struct measurements *candidate) {
    if (run_pair_is_interleaved(base, candidate))
        return;
    progress_line_show("reading earlier runs");
    uint32_t base_id = (uint32_t)doc_int(base->run, "id"), candidate_id = (uint32_t)doc_int(candidate->run, "id");
    bool share_store = g_str_equal(sides[BASE].request.store, sides[CANDIDATE].request.store);
    bool share_name = share_store && json_object_equal(doc_get(base->run, "name"), doc_get(candidate->run, "name"));
    if (!share_name || base_id > candidate_id)
        run_spread_from_history(&sides[BASE].request, share_store ? candidate_id : 0, base);
    if (!share_name || base_id <= candidate_id)
        run_spread_from_history(&sides[CANDIDATE].request, share_store ? base_id : 0, candidate);
}

static int write_files(const struct options *options, const struct answer *answer, const struct measurements *candidate,
                       GError **error) {
    g_autofree char *program =
        g_path_get_basename(json_object_get_string(doc_at(doc_get(candidate->run, "command"), 0)) ?: "benchmark");
    const char *name = options->record.name
                           ?: candidate->pairing || candidate->is_file ? program
                                                                       : doc_string(candidate->run, "name");
    g_autofree char *junit = options->ci.junit ? compare_junit(answer, name ?: program) : NULL;
    int r = junit ? output_file_write(options->ci.junit, junit, error) : 0;
    return r ?: ci_files_write_dashboards(options, candidate, name, error);
}

static int write_report(const struct options *options, const struct compare_side *sides, const struct answer *answer,
                        GError **error) {
    g_autoptr(json_object) reports = json_object_new_array();
    for (unsigned side = 0; side < SIDE_COUNT; side++) {
        g_autoptr(answer) notes = answer_new();
        notes->progress = progress_line_show(side == BASE ? "reporting on the base" : "reporting on the candidate");
        json_object *report = NULL;
        int r = report_gather(&sides[side].request, notes, &report, error);
        if (r != 0)
            return r;
        json_object_array_add(reports, report);
    }
    g_autofree char *page = report_page(reports, answer->doc);
    progress_line_hide();
    return output_file_write(options->ci.html, page, error);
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

static int compare(struct options *options, GError **error) {
    if (options_have(options, "since") || options_have(options, "until") || options_have(options, "base-until"))
        return error_set(error, ERROR_USAGE, "to compare two periods, give --since and --base-since");
    struct output output = {0};
    struct comparison_rules rules = {0};
    struct compare_side sides[SIDE_COUNT] = {0};
    bool has_bad_results = false;
    int r = output_parse(options, &output, error) ?: parse_rules(options, &rules, error) ?: ci_files_check(options, error);
    if (r == 0 && (output.format != OUTPUT_TEXT) + options->output.markdown + ci_files_use_stdout(options) > 1)
        r = error_set(error, ERROR_USAGE, "only one of --json, --csv, --markdown and a file named - can go to stdout");
    r = r ?: find_sides(options, rules, sides, &has_bad_results, error);
    g_autoptr(measurements) base = NULL;
    g_autoptr(measurements) candidate = NULL;
    if (r == 0)
        r = measure(options, &sides[BASE], "reading the base (1 of 2)", &base, error);
    if (r == 0)
        r = measure(options, &sides[CANDIDATE], "reading the candidate (2 of 2)", &candidate, error);
    if (r == 0)
        r = run_pair_check_alike(base, candidate, error);
    if (r != 0)
        return r;
    read_history(sides, base, candidate);
    g_autoptr(answer) answer = answer_new();
    comparison_make(base, candidate, rules, answer);
    progress_line_hide();
    r = write_files(options, answer, candidate, error);
    if (r == 0 && options->ci.html)
        r = write_report(options, sides, answer, error);
    if (options->output.markdown)
        compare_report_markdown(answer, output.limit_given ? output.limit : MARKDOWN_ROWS);
    else if (!ci_files_use_stdout(options))
        render(answer, output, &compare_command);
    return r ?: check_gate(answer, has_bad_results, error);
}

const struct command compare_command = {
    .name = "compare",
    .summary = "What changed between two runs, files, commands or periods; a gate for CI",
    .example = "ringside compare --repeat 20 --fail-above 2% -- old/benchmark " SEPARATOR " new/benchmark",
    .operands = "BASE CANDIDATE | -- COMMAND... " SEPARATOR " COMMAND...",
    .operand_hints = {HINT_RUN, HINT_FILE},
    .flags =
        (const struct flag[]){
            {"fail-above", PERCENTAGE(ci.fail_above), "PERCENT",
             "Exit with 3 if the slowdown is shown to be larger, and with 5 if that cannot be told"},
            {"max-repeat", NUMBER(record.max_repeat), "N",
             "The most rounds to run while the gate is undecided (default: 200, within an hour)", .min = 1,
             .max = RUN_ITERATIONS_MAX},
            GATE_ALLOW_INCONCLUSIVE_FLAG,
            {"confidence", PERCENTAGE(ci.confidence), "PERCENT",
             "The confidence level of the intervals (default: 98%)"},
            {"phase", TEXT(request.selection.phase), "NAME", "Compare only the time in the phases of that name"},
            {"name", TEXT(record.name), "NAME",
             "The benchmark's name in files for CI; commands become NAME-base and NAME-candidate"},
            {"markdown", SWITCH(output.markdown), "Print Markdown, for a pull request or a job's summary"},
            {"junit", TEXT(ci.junit), "FILE", "Write JUnit XML, with a test for each metric of the verdict",
             .hint = HINT_FILE},
            {"html", TEXT(ci.html), "FILE", "Write a report, with both sides' timelines and a differential flame graph",
             .hint = HINT_FILE},
            {"no-source", SWITCH(request.no_source), "Leave source code out of that report"},
            NEWER_SOURCE_FLAG,
            {"since", TEXT(request.selection.typed.since), "TIME",
             "In place of runs: the start of a period of history"},
            {"until", TEXT(request.selection.typed.until), "TIME", "The end of that period (default: now)"},
            BASE_PERIOD_FLAGS,
            {0}},
    .shared_flags = {recording_flags, dashboard_flags, output_flags},
    .symbolizes = true,
    .variant = &compare_periods_command,
    .print_rows = compare_report_print,
    .notes_follow_rows = true,
    .shows_all = true,
    .execute = compare,
};
