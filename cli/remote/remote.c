#include "cli/remote/remote.h"

#include <signal.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/common/command.h"
#include "cli/common/older_files.h"
#include "cli/common/output_file.h"
#include "cli/common/progress_line.h"
#include "cli/remote/hosts_exit_status.h"
#include "cli/remote/merge_hosts.h"
#include "cli/remote/merge_roles.h"
#include "cli/render/render.h"
#include "cli/render/text_output.h"
#include "query/answer/quality_text.h"

enum {
    HOSTS_AT_ONCE = 64
};

struct fanout {
    const struct command *command;
    struct options *options;
    struct output output;
    bool by_host, by_role;
    struct host_request *requests;
    unsigned count;
    GArray *parts; /* descriptors of the nameless files that are to be joined; or NULL */
    bool may_prompt, shows_progress;
    _Atomic unsigned connected; /* or failed to */
    struct progress *progress;
};

static void fanout_clear(struct fanout *fanout) {
    for (unsigned i = 0; i < fanout->count; i++)
        host_request_clear(&fanout->requests[i]);
    g_clear_pointer(&fanout->parts, g_array_unref);
    g_free(fanout->requests);
}

/* Finds usage errors before any host is contacted. */
static int check_flags(struct fanout *fanout, GError **error) {
    struct options *options = fanout->options;
    unsigned by = options->request.by;
    fanout->by_host = by & BY_HOST;
    fanout->by_role = by & BY_ROLE && !fanout->by_host;
    if (fanout->by_role && by & (BY_TASK | BY_CPU))
        return error_set(error, ERROR_USAGE, "--by role cannot add up each %s across hosts; use --by host",
                         by & BY_THREAD    ? "thread"
                         : by & BY_PROCESS ? "process"
                                           : "cpu");
    int r = output_parse(options, &fanout->output, error);
    if (r == 0 && fanout->command->prepare_remote)
        r = fanout->command->prepare_remote(options, error);
    if (r == 0 && fanout->command->prepare_file)
        r = fanout->command->prepare_file(options, error);
    return r ?: ssh_connection_check_flags(options, error);
}

/* With several hosts, each file name is prefixed with the host's label. */
static int choose_paths(struct fanout *fanout, GError **error) {
    const char *path = fanout->options->output.path;
    if (g_str_equal(path, "-") && fanout->count > 1)
        return error_set(error, ERROR_USAGE, "stdout takes one host's file; with -o FILE, each gets its own");
    g_autofree char *folder = g_path_get_dirname(path), *base = g_path_get_basename(path);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < fanout->count; i++) {
        const char *label = fanout->requests[i].connection.host->label;
        g_autofree char *name = g_hash_table_add(taken, (char *)label)
                                    ? g_strdup_printf("%s-%s", label, base)
                                    : g_strdup_printf("%s-%u-%s", label, i + 1, base);
        fanout->requests[i].path =
            fanout->count == 1 ? g_strdup(path) : g_build_filename(folder, g_strdelimit(name, ":", '_'), NULL);
        older_files_watch(fanout->requests[i].path);
        int r = output_file_check(fanout->requests[i].path, error);
        if (r != 0)
            return r;
    }
    return 0;
}

static int open_part_files(struct fanout *fanout, GError **error) {
    older_files_watch(fanout->options->output.path);
    int r = output_file_check(fanout->options->output.path, error);
    if (r != 0)
        return r;
    fanout->parts = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(fanout->parts, (GDestroyNotify)fd_close);
    for (unsigned i = 0; i < fanout->count; i++) {
        int fd = open_scratch_file();
        if (fd < 0)
            return scratch_explain(fd, error);
        g_array_append_val(fanout->parts, fd);
        fanout->requests[i].path = g_strdup_printf("/proc/self/fd/%d", fd);
    }
    return 0;
}

static int join_parts(const struct fanout *fanout, GError **error) {
    g_autoptr(json_object) parts = json_object_new_array();
    for (const struct host_request *request = fanout->requests; request < fanout->requests + fanout->count; request++) {
        json_object *part = doc_append_map(parts);
        const struct ssh_connection *connection = &request->connection;
        doc_set_string(part, "label", connection->host->label);
        doc_set_string(part, "role", connection->host->role);
        doc_set_int(part, "clock_offset_ns", ssh_connection_correction_ns(connection));
        doc_set_string(part, connection->failure ? "failure" : "path",
                       connection->failure ? connection->failure->message : request->path);
    }
    return fanout->command->join_files(fanout->options, parts, error);
}

static struct progress *show_progress(const struct fanout *fanout) {
    return fanout->shows_progress
               ? progress_line_show(fanout->count > 1 ? "waiting for the hosts" : "waiting for the host")
               : NULL;
}

static void run_request(void *pointer, void *context) {
    struct fanout *fanout = context;
    struct host_request *request = pointer;
    ssh_connection_open(&request->connection, fanout->options, fanout->may_prompt);
    if (++fanout->connected == fanout->count && fanout->may_prompt)
        show_progress(fanout);
    host_request_run(request, fanout->options);
    progress_advance(fanout->progress, 1);
}

static void print_host(const struct host_request *request, bool is_first) {
    const struct host *host = request->connection.host;
    if (!is_first)
        putchar('\n');
    text_print_line(true, "== %s%s%s%s", host->label, host->role ? " (" : "", host->role ?: "", host->role ? ")" : "");
}

