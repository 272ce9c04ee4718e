/* ringside trend. */
#include "trend/trend.h"
#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/common/gate.h"
#include "cli/common/output_file.h"
#include "cli/render/trend_page.h"
#include "cli/render/trend_text.h"

static int check_operand(const struct options *options, GError **error) {
    return options->operand_count == 1
               ? 0
               : error_set(error, ERROR_USAGE, "give one name of runs, as in 'ringside trend nightly'");
}

static int prepare(struct options *options, GError **error) {
    const char *page = options->ci.html;
    if (g_strcmp0(page, "-") == 0)
        return error_set(error, ERROR_USAGE, "--html takes a file, since the answer goes to stdout");
    return check_operand(options, error) ?: page ? output_file_check(page, error) : 0;
}

static int answer_trend(const struct options *options, struct answer *answer, GError **error) {
    struct request request = options->request;
    request.trend.name = options->operands[0];
    return check_operand(options, error) ?: query_trend(&request, answer, error);
}

static int write_page(const struct options *options, const struct answer *answer, GError **error) {
    g_autofree char *page = trend_page(answer);
    return output_file_write(options->ci.html, page, error);
}

static int check_gate(const struct answer *answer) {
    return gate_exit_status(answer, "--fail-above", doc_string(answer->doc, "gate_reason"));
}

const struct command trend_command = {
    .name = "trend",
    .summary = "When the runs of a name changed, by how much, and in which function",
    .example = "ringside trend nightly --tag branch=main --fail-above 5%",
    .operands = "NAME",
    .operand_hints = {HINT_RUN},
    .flags =
        (const struct flag[]){
            {"tag", REPEATED(request.runs.tags), "KEY=VALUE", "Only the runs that have this tag"},
            {"fail-above", PERCENTAGE(request.trend.fail_above), "PERCENT",
             "Exit with 3 if the newest run is shown to be this much slower, and with 5 if that cannot be told"},
            GATE_ALLOW_INCONCLUSIVE_FLAG,
            {"html", TEXT(ci.html), "FILE", "Write a page with a chart of each metric", .hint = HINT_FILE,
             .is_local = true},
            {0}},
    .selects = true,
    .symbolizes = true,
    .prepare = prepare,
    .answer = answer_trend,
    .print_rows = trend_print,
    .shows_all = true,
    .exit_status = check_gate,
    .write_page = write_page,
};
