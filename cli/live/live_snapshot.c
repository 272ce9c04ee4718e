#include "cli/live/live_snapshot.h"

#include <malloc.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "base/typed_time.h"
#include "base/units.h"
#include "cli/render/text_output.h"
#include "query/answer/quality_text.h"
#include "query/contention/contention.h"
#include "query/plan/selection.h"
#include "query/sched/sched.h"

#define DEFAULT_WINDOW_NS (5 * NS_PER_S)
#define WINDOW_MIN_NS (2 * NS_PER_S)
#define WINDOW_MAX_NS (600 * NS_PER_S)

/* A daemon writes twice a second. It is not asked to, since that would disturb what it measures. */
#define STALE_NS (2500 * NS_PER_MS)
enum {
    CODE_ROWS = 200,
    LINE_ROWS = 20
};

int live_snapshot_window(json_object *request, int64_t *ret_ns, GError **error) {
    *ret_ns = DEFAULT_WINDOW_NS;
    int r = request_duration(request, "window", ret_ns, error);
    if (r == 0 && (*ret_ns < WINDOW_MIN_NS || *ret_ns > WINDOW_MAX_NS))
        return error_set(error, ERROR_USAGE, "--window: '%s' is not from 2s to 10m", doc_string(request, "window"));
    return r;
}

static bool is_fresh(const struct answer *answer, int64_t now_ns) {
    int64_t end_ns = 0;
    const char *end = doc_string(answer->window, "end");
    return end && parse_time(end, now_ns, &end_ns, NULL) == 0 && now_ns - end_ns < STALE_NS;
}

static void describe_cores(const struct answer *sched, bool of_some_tasks, json_object *snapshot) {
    json_object *cores = doc_add_list(snapshot, "cores");
    doc_set_bool(snapshot, "of_some_tasks", of_some_tasks);
    doc_set_bool(snapshot, "has_switches", doc_get(sched->window, "end"));
    for (size_t i = 0; i < doc_length(sched->rows); i++) {
        json_object *row = doc_at(sched->rows, i), *core = doc_append_map(cores);
        double recorded_ns = doc_double(row, "recorded_ns");
        DOC_SHARE(core, row, "cpu", "delay_p99_ns");
        row_set_share(core, "switches_per_s", doc_double(row, "switches") * NS_PER_S, recorded_ns);
        if (of_some_tasks)
            row_set_share(core, "load", doc_double(row, "running_ns"), recorded_ns);
        else
            doc_set(core, "load", json_object_get(doc_get(row, "busy_share")));
    }
}

static void describe_code(const struct answer *top, json_object *snapshot) {
    json_object *rows = doc_add_list(snapshot, "code");
    for (size_t i = 0; i < MIN(doc_length(top->rows), CODE_ROWS); i++)
        json_object_array_add(rows, json_object_get(doc_at(top->rows, i)));
    doc_set_int(snapshot, "code_count", (int64_t)doc_length(top->rows));
    answer_describe_columns(top, doc_add_list(snapshot, "columns"));
    DOC_SHARE(snapshot, top->quality, "samples", "sample_event");
}

static void describe_lines(const struct answer *contention, json_object *snapshot) {
    json_object *lines = doc_add_list(snapshot, "lines");
    DOC_SHARE(snapshot, contention->doc, "verdict");
    doc_set_int(snapshot, "line_count", (int64_t)doc_length(contention->rows));
    for (size_t i = 0; i < MIN(doc_length(contention->rows), LINE_ROWS); i++) {
        json_object *row = doc_at(contention->rows, i), *line = doc_append_map(lines);
        json_object *accesses = doc_get(row, "accesses");
        ROWS_SORT(accesses, "-hitm", "-samples");
        DOC_SHARE(line, row, "kind", "share", "symbol", "address");
        DOC_SHARE(line, doc_at(accesses, 0), "function");
    }
}

/* In the words of the other commands. */
static void add_notes(const struct answer *answer, struct answer *all) {
    g_autoptr(GPtrArray) caveats = caveats_of(answer->quality);
    for (unsigned i = 0; i < caveats->len; i++)
        answer_note(all, "note: %s", (const char *)caveats->pdata[i]);
}

static int take(json_object *request, struct top_names *names, bool is_first, json_object *snapshot, GError **error) {
    int64_t window_ns = 0, now_ns = clock_read_ns(CLOCK_REALTIME);
    int r = live_snapshot_window(request, &window_ns, error);
    if (r != 0)
        return r;
    g_autoptr(json_object) query = doc_copy(request);
    g_autofree char *since = clock_format_rfc3339(now_ns - window_ns);
    doc_set_string(query, "since", since);
    doc_set_bool(query, "whole-store", true);
    g_autoptr(answer) top = answer_new(), sched = answer_new(), contention = answer_new(), all = answer_new();
    g_autoptr(GError) cause = NULL;
    r = query_top_again(query, names, top, &cause);
    doc_set_string(query, "by", "cpu");
    r = r ?: query_sched(query, sched, &cause) ?: query_contention(query, contention, &cause);
    bool is_recording = is_fresh(top, now_ns) || is_fresh(sched, now_ns);
    /* Without a daemon, it is no mistake that the store or a process is not there. */
    bool has_seen_window = doc_get(top->window, "end") || doc_length(doc_get(top->quality, "notes"));
    r = !is_recording && (r == -ENOENT || (r == -ESRCH && has_seen_window)) ? 0 : r;
    if (r != 0 && is_first) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return r;
    }
    doc_set_bool(snapshot, "recording", is_recording);
    doc_set_string(snapshot, "store", doc_string(request, "store"));
    doc_set_string(snapshot, "problem", r != 0 ? cause->message : NULL);
    if (r != 0 || !is_recording)
        return 0;
    struct selection selection = {0};
    bool of_some_tasks = selection_parse(query, &selection, NULL) == 0 && selection_names_tasks(&selection);
    selection_clear(&selection);
    DOC_SHARE(snapshot, top->window, "host");
    doc_set_int(snapshot, "duration_ns",
                MAX(doc_int(top->window, "duration_ns"), doc_int(sched->window, "duration_ns")));
    doc_set_int(snapshot, "lost_events", doc_int(top->quality, "lost_events") + doc_int(sched->quality, "lost_events"));
    describe_cores(sched, of_some_tasks, snapshot);
    describe_code(top, snapshot);
    describe_lines(contention, snapshot);
    add_notes(sched, all);
    add_notes(top, all);
    DOC_SHARE(snapshot, all->quality, "notes");
    return 0;
}

int live_snapshot_take(json_object *request, struct top_names *names, bool is_first, json_object *snapshot,
                       GError **error) {
    int r = take(request, names, is_first, snapshot, error);
    /* Each thread's arena would otherwise stay as large as the busiest moment made it. */
    malloc_trim(0);
    return r;
}
