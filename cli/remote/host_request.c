#include "cli/remote/host_request.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/common/output_file.h"

#define ANSWER_WEIGHT_MAX (2 * GIB)
enum {
    COLUMNS_MAX = 100
};

/* Times are read here, in the user's own zone, and put on the host's clock. */
static void set_moment(const struct host_request *call, const char *name, int64_t time_ns, json_object *flags) {
    g_autofree char *time =
        clock_format_rfc3339(CLAMP(time_ns, 0, INT64_MAX / 2) + ssh_connection_correction_ns(&call->connection));
    if (doc_get(flags, name))
        doc_set_string(flags, name, time);
}

int host_request_send_command(struct host_request *call, const struct options *options) {
    static GMutex copying; /* each host has a thread */
    g_mutex_lock(&copying);
    g_autoptr(json_object) typed = doc_copy(options->typed);
    g_mutex_unlock(&copying);
    g_autoptr(json_object) message = json_object_new_object();
    doc_set_string(message, "command", options->command->name);
    call->row_limit = options->output.limit ? options->output.limit + 1 : 0; /* the last tells that there are more */
    doc_set_int(message, "stream_limit", (int64_t)call->row_limit);
    json_object *flags = doc_add_map(message, "flags");
    json_object_object_foreach (typed, name, value)
        if (g_str_equal(name, "operands") || !command_flag(options->command, name)->is_local)
            doc_set(flags, name, json_object_get(value));
    if (call->connection.host->store)
        doc_set_string(flags, "store", call->connection.host->store);
    set_moment(call, "since", options->request.selection.since_ns, flags);
    set_moment(call, "until", options->request.selection.until_ns, flags);
    return ssh_connection_send(&call->connection, MESSAGE_COMMAND, message);
}

static int refuse(struct host_request *call, const char *why) {
    return error_set(&call->connection.failure, EPROTO, "%s", why);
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

static int take_head(struct host_request *call, json_object *head) {
    json_object *doc = doc_get(head, "doc");
    if (call->answer || !is_quality(doc_get(doc, "quality")) ||
        !json_object_is_type(doc_get(doc, "window"), json_type_object))
        return refuse(call, "its answer makes no sense");
    struct answer *answer = call->answer = answer_new();
    set_part(answer, &answer->window, "window", doc_get(doc, "window"));
    set_part(answer, &answer->quality, "quality", doc_get(doc, "quality"));
    json_object_object_foreach (doc, key, value)
        if (!doc_get(answer->doc, key))
            doc_set(answer->doc, key, json_object_get(value));
    add_columns(answer, doc_get(head, "columns"));
    call->streams = doc_bool(head, "streams");
    return 0;
}

/* Takes in one message. Returns its type. */
static int advance(struct host_request *call, const struct output_file *file) {
    g_autoptr(json_object) message = NULL;
    int type = ssh_connection_receive(&call->connection, &message);
    if (type == MESSAGE_ANSWER)
        return take_head(call, message) ?: type;
    if (type == MESSAGE_ROWS && call->answer && is_list_of(doc_get(message, "rows"), json_type_object)) {
        json_object_put(call->batch);
        call->batch = json_object_get(doc_get(message, "rows"));
        call->taken = 0;
    } else if (type == MESSAGE_DATA && file && doc_string(message, "bytes")) {
        if (fd_write_all(file->fd, doc_string(message, "bytes"),
                         (size_t)json_object_get_string_len(doc_get(message, "bytes"))) < 0)
            return error_errno(&call->connection.failure, "cannot write to %s", file->path);
    } else if (type == MESSAGE_DONE) {
        call->done = g_steal_pointer(&message);
        if (call->answer && is_quality(doc_get(call->done, "quality")))
            set_part(call->answer, &call->answer->quality, "quality", doc_get(call->done, "quality"));
    } else if (type >= 0) {
        return refuse(call, "it sent a message that was not due");
    }
    return type;
}

static void renew_deadline(struct host_request *call) {
    call->connection.channel.deadline_ns = clock_now_ns() + call->connection.timeout_ns;
}

json_object *host_request_next_row(struct host_request *call) {
    while (call->taken >= doc_length(call->batch)) {
        if (call->streams)
            renew_deadline(call);
        if (call->done || advance(call, NULL) < 0)
            return NULL;
    }
    json_object *row = json_object_get(doc_at(call->batch, call->taken++));
    call->row_count++;
    /* A row of `runs` has the state of its host under that key. */
    if (json_object_object_get_ex(row, "host", NULL))
        doc_set(row, "host_state", json_object_get(doc_get(row, "host")));
    doc_set_string(row, "host", call->connection.host->label);
    doc_set_string(row, "role", call->connection.host->role);
    return row;
}

void host_request_skip_rows(struct host_request *call) {
    for (json_object *row; call->row_count <= call->row_limit && (row = host_request_next_row(call));)
        json_object_put(row);
}

static void take_answer(struct host_request *call) {
    int type = advance(call, NULL);
    if (type >= 0 && type != MESSAGE_ANSWER)
        refuse(call, "it sent no answer");
    for (json_object *row; !call->connection.failure && !call->streams && (row = host_request_next_row(call));) {
        json_object_array_add(call->answer->rows, row);
        if (call->connection.channel.weight > ANSWER_WEIGHT_MAX)
            refuse(call, "its answer takes over about 2 GiB of memory; narrow the selection");
    }
}

static void take_file(struct host_request *call, const struct command *command) {
    g_autoptr(output_file) file = NULL;
    call->answer = answer_new();
    int r = output_file_open(call->path, &file, &call->connection.failure);
    if (r == 0 && command->has_private_file)
        output_file_make_private(file);
    for (; r >= 0 && !call->done; renew_deadline(call))
        r = advance(call, file);
    if (r >= 0)
        output_file_commit(file, NULL, &call->connection.failure);
}

void host_request_make(struct host_request *call, const struct options *options) {
    const struct command *command = options->command;
    int r = host_request_send_command(call, options);
    if (r == 0 && command_is_query(command))
        take_answer(call);
    else if (r == 0 && command->remote == REMOTE_FILE)
        take_file(call, command);
    else if (r == 0 && advance(call, NULL) >= 0 && !call->done)
        refuse(call, "it sent a message that was not due");
    if (!call->streams)
        ssh_connection_close(&call->connection);
}

void host_request_clear(struct host_request *call) {
    ssh_connection_close(&call->connection);
    json_object_put(call->connection.greeting);
    g_clear_error(&call->connection.failure);
    answer_free(call->answer);
    json_object_put(call->batch);
    json_object_put(call->done);
    g_free(call->path);
}
