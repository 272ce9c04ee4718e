#include "cli/remote/merge_hosts.h"

#include "base/typed_time.h"
#include "base/units.h"

struct merged_stream {
    struct row_stream stream;
    struct answer *answer;
    struct host_request *requests;
    unsigned count;
    int64_t start_ns;
    json_object **heads; /* each host's next row */
    int64_t *shifts_ns;  /* from its window to the answer's */
};

static bool has_answered(const struct host_request *request) {
    return request->answer && (!request->connection.failure || request->streams);
}

/* The start or end of a host's window, on our clock; 0 if it has none. */
static int64_t window_time_ns(const struct host_request *request, const char *key) {
    const char *text = has_answered(request) ? doc_string(request->answer->window, key) : NULL;
    int64_t ns = 0;
    return text && parse_time(text, 0, &ns, NULL) == 0
               ? CLAMP(ns, 1, INT64_MAX / 4) - ssh_connection_correction_ns(&request->connection)
               : 0;
}

/* The offset of a host's window from `start_ns`, where the merged window starts. */
static int64_t shift_of(const struct host_request *request, int64_t start_ns) {
    int64_t own_ns = window_time_ns(request, "start");
    return own_ns ? own_ns - start_ns : 0;
}

/* Returns the start of the merged window. */
static int64_t set_union_window(struct answer *answer, const struct host_request *requests, unsigned count) {
    int64_t start_ns = INT64_MAX, end_ns = 0;
    for (const struct host_request *request = requests; request < requests + count; request++) {
        start_ns = MIN(start_ns, window_time_ns(request, "start") ?: INT64_MAX);
        end_ns = MAX(end_ns, window_time_ns(request, "end"));
    }
    if (start_ns <= end_ns)
        answer_set_window(answer, start_ns, end_ns);
    return start_ns;
}

/* Interval rows with equal times would otherwise seem simultaneous on all hosts. */
static void note_start_skew(struct answer *answer, const struct host_request *requests, unsigned count,
                            int64_t start_ns) {
    int64_t latest_ns = 0;
    for (const struct host_request *request = requests; request < requests + count; request++)
        latest_ns = MAX(latest_ns, shift_of(request, start_ns));
    g_autofree char *apart = format_duration(latest_ns);
    if (latest_ns && doc_get(doc_at(answer->rows, 0), "time_ns"))
        answer_note(answer, "times count from each host's own window, and those start up to %s apart", apart);
}

static void add_quality(struct answer *answer, const struct host_request *request, int64_t start_ns) {
    json_object *quality = request->answer->quality, *gaps = doc_get(quality, "gaps"),
                *notes = doc_get(quality, "notes");
    const char *label = request->connection.host->label;
    static const char *const counts[] = {"lost_events",     "truncated_stacks", "unresolved_frames", "samples",
                                         "unseen_switches", "unseen_ns",        "lost_marks"};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        if (doc_get(quality, counts[i]))
            row_add(answer->quality, counts[i], doc_int(quality, counts[i]));
    if (doc_int(quality, "resolution_ns") > doc_int(answer->quality, "resolution_ns"))
        DOC_SHARE(answer->quality, quality, "resolution_ns");
    answer_add_sample_events(answer, doc_string(quality, "sample_event"));
    int64_t shift_ns = shift_of(request, start_ns);
    for (size_t i = 0; i < doc_length(gaps); i++) {
        json_object *gap = doc_copy(doc_at(gaps, i));
        doc_set_string(gap, "host", label);
        row_add(gap, "time_ns", shift_ns);
        json_object_array_add(doc_get(answer->quality, "gaps"), gap);
    }
    for (size_t i = 0; i < doc_length(notes); i++)
        answer_note(answer, "%s: %s", label, json_object_get_string(doc_at(notes, i)));
}

static void describe_host(const struct host_request *request, json_object *entry) {
    const struct ssh_connection *connection = &request->connection;
    doc_set(entry, "window", NULL);
    doc_set(entry, "quality", NULL);
    if (has_answered(request)) {
        json_object_object_foreach (request->answer->doc, key, value)
            if (value != request->answer->rows)
                doc_set(entry, key, json_object_get(value));
    }
    doc_set_string(entry, "host", connection->host->label);
    doc_set_string(entry, "role", connection->host->role);
    doc_set_string(entry, "error", connection->failure ? connection->failure->message : NULL);
    doc_set_string(entry, "version", doc_string(connection->clock_reply, "release"));
    doc_set(entry, "clock_offset_ns", connection->clock_reply ? json_object_new_int64(connection->offset_ns) : NULL);
    doc_set(entry, "round_trip_ns", connection->clock_reply ? json_object_new_int64(connection->round_trip_ns) : NULL);
}

