#include "cli/remote/merge_hosts.h"

#include "base/clock.h"
#include "base/typed_time.h"
#include "base/units.h"

struct cluster_stream {
    struct row_stream stream;
    struct answer *answer;
    struct host_request *calls;
    unsigned count;
    int64_t start_ns;
    json_object **heads; /* each host's next row */
    int64_t *shifts_ns;  /* from its window to the answer's */
};

static bool has_answered(const struct host_request *call) {
    return call->answer && (!call->connection.failure || call->streams);
}

/* An end of its window on our clock; 0 if it has none. */
static int64_t moment_of(const struct host_request *call, const char *key) {
    const char *text = has_answered(call) ? doc_string(call->answer->window, key) : NULL;
    int64_t ns = 0;
    return text && parse_time(text, 0, &ns, NULL) == 0
               ? CLAMP(ns, 1, INT64_MAX / 4) - ssh_connection_correction_ns(&call->connection)
               : 0;
}

/* From its window's start to the answer's. */
static int64_t shift_of(const struct host_request *call, int64_t start_ns) {
    int64_t own_ns = moment_of(call, "start");
    return own_ns ? own_ns - start_ns : 0;
}

/* Returns its start. */
static int64_t span_windows(struct answer *answer, const struct host_request *calls, unsigned count) {
    int64_t start_ns = INT64_MAX, end_ns = 0;
    for (const struct host_request *call = calls; call < calls + count; call++) {
        start_ns = MIN(start_ns, moment_of(call, "start") ?: INT64_MAX);
        end_ns = MAX(end_ns, moment_of(call, "end"));
    }
    if (start_ns <= end_ns)
        answer_set_window(answer, start_ns, end_ns);
    return start_ns;
}

/* Rows of intervals look as if they were of the same time on each host. */
static void note_starts(struct answer *answer, const struct host_request *calls, unsigned count, int64_t start_ns) {
    int64_t latest_ns = 0;
    for (const struct host_request *call = calls; call < calls + count; call++)
        latest_ns = MAX(latest_ns, shift_of(call, start_ns));
    g_autofree char *apart = format_duration(latest_ns);
    if (latest_ns && doc_get(doc_at(answer->rows, 0), "time_ns"))
        answer_note(answer, "times count from each host's own window, and those start up to %s apart", apart);
}

static void add_quality(struct answer *answer, const struct host_request *call, int64_t start_ns) {
    json_object *quality = call->answer->quality, *gaps = doc_get(quality, "gaps"), *notes = doc_get(quality, "notes");
    const char *label = call->connection.host->label;
    static const char *const counts[] = {"lost_events",     "truncated_stacks", "unresolved_frames", "samples",
                                         "unseen_switches", "unseen_ns",        "lost_marks"};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        if (doc_get(quality, counts[i]))
            row_add(answer->quality, counts[i], doc_int(quality, counts[i]));
    answer_add_sample_events(answer, doc_string(quality, "sample_event"));
    int64_t shift_ns = shift_of(call, start_ns);
    for (size_t i = 0; i < doc_length(gaps); i++) {
        json_object *gap = doc_copy(doc_at(gaps, i));
        doc_set_string(gap, "host", label);
        row_add(gap, "time_ns", shift_ns);
        json_object_array_add(doc_get(answer->quality, "gaps"), gap);
    }
    for (size_t i = 0; i < doc_length(notes); i++)
        answer_note(answer, "%s: %s", label, json_object_get_string(doc_at(notes, i)));
}

static void describe_host(const struct host_request *call, json_object *entry) {
    const struct ssh_connection *connection = &call->connection;
    doc_set(entry, "window", NULL);
    doc_set(entry, "quality", NULL);
    if (has_answered(call)) {
        json_object_object_foreach (call->answer->doc, key, value)
            if (value != call->answer->rows)
                doc_set(entry, key, json_object_get(value));
    }
    doc_set_string(entry, "host", connection->host->label);
    doc_set_string(entry, "role", connection->host->role);
    doc_set_string(entry, "error", connection->failure ? connection->failure->message : NULL);
    doc_set_string(entry, "version", doc_string(connection->greeting, "release"));
    doc_set(entry, "clock_offset_ns", connection->greeting ? json_object_new_int64(connection->offset_ns) : NULL);
    doc_set(entry, "round_trip_ns", connection->greeting ? json_object_new_int64(connection->trip_ns) : NULL);
}

