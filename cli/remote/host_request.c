#include "cli/remote/host_request.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "cli/common/output_file.h"

#define ANSWER_WEIGHT_MAX (2 * GIB)
enum {
    COLUMNS_MAX = 100
};

/* Times are parsed locally, in the user's time zone, and converted to the host's clock. */
static void set_time_flag(const struct host_request *request, const char *name, int64_t time_ns, json_object *flags) {
    g_autofree char *time =
        clock_format_rfc3339(CLAMP(time_ns, 0, INT64_MAX / 2) + ssh_connection_correction_ns(&request->connection));
    if (doc_get(flags, name))
        doc_set_string(flags, name, time);
}

int host_request_send_command(struct host_request *request, const struct options *options) {
    static GMutex copy_mutex; /* each host has a thread */
    g_mutex_lock(&copy_mutex);
    g_autoptr(json_object) raw_flags = doc_copy(options->raw_flags);
    g_mutex_unlock(&copy_mutex);
    g_autoptr(json_object) message = json_object_new_object();
    doc_set_string(message, "command", options->command->name);
    request->row_limit =
        options->output.limit ? options->output.limit + 1 : 0; /* an extra row shows that there are more */
    doc_set_int(message, "stream_limit", (int64_t)request->row_limit);
    json_object *flags = doc_add_map(message, "flags");
    json_object_object_foreach (raw_flags, name, value)
        if (g_str_equal(name, "operands") || !command_flag(options->command, name)->is_local)
            doc_set(flags, name, json_object_get(value));
    if (request->connection.host->store)
        doc_set_string(flags, "store", request->connection.host->store);
    set_time_flag(request, "since", options->request.selection.since_ns, flags);
    set_time_flag(request, "until", options->request.selection.until_ns, flags);
    set_time_flag(request, "base-since", options->request.base.since_ns, flags);
    set_time_flag(request, "base-until", options->request.base.until_ns, flags);
    return ssh_connection_send(&request->connection, MESSAGE_COMMAND, message);
}

static int protocol_error(struct host_request *request, const char *why) {
    return error_set(&request->connection.failure, EPROTO, "%s", why);
}

static void add_columns(struct answer *answer, json_object *columns) {
    for (size_t i = 0; i < MIN(doc_length(columns), COLUMNS_MAX); i++) {
        json_object *entry = doc_at(columns, i);
        g_autofree char *key = g_strcanon(g_strdup(doc_string(entry, "key") ?: ""), G_CSET_a_2_z G_CSET_DIGITS, '_');
        struct column column = {g_intern_string(key), g_intern_string(doc_string(entry, "title")),
                                column_kind_named(doc_string(entry, "kind"))};
        g_array_append_val(answer->columns, column);
    }
}

static bool is_list_of(json_object *list, json_type type) {
    for (size_t i = 0; i < doc_length(list); i++)
        if (!json_object_is_type(doc_at(list, i), type))
            return false;
    return json_object_is_type(list, json_type_array);
}

static bool is_quality(json_object *quality) {
    return is_list_of(doc_get(quality, "notes"), json_type_string) &&
           is_list_of(doc_get(quality, "gaps"), json_type_object);
}

static void set_part(struct answer *answer, json_object **part, const char *key, json_object *value) {
    doc_set(answer->doc, key, *part = json_object_get(value));
}

static int parse_head(struct host_request *request, json_object *head) {
    json_object *doc = doc_get(head, "doc");
    if (request->answer || !is_quality(doc_get(doc, "quality")) ||
        !json_object_is_type(doc_get(doc, "window"), json_type_object))
        return protocol_error(request, "its answer makes no sense");
    struct answer *answer = request->answer = answer_new();
    set_part(answer, &answer->window, "window", doc_get(doc, "window"));
    set_part(answer, &answer->quality, "quality", doc_get(doc, "quality"));
    json_object_object_foreach (doc, key, value)
        if (!doc_get(answer->doc, key))
            doc_set(answer->doc, key, json_object_get(value));
    add_columns(answer, doc_get(head, "columns"));
    request->streams = doc_bool(head, "streams");
    return 0;
}

