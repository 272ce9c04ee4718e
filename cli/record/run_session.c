#include "cli/record/run_session.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/common/progress_line.h"
#include "cli/common/run_tags.h"
#include "cli/record/jit_files.h"
#include "cli/record/results_file.h"
#include "cli/record/store_connection.h"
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
    {"warmup", NUMBER(record.warmup), "N", "Run it N times first, unmeasured", .max = RUN_ITERATIONS_MAX},
    {"delay", DURATION(record.delay_ns), "DURATION", "Leave out this much time at the start of each iteration"},
    {"freq", NUMBER(record.freq_hz), "HZ", "Samples a second on each CPU (default: the daemon's run-freq, 999)",
     .min = 1, .max = FREQ_MAX_HZ},
    {"event", LIST(record.events), "LIST", "Count these events exactly; that slows each context switch"},
    {"jit", SWITCH(record.jit), "Make Java's lines exact, and have Java and node write perf maps"},
    {"watch", SWITCH(record.watch), "Find writers that never stall, with watchpoints; that slows the command"},
    {"results", TEXT(record.results), "FILE",
     "Keep the scores that a harness writes there, with a phase for each benchmark", .hint = HINT_FILE},
    {"also-pid", TEXT(record.also_pids), "LIST",
     "Count these processes and their children, such as a server, as part of the run"},
    {"also-comm", TEXT(record.also_comm), "GLOB", "The same for the processes of this name"},
    {"also-cgroup", TEXT(record.also_cgroup), "PATH", "The same for the processes in this cgroup"},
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

enum {
    COMM_LENGTH_MAX = 15
};

/* The run keeps them under the names of the flags that select tasks. */
static int describe_servers(const struct options *options, json_object *begin, GError **error) {
    g_autoptr(idset) pids = NULL;
    int r = options->record.also_pids ? idset_parse(options->record.also_pids, &pids, error) : 0;
    if (r < 0)
        return error_prefix(error, r, "--also-pid: ");
    for (unsigned i = 0; pids && i < pids->count; i++)
        if (getpgid((pid_t)pids->ids[i]) < 0 || !pids->ids[i])
            return error_set(error, ERROR_USAGE, "--also-pid: there is no process %u", pids->ids[i]);
    if (!pids && !options->record.also_comm && !options->record.also_cgroup)
        return 0;
    json_object *also = doc_add_map(begin, "also");
    doc_set_string(also, "pid", options->record.also_pids);
    /* The kernel keeps only the start of a long name. */
    g_autofree char *comm = g_strdup(options->record.also_comm);
    if (comm && strlen(comm) > COMM_LENGTH_MAX && !strpbrk(comm, "*?[\\"))
        comm[COMM_LENGTH_MAX] = '\0';
    doc_set_string(also, "comm", comm);
    doc_set_string(also, "cgroup", options->record.also_cgroup);
    return 0;
}

int run_session_new(const struct options *options, const char *const *arguments, uint64_t repeat, uint64_t warmup,
                    struct run_session **ret_session, GError **error) {
    g_autoptr(run_session) session = g_new(struct run_session, 1);
    *session = (struct run_session){options,
                                    {g_strdupv((char **)arguments), g_get_environ()},
                                    options_have(options, "warmup") ? options->record.warmup : warmup,
                                    options->record.repeat ?: repeat,
                                    .begin = control_request("begin")};
    struct spawn_config *spawn = &session->spawn;
    g_autofree char *program = g_path_get_basename(spawn->arguments[0]);
    spawn->delay_ns = options->record.delay_ns;
    int r = run_tags_describe(options, program, session->begin, error) ?: parse_events(options, &spawn->events, error);
    r = r ?: describe_servers(options, session->begin, error);
    if (r != 0)
        return r;
    run_tags_add_job(doc_get(session->begin, "tags"));
    for (json_object *command = doc_add_list(session->begin, "command"); *arguments; arguments++)
        json_object_array_add(command, json_object_new_string(*arguments));
    doc_set_int(session->begin, "freq_hz", (int64_t)options->record.freq_hz);
    doc_set_int(session->begin, "counters", count_hardware_events(spawn->events));
    doc_set_int(session->begin, "warmup", (int64_t)session->warmup);
    doc_set_int(session->begin, "delay_ns", spawn->delay_ns);
    doc_set(session->begin, "host", host_state_read(""));
    *ret_session = g_steal_pointer(&session);
    return 0;
}

