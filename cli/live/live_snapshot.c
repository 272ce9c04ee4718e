#include "cli/live/live_snapshot.h"

#include <malloc.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/typed_time.h"
#include "query/answer/quality_text.h"
#include "query/contention/advice.h"
#include "query/contention/contention.h"
#include "query/profile/top_answer.h"
#include "query/sched/sched.h"

#define WINDOW_MIN_NS (2 * NS_PER_S)
#define WINDOW_MAX_NS (600 * NS_PER_S)

/* The daemon writes twice a second. No flush is requested, since that would disturb the measurement. */
#define STALE_NS (2500 * NS_PER_MS)
enum {
    CODE_ROWS = 200,
    LINE_ROWS = 20
};

int live_snapshot_check_window(const struct options *options, GError **error) {
    if (options->live.window_ns < WINDOW_MIN_NS || options->live.window_ns > WINDOW_MAX_NS)
        return error_set(error, ERROR_USAGE, "--window: '%s' is not from 2s to 10m", options_text(options, "window"));
    return 0;
}

static bool is_fresh(const struct answer *answer, int64_t now_ns) {
    int64_t end_ns = 0;
    const char *end = doc_string(answer->window, "end");
    return end && parse_time(end, now_ns, &end_ns, NULL) == 0 && now_ns - end_ns < STALE_NS;
}

static void describe_cpus(const struct sched_result *sched, bool of_some_tasks, json_object *snapshot) {
    json_object *cpu_rows = doc_add_list(snapshot, "cores");
    doc_set_bool(snapshot, "of_some_tasks", of_some_tasks);
    doc_set_bool(snapshot, "has_switches", doc_get(sched->plan->answer->window, "end"));
    for (const struct sched_row *row = (const void *)sched->rows->data, *end = row + sched->rows->len; row < end;
         row++) {
        json_object *cpu_row = doc_append_map(cpu_rows);
        double recorded_ns = (double)(row->cpu->busy_ns + row->cpu->idle_ns);
        int64_t delay_ns = sparse_histogram_percentile(&row->sum.histograms.delay, 0.99);
        doc_set_int(cpu_row, "cpu", row->group.cpu);
        row_set_if(cpu_row, "delay_p99_ns", delay_ns >= 0, delay_ns);
        row_set_share(cpu_row, "switches_per_s", (double)(row->sum.voluntary + row->sum.involuntary) * NS_PER_S,
                      recorded_ns);
        row_set_share(cpu_row, "load", (double)(of_some_tasks ? row->sum.ns[ACTIVITY_RUNNING] : row->cpu->busy_ns),
                      recorded_ns);
    }
}

static void describe_code(const struct top_result *top, struct answer *answer, json_object *snapshot) {
    answer->rows_wanted = CODE_ROWS;
    top_describe(top, answer);
    doc_set(snapshot, "code", json_object_get(answer->rows));
    doc_set_int(snapshot, "code_count", top->rows->len);
    answer_describe_columns(answer, doc_add_list(snapshot, "columns"));
    DOC_SHARE(snapshot, answer->quality, "samples", "sample_event");
}

static void describe_lines(const struct contention_result *contention, json_object *snapshot) {
    json_object *rows = doc_add_list(snapshot, "lines");
    doc_set_string(snapshot, "verdict", contention_verdict_name(contention->verdict));
    doc_set_int(snapshot, "line_count", contention->lines->len);
    for (unsigned i = 0; i < MIN(contention->lines->len, LINE_ROWS); i++) {
        const struct contended_line *line = &g_array_index(contention->lines, struct contended_line, i);
        const struct access *access = advice_main_access(line->evidence);
        json_object *row = doc_append_map(rows);
        doc_set_string(row, "kind", sharing_kind_name(line->sharing.sharing));
        doc_set_double(row, "share", line->share);
        doc_set_string(row, "symbol", access->variable);
        row_set_address(row, "address", line->evidence->address);
        doc_set_string(row, "function", access->location->function);
    }
}

/* Adds the quality notes, worded as the other commands print them. */
static void add_notes(const struct answer *answer, struct answer *all) {
    g_autoptr(GPtrArray) notes = quality_text_lines(answer->quality);
    for (unsigned i = 0; i < notes->len; i++)
        answer_note(all, "note: %s", (const char *)notes->pdata[i]);
}

static int take_snapshot(const struct options *options, struct top_cache *names, bool is_first, json_object *snapshot,
                         GError **error) {
    int64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    int r = live_snapshot_check_window(options, error);
    if (r != 0)
        return r;
    struct request request = options->request;
    request.selection.since_ns = now_ns - options->live.window_ns;
    request.is_whole_store = true;
    g_autoptr(answer) top = answer_new(), sched = answer_new(), contention = answer_new(), all = answer_new();
    g_autoptr(top_result) code = NULL;
    g_autoptr(sched_result) cpus = NULL;
    g_autoptr(contention_result) lines = NULL;
    g_autoptr(GError) cause = NULL;
    r = top_analyze(&request, names, top, &code, &cause);
    request.by = BY_CPU;
    r = r ?: sched_analyze(&request, sched, &cpus, &cause);
    r = r ?: contention_analyze(&request, contention, &lines, &cause);
    bool is_recording = is_fresh(top, now_ns) || is_fresh(sched, now_ns);
    /* Without a daemon, a missing store or process is not an error. */
    bool has_seen_window = doc_get(top->window, "end") || doc_length(doc_get(top->quality, "notes"));
    r = !is_recording && (r == -ENOENT || (r == -ESRCH && has_seen_window)) ? 0 : r;
    if (r != 0 && is_first) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return r;
    }
    doc_set_bool(snapshot, "recording", is_recording);
    doc_set_string(snapshot, "store", request.store);
    doc_set_string(snapshot, "problem", r != 0 ? cause->message : NULL);
    if (r != 0 || !is_recording)
        return 0;
    DOC_SHARE(snapshot, top->window, "host");
    doc_set_int(snapshot, "duration_ns",
                MAX(doc_int(top->window, "duration_ns"), doc_int(sched->window, "duration_ns")));
    doc_set_int(snapshot, "lost_events", plan_lost_events(code->plan) + plan_lost_events(cpus->plan));
    describe_cpus(cpus, selection_names_tasks(&request.selection), snapshot);
    describe_code(code, top, snapshot);
    describe_lines(lines, snapshot);
    add_notes(sched, all);
    add_notes(top, all);
    DOC_SHARE(snapshot, all->quality, "notes");
    return 0;
}

int live_snapshot_take(const struct options *options, struct top_cache *names, bool is_first, json_object *snapshot,
                       GError **error) {
    int r = take_snapshot(options, names, is_first, snapshot, error);
    /* Each thread's arena would otherwise stay as large as the busiest moment made it. */
    malloc_trim(0);
    return r;
}
