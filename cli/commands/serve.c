/* ringside serve: the far end of --host. It answers one command on stdin and stdout, and trusts none of it. */
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "cli/commands/commands.h"
#include "cli/live/live_snapshot.h"
#include "wire/control.h"
#include "wire/remote_protocol.h"

#define REQUEST_WAIT_NS (60 * NS_PER_S)
#define REFRESH_WAIT_NS (NS_PER_S * 3600 * 24) /* the view may be suspended */
enum {
    SIZES_WAIT_MS = 1000,
    CLOCK_READINGS_MAX = 16
};

/* Rejects unknown flags: ignoring one would answer a different question. */
static int check_flags(const struct command *command, json_object *flags, GError **error) {
    if (!json_object_is_type(flags, json_type_object))
        return error_set(error, EPROTO, "the command has no flags");
    json_object_object_foreach (flags, key, value) {
        const struct flag *flag =
            g_str_equal(key, "operands") ? &(const struct flag){key, FLAG_REPEATED} : command_flag(command, key);
        if (!flag || flag->is_local || flag->alias_of || !flag_accepts(flag, value))
            return error_set(error, EPROTO, "its ringside, version " RINGSIDE_VERSION ", does not take --%s there",
                             key);
    }
    return 0;
}

static int restrict_access(const struct options *server_options, const struct command *command, json_object *flags,
                           GError **error) {
    const char *store = server_options->request.store, *wanted = doc_string(flags, "store");
    if (!wanted)
        doc_set_string(flags, "store", store);
    if (!server_options->request.is_read_only)
        return 0;
    g_autofree char *allowed = g_canonicalize_filename(store, NULL),
                    *named = g_canonicalize_filename(wanted ?: store, NULL);
    if (command->remote == REMOTE_CONTROL)
        return error_set(error, EPERM, "this access is read-only, and does not allow '%s'", command->name);
    if (!g_str_equal(allowed, named) || doc_get(flags, "debug-dir"))
        return error_set(error, EPERM, "this access is read-only, and to one store: leave out --%s",
                         doc_get(flags, "debug-dir") ? "debug-dir" : "store");
    doc_set_string(flags, "store", store);
    return 0;
}

static int send_head(struct channel *channel, const struct answer *answer, GError **error) {
    g_autoptr(json_object) head = json_object_new_object();
    json_object *doc = doc_add_map(head, "doc");
    json_object_object_foreach (answer->doc, key, value)
        doc_set(doc, key, value == answer->rows ? json_object_new_array() : json_object_get(value));
    answer_describe_columns(answer, doc_add_list(head, "columns"));
    doc_set_bool(head, "streams", answer->stream);
    return remote_send(channel, MESSAGE_ANSWER, head, error);
}

/* `limit` is for a stream, or 0. */
static json_object *next_row(struct answer *answer, size_t index, uint64_t limit) {
    if (!answer->stream)
        return json_object_get(doc_at(answer->rows, index));
    if (!limit || index < limit)
        return answer->stream->next(answer->stream);
    answer->stream->skip_rest(answer->stream);
    return NULL;
}

static int send_rows(struct channel *channel, struct answer *answer, uint64_t limit, GError **error) {
    int r = 0;
    size_t index = 0;
    for (json_object *row = next_row(answer, index, limit); r == 0 && row;) {
        g_autoptr(json_object) message = json_object_new_object();
        json_object *batch = doc_add_list(message, "rows");
        auto_bytes struct bytes encoded = {0};
        for (; row && encoded.size < MESSAGE_BATCH_SIZE; row = next_row(answer, ++index, limit)) {
            doc_encode(row, &encoded);
            json_object_array_add(batch, row);
        }
        r = remote_send(channel, MESSAGE_ROWS, message, error);
        if (r != 0)
            json_object_put(row);
    }
    return r;
}

static int send_answer(struct channel *channel, struct options *options, uint64_t limit, json_object *done,
                       GError **error) {
    g_autoptr(answer) answer = answer_new();
    command_flush_daemon(options, answer);
    int r = command_answer(options, answer, error);
    if (r == 0)
        r = send_head(channel, answer, error) ?: send_rows(channel, answer, limit, error);
    if (answer->stream)
        doc_set(done, "quality", json_object_get(answer->quality));
    return r;
}

/* The client requests each snapshot, so that none goes stale in a pipe. */
static int send_snapshots(struct channel *channel, struct options *options, GError **error) {
    g_autoptr(top_cache) names = top_cache_new();
    for (bool is_first = true;; is_first = false) {
        g_autoptr(json_object) message = json_object_new_object(), next = NULL;
        json_object *snapshot = doc_append_map(doc_add_list(message, "rows"));
        int r = live_snapshot_take(options, names, is_first, snapshot, error)
                    ?: remote_send(channel, MESSAGE_ROWS, message, error);
        if (r != 0)
            return r;
        channel->deadline_ns = clock_now_ns() + REFRESH_WAIT_NS;
        int type = remote_receive(channel, &next, NULL);
        bytes_clear(&channel->received);
        if (type != MESSAGE_COMMAND)
            return type == -EPIPE ? 0 : error_set(error, EPROTO, "expected a command");
    }
}

