/* ringside keep and ringside forget. */
#include "cli/commands/commands.h"
#include "cli/record/store_connection.h"
#include "history/run_files.h"
#include "query/plan/plan_run.h"

static int open_run(const struct options *options, struct run **ret_run, struct store_connection **ret_connection,
                    GError **error) {
    if (options->operand_count != 1)
        return error_set(error, ERROR_USAGE, "name one run, as in '%s'", options->command->example);
    g_autoptr(store) store = NULL;
    int r = store_open(options->request.store, &store, error);
    r = r ?: store_connection_open(options->request.store, ret_connection, error);
    return r ?: run_find(store, options->operands[0], NULL, ret_run, error);
}

static int keep(struct options *options, GError **error) {
    g_autoptr(run) run = NULL;
    g_autoptr(store_connection) connection = NULL;
    g_autoptr(store) store = NULL;
    int r = open_run(options, &run, &connection, error);
    r = r ?: run_files_keep(&connection->client, run, error);
    r = r ?: store_open(options->request.store, &store, error);
    if (r != 0)
        return r;
    g_autofree char *bundle = store_bundle_name(run->id), *summary = store_summary_name(run->id);
    log_message("kept run %u (%s)%s", run->id, doc_string(run->doc, "name") ?: "",
                store_file_size(store, bundle) >= 0    ? ""
                : store_file_size(store, summary) >= 0 ? ", of which only a summary is left"
                                                       : ", of which only times and scores are left");
    return 0;
}

static int forget(struct options *options, GError **error) {
    g_autoptr(run) run = NULL;
    g_autoptr(store_connection) connection = NULL;
    int r = open_run(options, &run, &connection, error);
    r = r ?: store_client_ask(&connection->client, "forget", run->id, error);
    if (r == 0)
        log_message("deleted run %u (%s)", run->id, doc_string(run->doc, "name") ?: "");
    return r;
}

const struct command keep_command = {
    .name = "keep",
    .summary = "Protect a run from thinning and deletion",
    .example = "ringside keep release-2.0",
    .operands = "NAME|ID|last",
    .operand_hints = {HINT_RUN},
    .execute = keep,
    .remote = REMOTE_CONTROL,
};

const struct command forget_command = {
    .name = "forget",
    .summary = "Delete a run, kept or not",
    .example = "ringside forget 17",
    .operands = "NAME|ID|last",
    .operand_hints = {HINT_RUN},
    .execute = forget,
    .remote = REMOTE_CONTROL,
};