/* Handles one message, and returns its type. */
static int receive_message(struct host_request *request, const struct output_file *file) {
    g_autoptr(json_object) message = NULL;
    int type = ssh_connection_receive(&request->connection, &message);
    if (type == MESSAGE_ANSWER)
        return parse_head(request, message) ?: type;
    if (type == MESSAGE_ROWS && request->answer && is_list_of(doc_get(message, "rows"), json_type_object)) {
        json_object_put(request->batch);
        request->batch = json_object_get(doc_get(message, "rows"));
        request->batch_index = 0;
    } else if (type == MESSAGE_DATA && file && doc_string(message, "bytes")) {
        if (fd_write_all(file->fd, doc_string(message, "bytes"),
                         (size_t)json_object_get_string_len(doc_get(message, "bytes"))) < 0)
            return error_errno(&request->connection.failure, "cannot write to %s", file->path);
    } else if (type == MESSAGE_DONE) {
        request->done = g_steal_pointer(&message);
        if (request->answer && is_quality(doc_get(request->done, "quality")))
            set_part(request->answer, &request->answer->quality, "quality", doc_get(request->done, "quality"));
    } else if (type >= 0) {
        return protocol_error(request, "it sent a message that was not due");
    }
    return type;
}

static void renew_deadline(struct host_request *request) {
    request->connection.channel.deadline_ns = clock_now_ns() + request->connection.timeout_ns;
}

json_object *host_request_next_row(struct host_request *request) {
    while (request->batch_index >= doc_length(request->batch)) {
        if (request->streams)
            renew_deadline(request);
        if (request->done || receive_message(request, NULL) < 0)
            return NULL;
    }
    json_object *row = json_object_get(doc_at(request->batch, request->batch_index++));
    request->row_count++;
    /* A row of `runs` has the state of its host under that key. */
    if (json_object_object_get_ex(row, "host", NULL))
        doc_set(row, "host_state", json_object_get(doc_get(row, "host")));
    doc_set_string(row, "host", request->connection.host->label);
    doc_set_string(row, "role", request->connection.host->role);
    if (doc_get(row, "excess_ns") && doc_string(row, "command")) {
        const struct host *from = request->connection.host;
        g_autofree char *address = g_strconcat(from->user ?: "", from->user ? "@" : "", from->label, NULL),
                        *host = g_shell_quote(address),
                        *command = g_strconcat(doc_string(row, "command"), " --host ", host, NULL);
        doc_set_string(row, "command", command);
    }
    return row;
}

void host_request_skip_rows(struct host_request *request) {
    for (json_object *row; request->row_count <= request->row_limit && (row = host_request_next_row(request));)
        json_object_put(row);
}

static void receive_answer(struct host_request *request) {
    int type = receive_message(request, NULL);
    if (type >= 0 && type != MESSAGE_ANSWER)
        protocol_error(request, "it sent no answer");
    for (json_object *row;
         !request->connection.failure && !request->streams && (row = host_request_next_row(request));) {
        json_object_array_add(request->answer->rows, row);
        if (request->connection.channel.weight > ANSWER_WEIGHT_MAX)
            protocol_error(request, "its answer takes over about 2 GiB of memory; narrow the selection");
    }
}

static void receive_file(struct host_request *request, const struct command *command) {
    g_autoptr(output_file) file = NULL;
    request->answer = answer_new();
    int r = output_file_open(request->path, &file, &request->connection.failure);
    if (r == 0 && command->has_private_file)
        output_file_make_private(file);
    for (; r >= 0 && !request->done; renew_deadline(request))
        r = receive_message(request, file);
    if (r >= 0)
        output_file_commit(file, NULL, &request->connection.failure);
}

void host_request_run(struct host_request *request, const struct options *options) {
    const struct command *command = options->command;
    int r = host_request_send_command(request, options);
    if (r == 0 && command_is_query(command))
        receive_answer(request);
    else if (r == 0 && command->remote == REMOTE_FILE)
        receive_file(request, command);
    else if (r == 0 && receive_message(request, NULL) >= 0 && !request->done)
        protocol_error(request, "it sent a message that was not due");
    if (!request->streams)
        ssh_connection_close(&request->connection);
}

void host_request_clear(struct host_request *request) {
    ssh_connection_close(&request->connection);
    json_object_put(request->connection.clock_reply);
    g_clear_error(&request->connection.failure);
    answer_free(request->answer);
    json_object_put(request->batch);
    json_object_put(request->done);
    g_free(request->path);
}
