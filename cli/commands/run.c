/* ringside run. */
#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/common/output_file.h"
#include "cli/record/ci_files.h"
#include "cli/record/run_session.h"
#include "cli/record/summary.h"
#include "cli/render/render.h"
#include "query/inspect/runs.h"

static int write_summary(const struct options *options, const struct answer *runs, GError **error) {
    g_autofree char *json = render_json(runs->doc);
    return options->ci.summary ? output_file_write(options->ci.summary, json, error) : 0;
}

static int report(const struct run_session *session, GError **error) {
    const struct options *options = session->options;
    struct request request = request_of_run(options->request.store, session->run);
    g_autoptr(answer) runs = answer_new();
    int r = query_runs(&request, runs, error);
    if (r != 0)
        return r;
    if (!session->start_failure)
        summary_print(runs, session->explanation);
    g_autoptr(measurements) measurements = NULL;
    r = write_summary(options, runs, error);
    if (r == 0 && ci_files_want_dashboards(options))
        r = measurements_read(&request, true, &measurements, error);
    return r == 0 && measurements
               ? ci_files_write_dashboards(options, measurements, doc_string(measurements->run, "name"), error)
               : r;
}

/* With --best-effort, a recording error becomes a warning, and the command still runs all its iterations. */
static int downgrade_error(const struct options *options, int r, GError **error) {
    if (r == 0 || !options->record.best_effort)
        return r;
    log_message("warning: the command is not recorded: %s", (*error)->message);
    g_autoptr(answer) no_runs = answer_new();
    answer_note(no_runs, "the command was not recorded: %s", (*error)->message);
    g_clear_error(error);
    return write_summary(options, no_runs, error);
}

static int record(struct options *options, GError **error) {
    if (options->operand_count == 0)
        return error_set(error, ERROR_USAGE, "no command to record; as in 'ringside run -- ./benchmark'");
    g_autoptr(run_session) session = NULL;
    int r = run_session_new(options, options->operands, 1, 0, &session, error);
    if (r == 0)
        r = ci_files_check(options, error) ?: downgrade_error(options, run_session_begin(session, error), error);
    if (r != 0)
        return r;
    while (r == 0 && run_session_has_next(session))
        r = downgrade_error(options, run_session_step(session, error), error);
    if (session->start_failure)
        log_message("%s", session->start_failure->message);
    bool cut_short = session->stop_signal > 0 && session->done < session->warmup + session->repeat;
    int status = session->status ?: cut_short ? EXIT_SIGNAL_BASE + session->stop_signal : 0;
    r = r ?: run_session_end(session, cut_short, error);
    if (r != 0)
        return downgrade_error(
                   options,
                   error_prefix(error, r, "the command exited with %d, but its recording is not whole: ", status),
                   error)
                   ?: status;
    if (!session->client)
        return status;
    run_session_summarize(session);
    bool lacks_results = (session->has_bad_results || session->has_stale_results) && !options->record.best_effort;
    return report(session, error) ?: status ?: lacks_results ? EXIT_RUN_FAILED : 0;
}

const struct command run_command = {
    .name = "run",
    .summary = "Record a command as a named run",
    .example = "sudo ringside run --name nightly --repeat 5 --tag commit=1a2b3c -- ./benchmark --size 1000",
    .operands = "-- COMMAND [ARGUMENT...]",
    .flags =
        (const struct flag[]){
            {"name", TEXT(record.name), "NAME", "What to call the run (default: the command's name)"},
            {"summary", TEXT(ci.summary), "FILE", "Also write the summary there, as JSON", .hint = HINT_FILE},
            {"best-effort", SWITCH(record.best_effort), "Run the command even if it cannot be recorded, and warn"},
            {0}},
    .shared_flags = {recording_flags, dashboard_flags},
    .execute = record,
    .wraps_command = true,
};
