#include "cli/record/run_session.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/common/progress_line.h"
#include "cli/common/run_tags.h"
#include "cli/record/jit_files.h"
#include "cli/record/results_file.h"
#include "cli/record/summary.h"
#include "cli/record/watchpoint_thread.h"
#include "host/state.h"
#include "perf/event.h"
#include "query/answer/request.h"
#include "wire/control.h"

enum {
    EVENTS_MAX = 32
};

const struct flag recording_flags[] = {
    {"repeat", FLAG_VALUE, "N", "Run the command N times, or until it fails"},
    {"warmup", FLAG_VALUE, "N", "Run it N times more first, and leave those out"},
    {"delay", FLAG_VALUE, "DURATION", "Leave out so much from the start of each iteration"},
    {"freq", FLAG_VALUE, "HZ", "Samples a second on each core (default: the daemon's run-freq, 999)"},
    {"event", FLAG_LIST, "LIST", "Count these events exactly; that slows each context switch"},
    {"jit", FLAG_SWITCH, NULL, "Have Java and node write perf maps and keep frame pointers"},
    {"watch", FLAG_SWITCH, NULL, "Find writers that never stall, with watchpoints; that slows the command"},
    {"results", FLAG_VALUE, "FILE", "Keep the scores that Google Benchmark, hyperfine, JMH or Go writes there"},
    {"tag", FLAG_REPEATED, "KEY=VALUE", "Keep a label with the run"},
    {0},
};

static int parse_events(json_object *request, GStrv *ret_events, GError **error) {
    g_auto(GStrv) named = text_split_list(doc_string(request, "event"));
    g_autoptr(GStrvBuilder) distinct = g_strv_builder_new();
    if (g_strv_length(named) > EVENTS_MAX)
        return error_set(error, ERROR_USAGE, "--event: a run counts at most %d events", EVENTS_MAX);
    for (char **event = named; *event; event++) {
        int r = perf_event_encode(*event, &(struct perf_event_attr){0}, error);
        if (r < 0)
            return r;
        if (!g_strv_contains((const char *const *)event + 1, *event))
            g_strv_builder_add(distinct, *event);
    }
    *ret_events = g_strv_builder_end(distinct);
    return 0;
}

static int count_hardware_events(GStrv events) {
    int count = 0;
    for (struct perf_event_attr attr; *events; events++)
        count += perf_event_encode(*events, &attr, NULL) == 0 && perf_event_is_hardware(&attr);
    return count;
}

int run_session_new(json_object *request, json_object *arguments, uint64_t repeat, uint64_t warmup,
                    struct run_session **ret_recording, GError **error) {
    g_autoptr(run_session) recording = g_new(struct run_session, 1);
    *recording = (struct run_session){request,
                                      {g_new0(char *, doc_length(arguments) + 1), g_get_environ()},
                                      warmup,
                                      repeat,
                                      .begin = control_request("begin")};
    struct iteration_plan *plan = &recording->plan;
    for (size_t i = 0; i < doc_length(arguments); i++)
        plan->arguments[i] = g_strdup(json_object_get_string(doc_at(arguments, i)));
    g_autofree char *program = g_path_get_basename(plan->arguments[0]);
    uint64_t freq_hz = 0;
    int r = request_number(request, "repeat", 1, RUN_ITERATIONS_MAX, &recording->repeat, error)
                ?: request_number(request, "warmup", 0, RUN_ITERATIONS_MAX, &recording->warmup, error)
                ?: request_number(request, "freq", 1, FREQ_MAX_HZ, &freq_hz, error);
    if (r == 0)
        r = request_duration(request, "delay", &plan->delay_ns, error)
                ?: run_tags_run(request, program, recording->begin, error)
                ?: parse_events(request, &plan->events, error);
    if (r != 0)
        return r;
    run_tags_add_job(recording->begin);
    doc_set(recording->begin, "command", json_object_get(arguments));
    doc_set_int(recording->begin, "freq_hz", (int64_t)freq_hz);
    doc_set_int(recording->begin, "counters", count_hardware_events(plan->events));
    doc_set_int(recording->begin, "warmup", (int64_t)recording->warmup);
    doc_set_int(recording->begin, "delay_ns", plan->delay_ns);
    doc_set(recording->begin, "host", host_state_read(""));
    *ret_recording = g_steal_pointer(&recording);
    return 0;
}

