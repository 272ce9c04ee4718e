/* ringside run. */
#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "host/state.h"
#include "iteration.h"
#include "label.h"
#include "perf/event.h"
#include "query/analyses.h"
#include "query/selection.h"
#include "recorder.h"
#include "render.h"
#include "summary.h"
#include "watcher.h"
#include "wire/control.h"

enum {
    REPEAT_MAX = 1000,
    FREQ_MAX_HZ = 1000000,
    EVENTS_MAX = 32
};

struct run_plan {
    struct iteration_plan iteration;
    uint64_t warmup, repeat;
    json_object *begin;
    int summary_fd;
};

static void plan_clear(struct run_plan *plan) {
    g_strfreev(plan->iteration.arguments);
    g_strfreev(plan->iteration.environment);
    g_strfreev(plan->iteration.events);
    json_object_put(plan->begin);
    fd_close(&plan->summary_fd);
}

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

/* A second opening of the file behind stdout or stderr would write over what the command prints. */
static int open_summary(const char *path) {
    struct stat wanted, stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && stat(path, &wanted) == 0; fd++)
        if (fstat(fd, &stream) == 0 && stream.st_dev == wanted.st_dev && stream.st_ino == wanted.st_ino)
            return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
}

static int make_plan(json_object *request, struct run_plan *plan, GError **error) {
    json_object *command = doc_get(request, "operands");
    if (doc_length(command) == 0)
        return error_set(error, ERROR_USAGE, "no command to record; as in 'ringside run -- ./benchmark'");
    plan->iteration.arguments = g_new0(char *, doc_length(command) + 1);
    for (size_t i = 0; i < doc_length(command); i++)
        plan->iteration.arguments[i] = g_strdup(json_object_get_string(doc_at(command, i)));
    g_autofree char *program = g_path_get_basename(plan->iteration.arguments[0]);
    const char *summary = doc_string(request, "summary");
    uint64_t freq_hz = 0;
    plan->begin = control_request("begin");
    int r = request_number(request, "repeat", 1, REPEAT_MAX, &plan->repeat, error)
                ?: request_number(request, "warmup", 0, REPEAT_MAX, &plan->warmup, error)
                ?: request_number(request, "freq", 1, FREQ_MAX_HZ, &freq_hz, error);
    if (r == 0)
        r = request_duration(request, "delay", &plan->iteration.delay_ns, error)
                ?: label_run(request, program, plan->begin, error)
                ?: parse_events(request, &plan->iteration.events, error);
    if (r == 0 && doc_bool(request, "watch"))
        r = watcher_probe(error);
    if (r < 0)
        return r;
    doc_set(plan->begin, "command", json_object_get(command));
    doc_set_int(plan->begin, "freq_hz", (int64_t)freq_hz);
    doc_set_int(plan->begin, "warmup", (int64_t)plan->warmup);
    doc_set_int(plan->begin, "delay_ns", plan->iteration.delay_ns);
    doc_set(plan->begin, "host", host_state_read(""));
    if (summary && (plan->summary_fd = open_summary(summary)) < 0)
        return error_errno(error, "cannot write the summary to %s", summary);
    return 0;
}