void run_session_free(struct run_session *session) {
    if (!session)
        return;
    daemon_client_free(session->client);
    if (session->jit_files)
        jit_files_remove(session->jit_files, session->options->request.store, session->run);
    jit_files_free(session->jit_files);
    g_strfreev(session->spawn.arguments);
    g_strfreev(session->spawn.environment);
    g_strfreev(session->spawn.events);
    json_object_put(session->begin);
    g_clear_error(&session->start_failure);
    answer_free(session->explanation);
    g_free(session);
}

int run_session_begin(struct run_session *session, GError **error) {
    int r = session->options->record.watch ? watchpoint_thread_probe(error) : 0;
    if (r == 0)
        r = daemon_client_begin(session->options->request.store, session->begin, &session->client, error);
    if (r != 0)
        return r;
    session->run = daemon_client_run_id(session->client);
    g_autofree char *id = g_strdup_printf("%u", session->run);
    session->spawn.environment = g_environ_setenv(session->spawn.environment, "RINGSIDE_RUN", id, TRUE);
    if (session->options->record.jit)
        session->jit_files = jit_files_new(&session->spawn.environment, session->spawn.arguments);
    return 0;
}

bool run_session_has_next(const struct run_session *session) {
    return session->done < session->warmup + session->repeat + session->extra_repeat && !session->status &&
           !session->stop_signal;
}

int run_session_step(struct run_session *session, GError **error) {
    const char *store = session->options->request.store, *results = session->options->record.results;
    bool is_measured = session->client && session->done >= session->warmup;
    g_autoptr(json_object) iteration = control_request("iteration");
    g_autoptr(marks_shm) marks = NULL;
    int r = marks_shm_new(session->repeat, &marks, error);
    if (r != 0) {
        session->stop_signal = r;
        return r;
    }
    g_autofree char *path = marks_shm_path(marks);
    session->spawn.environment = g_environ_setenv(session->spawn.environment, "RINGSIDE_MARKS", path, TRUE);
    g_autoptr(results_file) file = results ? results_file_new(results) : NULL;
    struct watchpoint_thread *watcher =
        is_measured && session->options->record.watch ? watchpoint_thread_start(store, session->client) : NULL;
    session->stop_signal = spawn_iteration(&session->spawn, marks, iteration, &session->start_failure);
    if (watcher)
        watchpoint_thread_stop(watcher, iteration);
    session->status = (int)doc_int(iteration, "exit_code");
    int attached =
        is_measured && file && !session->stop_signal ? results_file_attach(file, store, session->client, iteration) : 0;
    session->has_stale_results |= attached == -ESTALE;
    session->has_bad_results |= attached != 0 && attached != -ESTALE;
    session->done++;
    r = is_measured ? daemon_client_call(session->client, iteration, error) : 0;
    if (r != 0)
        g_clear_pointer(&session->client, daemon_client_free);
    return r;
}

int run_session_end(struct run_session *session, bool cut_short, GError **error) {
    g_autoptr(json_object) end = control_request("end");
    doc_set_int(end, "warmup_exit_code", session->done <= session->warmup ? session->status : 0);
    doc_set_bool(end, "cut_short", cut_short);
    progress_line_show("waiting for the daemon to archive the binaries");
    int r = session->client ? daemon_client_call(session->client, end, error) : 0;
    progress_line_hide();
    return r;
}

void run_session_summarize(struct run_session *session) {
    const char *store = session->options->request.store;
    progress_line_show("summing up the run");
    session->explanation = summary_explain(store, session->run);
    store_connection_summarize(store, session->run);
    g_autoptr(json_object) summary = summary_request(store, session->run, session->explanation);
    g_autoptr(GError) failure = NULL;
    if (daemon_client_call(session->client, summary, &failure) < 0)
        log_message("the run's summary was not kept: %s", failure->message);
    g_clear_pointer(&session->client, daemon_client_free);
    progress_line_hide();
}
