#include "cli/remote/host_request.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/common/output_file.h"
#include "query/answer/request.h"

#define ANSWER_WEIGHT_MAX (2 * GIB)
enum {
    COLUMNS_MAX = 100
};

/* Times are read here, in the user's own zone, and put on the host's clock. */
int visit_send_command(struct visit *visit, const struct command *command, json_object *request) {
    g_autoptr(json_object) message = json_object_new_object();
    doc_set_string(message, "command", command->name);
    uint64_t limit = 0;
    request_number(request, "limit", 0, UINT32_MAX, &limit, NULL);
    visit->row_limit = limit ? limit + 1 : 0; /* the last tells that there are more */
    doc_set_int(message, "stream_limit", (int64_t)visit->row_limit);
    json_object *flags = doc_add_map(message, "flags");
    json_object_object_foreach (request, key, value) {
        const struct flag *flag = command_flag(command, key);
        if (g_str_equal(key, "operands") || (flag && !flag->is_local))
            doc_set(flags, key, json_object_get(value));
    }
    if (visit->link.host->store)
        doc_set_string(flags, "store", visit->link.host->store);
    static const char *const moments[][2] = {{"since", "since_ns"}, {"until", "until_ns"}};
    for (size_t i = 0; i < G_N_ELEMENTS(moments); i++) {
        g_autofree char *time = clock_format_rfc3339(CLAMP(doc_int(request, moments[i][1]), 0, INT64_MAX / 2) +
                                                     link_correction_ns(&visit->link));
        if (doc_get(flags, moments[i][0]))
            doc_set_string(flags, moments[i][0], time);
    }
    return link_send(&visit->link, MESSAGE_COMMAND, message);
}

static int refuse(struct visit *visit, const char *why) {
    return error_set(&visit->link.failure, EPROTO, "%s", why);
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

static int take_head(struct visit *visit, json_object *head) {
    json_object *doc = doc_get(head, "doc");
    if (visit->answer || !is_quality(doc_get(doc, "quality")) ||
        !json_object_is_type(doc_get(doc, "window"), json_type_object))
        return refuse(visit, "its answer makes no sense");
    struct answer *answer = visit->answer = answer_new();
    set_part(answer, &answer->window, "window", doc_get(doc, "window"));
    set_part(answer, &answer->quality, "quality", doc_get(doc, "quality"));
    json_object_object_foreach (doc, key, value)
        if (!doc_get(answer->doc, key))
            doc_set(answer->doc, key, json_object_get(value));
    add_columns(answer, doc_get(head, "columns"));
    visit->streams = doc_bool(head, "streams");
    return 0;
}

/* Takes in one message. Returns its type. */
static int advance(struct visit *visit, const struct output_file *file) {
    g_autoptr(json_object) message = NULL;
    int type = link_receive(&visit->link, &message);
    if (type == MESSAGE_ANSWER)
        return take_head(visit, message) ?: type;
    if (type == MESSAGE_ROWS && visit->answer && is_list_of(doc_get(message, "rows"), json_type_object)) {
        json_object_put(visit->batch);
        visit->batch = json_object_get(doc_get(message, "rows"));
        visit->taken = 0;
    } else if (type == MESSAGE_DATA && file && doc_string(message, "bytes")) {
        if (fd_write_all(file->fd, doc_string(message, "bytes"),
                         (size_t)json_object_get_string_len(doc_get(message, "bytes"))) < 0)
            return error_errno(&visit->link.failure, "cannot write to %s", file->path);
    } else if (type == MESSAGE_DONE) {
        visit->done = g_steal_pointer(&message);
        if (visit->answer && is_quality(doc_get(visit->done, "quality")))
            set_part(visit->answer, &visit->answer->quality, "quality", doc_get(visit->done, "quality"));
    } else if (type >= 0) {
        return refuse(visit, "it sent a message that was not due");
    }
    return type;
}

static void renew_deadline(struct visit *visit) {
    visit->link.channel.deadline_ns = clock_now_ns() + visit->link.timeout_ns;
}

json_object *visit_next_row(struct visit *visit) {
    while (visit->taken >= doc_length(visit->batch)) {
        if (visit->streams)
            renew_deadline(visit);
        if (visit->done || advance(visit, NULL) < 0)
            return NULL;
    }
    json_object *row = json_object_get(doc_at(visit->batch, visit->taken++));
    visit->row_count++;
    /* A row of `runs` has the state of its host under that key. */
    if (json_object_object_get_ex(row, "host", NULL))
        doc_set(row, "host_state", json_object_get(doc_get(row, "host")));
    doc_set_string(row, "host", visit->link.host->label);
    doc_set_string(row, "role", visit->link.host->role);
    return row;
}

void visit_skip_rows(struct visit *visit) {
    for (json_object *row; visit->row_count <= visit->row_limit && (row = visit_next_row(visit));)
        json_object_put(row);
}

static void take_answer(struct visit *visit) {
    int type = advance(visit, NULL);
    if (type >= 0 && type != MESSAGE_ANSWER)
        refuse(visit, "it sent no answer");
    for (json_object *row; !visit->link.failure && !visit->streams && (row = visit_next_row(visit));) {
        json_object_array_add(visit->answer->rows, row);
        if (visit->link.channel.weight > ANSWER_WEIGHT_MAX)
            refuse(visit, "its answer takes over about 2 GiB of memory; narrow the selection");
    }
}

static void take_file(struct visit *visit, const struct command *command) {
    g_autoptr(output_file) file = NULL;
    visit->answer = answer_new();
    int r = output_file_open(visit->path, &file, &visit->link.failure);
    if (r == 0 && command->has_private_file)
        output_file_make_private(file);
    for (; r >= 0 && !visit->done; renew_deadline(visit))
        r = advance(visit, file);
    if (r >= 0)
        output_file_commit(file, NULL, &visit->link.failure);
}

void visit_make(struct visit *visit, const struct command *command, json_object *request) {
    int r = visit_send_command(visit, command, request);
    if (r == 0 && command->analyse)
        take_answer(visit);
    else if (r == 0 && command->remote == REMOTE_FILE)
        take_file(visit, command);
    else if (r == 0 && advance(visit, NULL) >= 0 && !visit->done)
        refuse(visit, "it sent a message that was not due");
    if (!visit->streams)
        link_close(&visit->link);
}

void visit_clear(struct visit *visit) {
    link_close(&visit->link);
    json_object_put(visit->link.greeting);
    g_clear_error(&visit->link.failure);
    answer_free(visit->answer);
    json_object_put(visit->batch);
    json_object_put(visit->done);
    g_free(visit->path);
}