void run_session_free(struct run_session *recording) {
    if (!recording)
        return;
    daemon_client_free(recording->client);
    if (recording->jit_files)
        jit_files_remove(recording->jit_files, doc_string(recording->request, "store"), recording->run);
    jit_files_free(recording->jit_files);
    g_strfreev(recording->plan.arguments);
    g_strfreev(recording->plan.environment);
    g_strfreev(recording->plan.events);
    json_object_put(recording->begin);
    g_clear_error(&recording->start_failure);
    answer_free(recording->explanation);
    g_free(recording);
}

int run_session_begin(struct run_session *recording, GError **error) {
    int r = doc_bool(recording->request, "watch") ? watchpoint_thread_probe(error) : 0;
    if (r == 0)
        r = daemon_client_begin(doc_string(recording->request, "store"), recording->begin, &recording->client, error);
    if (r != 0)
        return r;
    recording->run = daemon_client_run_id(recording->client);
    g_autofree char *id = g_strdup_printf("%u", recording->run);
    recording->plan.environment = g_environ_setenv(recording->plan.environment, "RINGSIDE_RUN", id, TRUE);
    if (doc_bool(recording->request, "jit"))
        recording->jit_files = jit_files_new(&recording->plan.environment, recording->plan.arguments);
    return 0;
}

bool run_session_goes_on(const struct run_session *recording) {
    return recording->done < recording->warmup + recording->repeat + recording->added && !recording->status &&
           !recording->stop;
}

int run_session_step(struct run_session *recording, GError **error) {
    const char *store = doc_string(recording->request, "store"), *results = doc_string(recording->request, "results");
    bool is_measured = recording->client && recording->done >= recording->warmup;
    g_autoptr(json_object) iteration = control_request("iteration");
    g_autoptr(marks_shm) marks = NULL;
    int r = marks_shm_new(recording->repeat, &marks, error);
    if (r != 0) {
        recording->stop = r;
        return r;
    }
    g_autofree char *path = marks_shm_path(marks);
    recording->plan.environment = g_environ_setenv(recording->plan.environment, "RINGSIDE_MARKS", path, TRUE);
    g_autoptr(results_file) file = results ? results_file_new(results) : NULL;
    struct watchpoint_thread *watchpoint_thread =
        is_measured && doc_bool(recording->request, "watch") ? watchpoint_thread_start(store, recording->client) : NULL;
    recording->stop = iteration_run(&recording->plan, marks, iteration, &recording->start_failure);
    if (watchpoint_thread)
        watchpoint_thread_stop(watchpoint_thread, iteration);
    recording->status = (int)doc_int(iteration, "exit_code");
    int taken = is_measured && file && !recording->stop ? results_file_attach(file, iteration) : 0;
    recording->has_stale_results |= taken == -ESTALE;
    recording->has_bad_results |= taken != 0 && taken != -ESTALE;
    recording->done++;
    r = is_measured ? daemon_client_call(recording->client, iteration, error) : 0;
    if (r != 0)
        g_clear_pointer(&recording->client, daemon_client_free);
    return r;
}

int run_session_end(struct run_session *recording, bool cut_short, GError **error) {
    g_autoptr(json_object) end = control_request("end");
    doc_set_int(end, "warmup_exit_code", recording->done <= recording->warmup ? recording->status : 0);
    doc_set_bool(end, "cut_short", cut_short);
    progress_line_show("waiting for the daemon to archive the binaries");
    int r = recording->client ? daemon_client_call(recording->client, end, error) : 0;
    progress_line_hide();
    return r;
}

void run_session_sum_up(struct run_session *recording) {
    const char *store = doc_string(recording->request, "store");
    progress_line_show("summing up the run");
    recording->explanation = summary_explain(store, recording->run);
    g_autoptr(json_object) summary = summary_request(store, recording->run, recording->explanation);
    g_autoptr(GError) refusal = NULL;
    if (daemon_client_call(recording->client, summary, &refusal) < 0)
        log_message("the run's summary was not kept: %s", refusal->message);
    g_clear_pointer(&recording->client, daemon_client_free);
    progress_line_hide();
}