static json_object *read_shifted_row(struct merged_stream *merged, unsigned index) {
    json_object *row = has_answered(&merged->requests[index]) ? host_request_next_row(&merged->requests[index]) : NULL;
    if (row)
        row_add(row, "time_ns", merged->shifts_ns[index]);
    return row;
}

static void skip_rest(struct row_stream *stream) {
    struct merged_stream *merged = (struct merged_stream *)stream;
    for (struct host_request *request = merged->requests; request < merged->requests + merged->count; request++) {
        if (!has_answered(request))
            continue;
        host_request_skip_rows(request);
        add_quality(merged->answer, request, merged->start_ns);
    }
}

static json_object *next_row(struct row_stream *stream) {
    struct merged_stream *merged = (struct merged_stream *)stream;
    json_object **earliest = NULL;
    for (json_object **head = merged->heads; head < merged->heads + merged->count; head++)
        earliest = *head && (!earliest || doc_int(*head, "time_ns") < doc_int(*earliest, "time_ns")) ? head : earliest;
    if (!earliest) {
        skip_rest(stream);
        return NULL;
    }
    json_object *row = *earliest;
    *earliest = read_shifted_row(merged, (unsigned)(earliest - merged->heads));
    return row;
}

static void stream_free(struct row_stream *stream) {
    struct merged_stream *merged = (struct merged_stream *)stream;
    for (unsigned i = 0; i < merged->count; i++)
        json_object_put(merged->heads[i]);
    g_free(merged->heads);
    g_free(merged->shifts_ns);
    g_free(merged);
}

static void merge_streams(struct answer *answer, struct host_request *requests, unsigned count, int64_t start_ns) {
    struct merged_stream *merged = g_new(struct merged_stream, 1);
    *merged = (struct merged_stream){{next_row, skip_rest, stream_free},
                                     answer,
                                     requests,
                                     count,
                                     start_ns,
                                     g_new0(json_object *, count),
                                     g_new0(int64_t, count)};
    answer->stream = &merged->stream;
    for (unsigned i = 0; i < count; i++) {
        merged->shifts_ns[i] = shift_of(&requests[i], start_ns);
        merged->heads[i] = read_shifted_row(merged, i);
    }
}

static void copy_single_answer(struct answer *answer, const struct answer *only) {
    json_object_object_foreach (only->doc, key, value)
        if (value != only->rows && value != only->quality)
            doc_set(answer->doc, key, json_object_get(value));
    answer->window = only->window;
}

struct answer *merge_hosts_answer(struct host_request *requests, unsigned count) {
    struct answer *answer = answer_new();
    const struct host_request *first = NULL;
    for (unsigned i = count; i-- > 0;)
        first = has_answered(&requests[i]) ? &requests[i] : first;
    int64_t start_ns = set_union_window(answer, requests, count);
    ANSWER_COLUMNS(answer, {"host", "HOST"}, {"role", "ROLE", COLUMN_REMARK});
    if (first)
        g_array_append_vals(answer->columns, first->answer->columns->data, first->answer->columns->len);
    if (first && count == 1)
        copy_single_answer(answer, first->answer);
    json_object *hosts = doc_add_list(answer->doc, "hosts");
    for (const struct host_request *request = requests; request < requests + count; request++) {
        describe_host(request, doc_append_map(hosts));
        for (size_t i = 0; has_answered(request) && i < doc_length(request->answer->rows); i++)
            json_object_array_add(answer->rows, json_object_get(doc_at(request->answer->rows, i)));
        if (has_answered(request) && !request->streams && count > 1)
            add_quality(answer, request, start_ns);
    }
    note_start_skew(answer, requests, count, start_ns);
    if (first && first->streams)
        merge_streams(answer, requests, count, start_ns);
    else if (first && count == 1)
        doc_set(answer->doc, "quality", answer->quality = json_object_get(first->answer->quality));
    return answer;
}