static void print_one_table(const struct fanout *fanout) {
    g_autoptr(answer) all = merge_hosts_answer(fanout->requests, fanout->count);
    bool is_plain = fanout->by_host || fanout->by_role;
    if (fanout->by_role)
        merge_roles(all, fanout->requests, fanout->count, fanout->command->columns, fanout->options->request.by);
    if (fanout->command->ranked_by && (fanout->count > 1 || fanout->by_role))
        rows_sort(all->rows, fanout->command->ranked_by);
    if (is_plain && fanout->output.format != OUTPUT_JSON &&
        (fanout->options->request.sched.histogram || fanout->options->request.sched.timeline))
        answer_note(all, "histograms and timelines are of one host each; --json has them under 'hosts'");
    render(all, fanout->output,
           is_plain ? &(struct command){.shows_all = fanout->command->shows_all} : fanout->command);
}

static void print_each(const struct fanout *fanout) {
    for (unsigned i = 0, printed = 0; i < fanout->count; i++) {
        if (fanout->requests[i].connection.failure)
            continue;
        if (fanout->count > 1)
            print_host(&fanout->requests[i], printed++ == 0);
        render(fanout->requests[i].answer, fanout->output, fanout->command);
    }
}

static void print_answers(const struct fanout *fanout) {
    bool has_answer = false, streams = false;
    for (const struct host_request *request = fanout->requests; request < fanout->requests + fanout->count; request++) {
        has_answer |= !request->connection.failure;
        streams |= request->streams;
    }
    if (has_answer && (fanout->by_host || fanout->by_role || streams || fanout->output.format != OUTPUT_TEXT))
        print_one_table(fanout);
    else
        print_each(fanout);
}

static void report_host(const struct fanout *fanout, const struct host_request *request) {
    const struct ssh_connection *connection = &request->connection;
    const char *label = connection->host->label;
    g_auto(GStrv) messages = text_split_lines(doc_string(request->done, "said") ?: "");
    for (char **line = messages; *line && **line; line++)
        log_message("%s: %s", label, g_str_has_prefix(*line, "ringside: ") ? *line + strlen("ringside: ") : *line);
    if (request->path && !connection->failure && !fanout->parts && !g_str_equal(request->path, "-"))
        log_message("%s: saved in %s", label, request->path);
    g_autoptr(GPtrArray) notes =
        quality_text_lines(request->path && !connection->failure ? request->answer->quality : NULL);
    for (unsigned i = 0; i < notes->len; i++)
        fprintf(stderr, "note: %s%s%s\n", fanout->count > 1 ? label : "", fanout->count > 1 ? ": " : "",
                (const char *)notes->pdata[i]);
    g_autofree char *offset = format_duration(ABS(connection->offset_ns));
    if (ssh_connection_correction_ns(connection))
        log_message("%s: its clock is %s %s; --since, --until and the order of events allow for that", label, offset,
                    connection->offset_ns > 0 ? "ahead" : "behind");
    if (connection->failure)
        log_message("%s: %s", label, connection->failure->message);
}

/* Returns the exit status, in which a gate that failed on any host takes precedence. */
static int report_hosts(const struct fanout *fanout) {
    struct host_counts counts = {0};
    int worst = EXIT_SUCCESS;
    fflush(stdout);
    for (const struct host_request *request = fanout->requests; request < fanout->requests + fanout->count; request++) {
        report_host(fanout, request);
        host_counts_add(&counts, request->connection.failure);
        int status = !request->connection.failure && fanout->command->exit_status
                         ? fanout->command->exit_status(request->answer)
                         : 0;
        worst = worst == EXIT_GATE || status == EXIT_GATE ? EXIT_GATE : MAX(worst, status);
    }
    return worst == EXIT_GATE ? worst : host_counts_status(counts) ?: worst;
}

int remote_execute(struct options *options, GError **error) {
    g_autoptr(GPtrArray) hosts = NULL;
    const struct command *command = options->command;
    __attribute__((cleanup(fanout_clear))) struct fanout fanout = {command, options};
    int r =
        check_flags(&fanout, error) ?: hosts_parse(options->remote.hosts, options->remote.hosts_file, &hosts, error);
    if (r != 0)
        return r;
    bool writes_page = command->write_page && options->ci.html;
    if (writes_page && hosts->len > 1)
        return error_set(error, ERROR_USAGE, "--html takes one host");
    fanout.requests = g_new(struct host_request, fanout.count = hosts->len);
    for (unsigned i = 0; i < fanout.count; i++)
        fanout.requests[i] =
            (struct host_request){{hosts->pdata[i], {-1, -1, -1}, .timeout_ns = options->remote.timeout_ns}};
    if (command->remote == REMOTE_FILE)
        r = (command->joins_files && command->joins_files(options) ? open_part_files : choose_paths)(&fanout, error);
    if (r != 0)
        return r;
    fanout.may_prompt = ssh_connection_may_prompt(options, fanout.count);
    fanout.shows_progress = command->remote != REMOTE_FILE || fanout.parts || !g_str_equal(options->output.path, "-") ||
                            progress_line_can_overlap(STDOUT_FILENO);
    fanout.progress = fanout.may_prompt ? NULL : show_progress(&fanout);
    progress_expect(fanout.progress, fanout.count > 1 ? fanout.count : 0);
    sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_IGN);
    GThreadPool *pool = g_thread_pool_new(run_request, &fanout, HOSTS_AT_ONCE, FALSE, NULL);
    for (unsigned i = 0; i < fanout.count; i++)
        g_thread_pool_push(pool, &fanout.requests[i], NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    progress_line_hide();
    signal(SIGPIPE, on_broken_pipe);
    if (writes_page && !fanout.requests[0].connection.failure)
        r = command->write_page(options, fanout.requests[0].answer, error);
    if (r != 0)
        return r;
    if (command_is_query(command))
        print_answers(&fanout);
    int status = report_hosts(&fanout);
    r = fanout.parts && (status == EXIT_SUCCESS || status == EXIT_SOME_HOSTS) ? join_parts(&fanout, error) : 0;
    return r ?: status;
}
