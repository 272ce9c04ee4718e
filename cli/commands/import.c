/* ringside import. */
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/commands/commands.h"
#include "cli/common/progress_line.h"
#include "cli/common/run_tags.h"
#include "cli/record/store_connection.h"
#include "cli/render/render.h"
#include "import/import.h"
#include "query/inspect/runs.h"
#include "wire/control.h"

static int report(const char *store, json_object *description, uint32_t run, bool as_json, GError **error) {
    json_object *notes = doc_get(description, "notes"), *import = doc_get(description, "import");
    log_message(
        "imported %" PRId64 " samples and %" PRId64 " switch records as run %u (%s); see 'ringside top --run %u'",
        doc_int(import, "samples"), doc_int(import, "switch_records"), run, doc_string(description, "name"), run);
    for (size_t i = 0; i < doc_length(notes); i++)
        log_message("%s", json_object_get_string(doc_at(notes, i)));
    if (!as_json)
        return 0;
    struct request request = request_of_run(store, run);
    g_autoptr(answer) answer = answer_new();
    int r = query_runs(&request, answer, error);
    if (r == 0)
        render(answer, (struct output){.format = OUTPUT_JSON, .limit = 1}, &runs_command);
    return r;
}

/* On some hosts all users have the same primary group. */
static bool is_own_group(gid_t id) {
    const struct group *group = getgrgid(id);
    return id == getegid() && (!group || (!group->gr_mem[0] && g_str_equal(group->gr_name, g_get_user_name())));
}

/* Whether other users can read the store. One that the import creates belongs to this user and their group. */
static bool is_shared(const char *store) {
    struct stat status;
    if (stat(store, &status) < 0)
        return !is_own_group(getegid());
    return status.st_uid != geteuid() || status.st_mode & S_ISGID ||
           (status.st_mode & S_IXGRP && !is_own_group(status.st_gid));
}

static int make_bundle(const struct options *options, const char *path, json_object *description, GError **error) {
    bool is_stdin = g_str_equal(path, "-");
    g_autofree char *base_name = g_path_get_basename(is_stdin ? "stdin" : path);
    struct debug_dir *debug_dir = NULL;
    int r = run_tags_describe(options, base_name, description, error);
    if (r < 0)
        return r;
    auto_fd int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(error, "cannot open %s", path);
    r = debug_dir_new(options->request.debug_dirs, &debug_dir, error);
    if (r < 0)
        return r;
    /* Each binary stays open, and so does a segment for each ring of each of the recorded CPUs. */
    fd_raise_limit();
    r = import_perf_data(fd, debug_dir, is_shared(options->request.store), progress_line_show("importing"), description,
                         error);
    debug_dir_free(debug_dir);
    return r < 0 ? error_prefix(error, r, "cannot import %s: ", is_stdin ? "the standard input" : path) : r;
}

static int execute(struct options *options, GError **error) {
    if (options->operand_count != 1)
        return error_set(error, ERROR_USAGE, "name one recording, as in 'ringside import perf.data'");
    g_autoptr(json_object) description = control_request("import");
    auto_fd int fd = make_bundle(options, options->operands[0], description, error);
    if (fd < 0)
        return fd;
    progress_line_show("adding the run to the store");
    uint32_t run = 0;
    return store_connection_import(options->request.store, description, fd, &run, error)
               ?: report(options->request.store, description, run, options->output.json, error);
}

const struct command import_command = {
    .name = "import",
    .summary = "Add a perf recording to the store as a run",
    .example = "ringside import --name before perf.data",
    .operands = "FILE|-",
    .operand_hints = {HINT_FILE},
    .flags =
        (const struct flag[]){
            {"name", TEXT(record.name), "NAME", "The run's name (default: the file's)"},
            {"tag", REPEATED(record.tags), "KEY=VALUE", "A label for the run"},
            {"json", SWITCH(output.json), "Print the run as JSON"},
            {0},
        },
    .symbolizes = true,
    .execute = execute,
};
