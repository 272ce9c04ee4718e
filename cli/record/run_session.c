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
#include "wire/control.h"

enum {
    EVENTS_MAX = 32
};

const struct flag recording_flags[] = {
    {"repeat", NUMBER(record.repeat), "N", "Run the command N times, or until it fails", .min = 1,
     .max = RUN_ITERATIONS_MAX},
    {"warmup", NUMBER(record.warmup), "N", "Run it N times more first, and leave those out", .max = RUN_ITERATIONS_MAX},
    {"delay", DURATION(record.delay_ns), "DURATION", "Leave out so much from the start of each iteration"},
    {"freq", NUMBER(record.freq_hz), "HZ", "Samples a second on each core (default: the daemon's run-freq, 999)",
     .min = 1, .max = FREQ_MAX_HZ},
    {"event", LIST(record.events), "LIST", "Count these events exactly; that slows each context switch"},
    {"jit", SWITCH(record.jit), "Have Java and node write perf maps and keep frame pointers"},
    {"watch", SWITCH(record.watch), "Find writers that never stall, with watchpoints; that slows the command"},
    {"results", TEXT(record.results), "FILE",
     "Keep the scores that Google Benchmark, hyperfine, JMH or Go writes there", .hint = HINT_FILE},
    {"tag", REPEATED(record.tags), "KEY=VALUE", "Keep a label with the run"},
    {0},
};

static int parse_events(const struct options *options, GStrv *ret_events, GError **error) {
    g_auto(GStrv) named = text_split_list(options->record.events);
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

int run_session_new(const struct options *options, const char *const *arguments, uint64_t repeat, uint64_t warmup,
                    struct run_session **ret_recording, GError **error) {
    g_autoptr(run_session) recording = g_new(struct run_session, 1);
    *recording = (struct run_session){options,
                                      {g_strdupv((char **)arguments), g_get_environ()},
                                      options_have(options, "warmup") ? options->record.warmup : warmup,
                                      options->record.repeat ?: repeat,
                                      .begin = control_request("begin")};
    struct iteration_plan *plan = &recording->plan;
    g_autofree char *program = g_path_get_basename(plan->arguments[0]);
    plan->delay_ns = options->record.delay_ns;
    int r = run_tags_describe(options, program, recording->begin, error) ?: parse_events(options, &plan->events, error);
    if (r != 0)
        return r;
    run_tags_add_job(recording->begin);
    for (json_object *command = doc_add_list(recording->begin, "command"); *arguments; arguments++)
        json_object_array_add(command, json_object_new_string(*arguments));
    doc_set_int(recording->begin, "freq_hz", (int64_t)options->record.freq_hz);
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
        jit_files_remove(recording->jit_files, recording->options->request.store, recording->run);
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
    int r = recording->options->record.watch ? watchpoint_thread_probe(error) : 0;
    if (r == 0)
        r = daemon_client_begin(recording->options->request.store, recording->begin, &recording->client, error);
    if (r != 0)
        return r;
    recording->run = daemon_client_run_id(recording->client);
    g_autofree char *id = g_strdup_printf("%u", recording->run);
    recording->plan.environment = g_environ_setenv(recording->plan.environment, "RINGSIDE_RUN", id, TRUE);
    if (recording->options->record.jit)
        recording->jit_files = jit_files_new(&recording->plan.environment, recording->plan.arguments);
    return 0;
}

bool run_session_goes_on(const struct run_session *recording) {
    return recording->done < recording->warmup + recording->repeat + recording->added && !recording->status &&
           !recording->stop;
}

int run_session_step(struct run_session *recording, GError **error) {
    const char *store = recording->options->request.store, *results = recording->options->record.results;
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
        is_measured && recording->options->record.watch ? watchpoint_thread_start(store, recording->client) : NULL;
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
    const char *store = recording->options->request.store;
    progress_line_show("summing up the run");
    recording->explanation = summary_explain(store, recording->run);
    g_autoptr(json_object) summary = summary_request(store, recording->run, recording->explanation);
    g_autoptr(GError) refusal = NULL;
    if (daemon_client_call(recording->client, summary, &refusal) < 0)
        log_message("the run's summary was not kept: %s", refusal->message);
    g_clear_pointer(&recording->client, daemon_client_free);
    progress_line_hide();
}