static json_object *take_head(struct cluster_stream *cluster, unsigned index) {
    json_object *row = has_answered(&cluster->calls[index]) ? host_request_next_row(&cluster->calls[index]) : NULL;
    if (row)
        row_add(row, "time_ns", cluster->shifts_ns[index]);
    return row;
}

static void skip_rest(struct row_stream *stream) {
    struct cluster_stream *cluster = (struct cluster_stream *)stream;
    for (struct host_request *call = cluster->calls; call < cluster->calls + cluster->count; call++) {
        if (!has_answered(call))
            continue;
        host_request_skip_rows(call);
        add_quality(cluster->answer, call, cluster->start_ns);
    }
}

static json_object *next_row(struct row_stream *stream) {
    struct cluster_stream *cluster = (struct cluster_stream *)stream;
    json_object **earliest = NULL;
    for (json_object **head = cluster->heads; head < cluster->heads + cluster->count; head++)
        earliest = *head && (!earliest || doc_int(*head, "time_ns") < doc_int(*earliest, "time_ns")) ? head : earliest;
    if (!earliest) {
        skip_rest(stream);
        return NULL;
    }
    json_object *row = *earliest;
    *earliest = take_head(cluster, (unsigned)(earliest - cluster->heads));
    return row;
}

static void stream_free(struct row_stream *stream) {
    struct cluster_stream *cluster = (struct cluster_stream *)stream;
    for (unsigned i = 0; i < cluster->count; i++)
        json_object_put(cluster->heads[i]);
    g_free(cluster->heads);
    g_free(cluster->shifts_ns);
    g_free(cluster);
}

static void merge_streams(struct answer *answer, struct host_request *calls, unsigned count, int64_t start_ns) {
    struct cluster_stream *cluster = g_new(struct cluster_stream, 1);
    *cluster = (struct cluster_stream){{next_row, skip_rest, stream_free},
                                       answer,
                                       calls,
                                       count,
                                       start_ns,
                                       g_new0(json_object *, count),
                                       g_new0(int64_t, count)};
    answer->stream = &cluster->stream;
    for (unsigned i = 0; i < count; i++) {
        cluster->shifts_ns[i] = shift_of(&calls[i], start_ns);
        cluster->heads[i] = take_head(cluster, i);
    }
}

static void adopt(struct answer *answer, const struct answer *only) {
    json_object_object_foreach (only->doc, key, value)
        if (value != only->rows && value != only->quality)
            doc_set(answer->doc, key, json_object_get(value));
    answer->window = only->window;
}

struct answer *merge_hosts_answer(struct host_request *calls, unsigned count) {
    struct answer *answer = answer_new();
    const struct host_request *first = NULL;
    for (unsigned i = count; i-- > 0;)
        first = has_answered(&calls[i]) ? &calls[i] : first;
    int64_t start_ns = span_windows(answer, calls, count);
    ANSWER_COLUMNS(answer, {"host", "HOST"}, {"role", "ROLE", COLUMN_REMARK});
    if (first)
        g_array_append_vals(answer->columns, first->answer->columns->data, first->answer->columns->len);
    if (first && count == 1)
        adopt(answer, first->answer);
    json_object *hosts = doc_add_list(answer->doc, "hosts");
    for (const struct host_request *call = calls; call < calls + count; call++) {
        describe_host(call, doc_append_map(hosts));
        for (size_t i = 0; has_answered(call) && i < doc_length(call->answer->rows); i++)
            json_object_array_add(answer->rows, json_object_get(doc_at(call->answer->rows, i)));
        if (has_answered(call) && !call->streams && count > 1)
            add_quality(answer, call, start_ns);
    }
    note_starts(answer, calls, count, start_ns);
    if (first && first->streams)
        merge_streams(answer, calls, count, start_ns);
    else if (first && count == 1)
        doc_set(answer->doc, "quality", answer->quality = json_object_get(first->answer->quality));
    return answer;
}