static int send_file(struct channel *channel, struct options *options, json_object *done, GError **error) {
    g_autoptr(answer) answer = answer_new();
    auto_fd int fd = open_scratch_file();
    if (fd < 0)
        return scratch_explain(fd, error);
    command_flush_daemon(options, answer);
    int r = options->command->write_file(options, fd, answer, error);
    g_autofree char *chunk = g_malloc(MESSAGE_BATCH_SIZE);
    for (off_t offset = 0, size = 0; r == 0 && (size = pread(fd, chunk, MESSAGE_BATCH_SIZE, offset)) != 0;
         offset += size) {
        if (size < 0)
            return error_errno(error, "cannot read the file back from %s", g_get_tmp_dir());
        g_autoptr(json_object) message = json_object_new_object();
        doc_set(message, "bytes", json_object_new_string_len(chunk, (int)size));
        r = remote_send(channel, MESSAGE_DATA, message, error);
    }
    doc_set(done, "quality", json_object_get(answer->quality));
    return r;
}

/* The command's messages go in the reply, since ssh's stderr also carries banners. */
static int run_control_command(struct options *options, json_object *done, GError **error) {
    auto_fd int log_fd = memfd_create("said", MFD_CLOEXEC);
    if (log_fd < 0 || dup2(log_fd, STDERR_FILENO) < 0)
        return error_errno(error, "cannot keep the command's messages");
    int r = options->command->execute(options, error);
    g_autofree char *messages = file_read_text("/proc/self/fd/%d", log_fd);
    doc_set_string(done, "said", messages);
    return r;
}

static int execute(struct channel *channel, const struct options *server_options, json_object *message,
                   json_object *done, GError **error) {
    const char *name = doc_string(message, "command") ?: "";
    const struct command *command = command_named(name);
    json_object *flags = doc_get(message, "flags");
    if (command && command->variant && doc_get(flags, command->variant->flags->name))
        command = command->variant;
    if (!command || !command_is_remote(command))
        return error_set(error, EPROTO, "its ringside, version " RINGSIDE_VERSION ", does not serve '%.40s'", name);
    g_autoptr(options) options = NULL;
    int r = check_flags(command, flags, error) ?: restrict_access(server_options, command, flags, error);
    r = r ?: command_parse_raw(command, flags, &options, error);
    if (r != 0)
        return r;
    options->request.is_read_only = server_options->request.is_read_only;
    options->remote_sizes = channel->sizes;
    if (options->live.is_on)
        return send_snapshots(channel, options, error);
    if (command_is_query(command))
        return send_answer(channel, options, (uint64_t)doc_int(message, "stream_limit"), done, error);
    return command->remote == REMOTE_FILE ? send_file(channel, options, done, error)
                                          : run_control_command(options, done, error);
}

static int await_command(struct channel *channel, json_object **ret_message, GError **error) {
    for (int i = 0; i <= CLOCK_READINGS_MAX; i++) {
        g_autoptr(json_object) message = NULL, reply = json_object_new_object();
        int type = remote_receive(channel, &message, error);
        if (type == MESSAGE_COMMAND)
            *ret_message = g_steal_pointer(&message);
        if (type == MESSAGE_COMMAND || type < 0)
            return MIN(type, 0);
        if (type != MESSAGE_CLOCK)
            break;
        doc_set_string(reply, "release", RINGSIDE_VERSION);
        doc_set_int(reply, "time_ns", clock_read_ns(CLOCK_REALTIME));
        int r = remote_send(channel, MESSAGE_CLOCK, reply, error);
        if (r != 0)
            return r;
    }
    return error_set(error, EPROTO, "expected a command");
}

/* The daemon outlives this process, and so keeps the count for 'status --sizes'. */
static void report_message_sizes(const struct channel *channel, const char *store) {
    auto_fd int fd = store ? control_connect(store, NULL) : -1;
    g_autoptr(json_object) request = control_request("tally");
    message_sizes_describe(channel->sizes, doc_add_map(request, "sizes"));
    if (fd >= 0)
        control_call(fd, request, SIZES_WAIT_MS, NULL, NULL);
}

static int serve(struct options *server_options, GError **error) {
    if (isatty(STDIN_FILENO))
        return error_set(error, ERROR_USAGE, "this is what --host runs over ssh; try 'ringside top --host HOST'");
    signal(SIGPIPE, SIG_IGN);
    struct channel channel = {STDIN_FILENO, STDOUT_FILENO, -1, clock_now_ns() + REQUEST_WAIT_NS};
    dprintf(STDOUT_FILENO, CHANNEL_GREETING "%d\n", WIRE_VERSION);
    g_autoptr(json_object) message = NULL, done = json_object_new_object();
    g_autoptr(GError) failure = NULL;
    int r = await_command(&channel, &message, &failure);
    bytes_clear(&channel.received);
    if (r == 0)
        r = execute(&channel, server_options, message, done, &failure);
    doc_set_string(done, "error", failure ? failure->message : NULL);
    doc_set_bool(done, "usage", r == -ERROR_USAGE);
    remote_send(&channel, MESSAGE_DONE, done, NULL);
    if (!server_options->request.is_read_only && json_object_is_type(doc_get(message, "flags"), json_type_object))
        report_message_sizes(&channel, doc_string(doc_get(message, "flags"), "store"));
    if (failure && !message)
        return error_set(error, EPROTO, "%s", failure->message);
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command serve_command = {
    .name = "serve",
    .summary = "The far end of --host; with --read-only, safe as a forced command of ssh",
    .example = "restrict,command=\"ringside serve --read-only --store /var/lib/ringside\" ssh-ed25519 AAAA...",
    .flags = (const struct flag[]){{"read-only", SWITCH(request.is_read_only),
                                    "Allow only reading this store: no other store, no new runs, no source files"},
                                   {0}},
    .execute = serve,
};