/* Ours come first, so that where the user has set the same option, theirs wins. */
static GStrv add_jit_options(GStrv environment) {
    static const char *const options[][2] = {
        {"JAVA_TOOL_OPTIONS", "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -XX:+PreserveFramePointer"},
        {"NODE_OPTIONS", "--perf-basic-prof --interpreted-frames-native-stack"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
        g_autofree char *all = g_strjoin(" ", options[i][1], g_environ_getenv(environment, options[i][0]), NULL);
        environment = g_environ_setenv(environment, options[i][0], all, TRUE);
    }
    return environment;
}

static int summarize(json_object *request, const struct run_plan *plan, const char *id,
                     const struct answer *explanation, const GError *failure, GError **error) {
    g_autoptr(json_object) query = json_object_new_object();
    doc_set_string(query, "store", doc_string(request, "store"));
    doc_set_string(query, "run", id);
    g_autoptr(answer) runs = answer_new();
    int r = query_runs(query, runs, error);
    if (r < 0)
        return r;
    if (failure)
        say("%s", failure->message);
    else
        summary_print(runs, explanation);
    g_autofree char *json = render_json(runs->doc);
    if (plan->summary_fd >= 0 && fd_write_all(plan->summary_fd, json, strlen(json)) < 0)
        return error_errno(error, "cannot write the summary to %s", doc_string(request, "summary"));
    return 0;
}

static int record(json_object *request, GError **error) {
    __attribute__((cleanup(plan_clear))) struct run_plan plan = {.repeat = 1, .summary_fd = -1};
    g_autoptr(recorder) recorder = NULL;
    int r =
        make_plan(request, &plan, error) ?: recorder_begin(doc_string(request, "store"), plan.begin, &recorder, error);
    if (r < 0)
        return r;
    g_autofree char *id = g_strdup_printf("%u", recorder_run_id(recorder));
    plan.iteration.environment = g_environ_setenv(g_get_environ(), "RINGSIDE_RUN", id, TRUE);
    if (doc_bool(request, "jit"))
        plan.iteration.environment = add_jit_options(plan.iteration.environment);

    g_autoptr(GError) failure = NULL;
    int status = 0, stop = 0;
    uint64_t done = 0, planned = plan.warmup + plan.repeat;
    for (; done < planned && !status && !stop && r == 0; done++) {
        g_autoptr(json_object) iteration = control_request("iteration");
        g_autoptr(mark_page) marks = NULL;
        r = mark_page_new(plan.repeat, &marks, error);
        if (r != 0)
            return r;
        g_autofree char *path = mark_page_path(marks);
        plan.iteration.environment = g_environ_setenv(plan.iteration.environment, "RINGSIDE_MARKS", path, TRUE);
        struct watcher *watcher = doc_bool(request, "watch") && done >= plan.warmup
                                      ? watcher_start(doc_string(request, "store"), recorder)
                                      : NULL;
        stop = iteration_run(&plan.iteration, marks, iteration, &failure);
        if (watcher)
            watcher_stop(watcher, iteration);
        status = (int)doc_int(iteration, "exit_code");
        r = done < plan.warmup ? 0 : recorder_call(recorder, iteration, error);
    }
    g_autoptr(json_object) end = control_request("end");
    bool cut_short = stop > 0 && done < planned;
    doc_set_int(end, "warmup_exit_code", done <= plan.warmup ? status : 0);
    doc_set_bool(end, "cut_short", cut_short);
    r = r ?: recorder_call(recorder, end, error);
    if (r < 0)
        return error_prefix(error, r, "the command exited with %d, but its recording is not whole: ", status);
    g_autoptr(answer) explanation = summary_explain(doc_string(request, "store"), recorder_run_id(recorder));
    g_autoptr(json_object) summary =
        summary_request(doc_string(request, "store"), recorder_run_id(recorder), explanation);
    g_autoptr(GError) refusal = NULL;
    if (recorder_call(recorder, summary, &refusal) < 0)
        say("the run's summary was not kept: %s", refusal->message);
    g_clear_pointer(&recorder, recorder_free);
    return summarize(request, &plan, id, explanation, failure, error) ?: status ?: cut_short ? EXIT_SIGNAL_BASE + stop : 0;
}

const struct command run_command = {
    .name = "run",
    .summary = "Record a command as a named run",
    .example = "sudo ringside run --name nightly --repeat 5 --tag commit=1a2b3c -- ./benchmark --size 1000",
    .operands = "-- COMMAND [ARGUMENT...]",
    .flags =
        (const struct flag[]){
            {"name", FLAG_VALUE, "NAME", "What to call the run (default: the command's name)"},
            {"repeat", FLAG_VALUE, "N", "Run the command N times, or until it fails"},
            {"warmup", FLAG_VALUE, "N", "Run it N times more first, and leave those out"},
            {"delay", FLAG_VALUE, "DURATION", "Leave out so much from the start of each iteration"},
            {"freq", FLAG_VALUE, "HZ", "Samples a second on each core (default: the daemon's run-freq, 999)"},
            {"event", FLAG_LIST, "LIST", "Count these events exactly; that slows each context switch"},
            {"jit", FLAG_SWITCH, NULL, "Have Java and node write perf maps and keep frame pointers"},
            {"watch", FLAG_SWITCH, NULL, "Find writers that never stall, with watchpoints; that slows the command"},
            {"tag", FLAG_REPEATED, "KEY=VALUE", "Keep a label with the run"},
            {"summary", FLAG_VALUE, "FILE", "Also write the summary there, as JSON"},
            {0}},
    .execute = record,
    .wraps_command = true,
};
