/* ringside start and ringside stop. */
#include <inttypes.h>
#include <signal.h>

#include "base/error.h"
#include "base/fd.h"
#include "cli/commands/commands.h"
#include "cli/common/run_tags.h"
#include "cli/record/daemon_client.h"
#include "cli/record/store_connection.h"
#include "cli/record/summary.h"
#include "host/state.h"
#include "query/inspect/runs.h"
#include "query/plan/plan_run.h"
#include "wire/control.h"

enum {
    REPLY_WAIT_MS = 60000
};

static int check_name(const struct options *options, GError **error) {
    if (options->operand_count != 1)
        return error_set(error, ERROR_USAGE, "give one name for the run; as in '%s'", options->command->example);
    return 0;
}

static int describe_timed_run(struct options *options, json_object *start, GError **error) {
    options->record.name = options->operands[0];
    int r = check_name(options, error) ?: run_tags_describe(options, NULL, start, error);
    if (r != 0)
        return r;
    if (options_have(options, "duration") && options->record.duration_ns == 0)
        return error_set(error, ERROR_USAGE, "--duration: '%s' is no time at all", options_text(options, "duration"));
    doc_set_int(start, "delay_ns", options->record.delay_ns);
    doc_set_int(start, "duration_ns", options->record.duration_ns);
    doc_set_int(start, "freq_hz", (int64_t)options->record.freq_hz);
    run_tags_add_job(doc_get(start, "tags"));
    doc_set(start, "host", host_state_read(""));
    return 0;
}

/* `stop` may arrive after --duration has ended the run. Returns the run's id if so, else 0. */
static uint32_t find_expired(const char *path, const char *name) {
    g_autoptr(store) store = NULL;
    g_autoptr(run) run = NULL;
    if (store_open(path, &store, NULL) != 0 || run_find(store, name, NULL, &run, NULL) != 0)
        return 0;
    return run->end_ns && doc_int(run->doc, "duration_ns") && doc_bool(run->doc, "finished") ? run->id : 0;
}

static int end_timed_run(const char *path, const char *name, GError **error) {
    auto_fd int fd = control_connect(path, error);
    g_autoptr(json_object) stop = control_request("stop"), reply = NULL;
    doc_set_string(stop, "run", name);
    int r = fd < 0 ? fd : control_call(fd, stop, REPLY_WAIT_MS, &reply, error);
    uint32_t run = r == -EREMOTEIO ? find_expired(path, name) : (uint32_t)doc_int(reply, "run");
    if (r != 0 && !run)
        return r;
    g_clear_error(error);
    g_autoptr(answer) explanation = summary_explain(path, run);
    store_connection_summarize(path, run);
    g_autoptr(json_object) summary = summary_request(path, run, explanation);
    g_autoptr(GError) failure = NULL;
    if (control_call(fd, summary, REPLY_WAIT_MS, NULL, &failure) < 0)
        log_message("the run's summary was not kept: %s", failure->message);
    struct request request = request_of_run(path, run);
    g_autoptr(answer) runs = answer_new();
    r = query_runs(&request, runs, error);
    if (r == 0)
        summary_print(runs, explanation);
    return r;
}

static int stop_timed_run(struct options *options, GError **error) {
    return check_name(options, error) ?: end_timed_run(options->request.store, options->operands[0], error);
}

/* Waits for the run's end or a signal, and then stops the run. A private daemon suffices, since we stay connected. */
static int start_and_wait(const struct options *options, json_object *start, GError **error) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, 0}; *number; number++)
        sigaddset(&signals, *number);
    g_autoptr(daemon_client) client = NULL;
    doc_set_bool(start, "attended", true);
    int r = daemon_client_begin(options->request.store, start, &client, error);
    if (r != 0)
        return r;
    sigprocmask(SIG_BLOCK, &signals, NULL);
    log_message("started run %u (%s)", daemon_client_run_id(client), doc_string(start, "name"));
    int64_t end_ns = clock_now_ns() + doc_int(start, "delay_ns") + doc_int(start, "duration_ns");
    for (int received = -1; received < 0 && (!doc_int(start, "duration_ns") || clock_now_ns() < end_ns);) {
        int64_t now_ns = clock_now_ns(), left_ns = MAX(end_ns - now_ns, 0);
        received = sigtimedwait(
            &signals, NULL,
            doc_int(start, "duration_ns") ? &(struct timespec){left_ns / NS_PER_S, left_ns % NS_PER_S} : NULL);
    }
    g_autofree char *id = g_strdup_printf("%u", daemon_client_run_id(client));
    r = end_timed_run(options->request.store, id, error);
    g_autoptr(json_object) status = control_request("status"); /* its reply tells whether to wait for the daemon */
    daemon_client_call(client, status, NULL);
    return r;
}

static int start_timed_run(struct options *options, GError **error) {
    g_autoptr(json_object) start = control_request("start"), reply = NULL;
    int r = describe_timed_run(options, start, error);
    if (r != 0)
        return r;
    if (options->record.wait)
        return start_and_wait(options, start, error);
    auto_fd int fd = control_connect(options->request.store, error);
    if (fd == -ECONNREFUSED)
        return error_prefix(error, fd, "'start' needs ringsided, unlike 'ringside run' and 'start --wait', and ");
    r = fd < 0 ? fd : control_call(fd, start, REPLY_WAIT_MS, &reply, error);
    if (r == 0)
        log_message("started run %" PRId64 " (%s)", doc_int(reply, "run"), doc_string(start, "name"));
    return r;
}

static int prepare_remote_start(struct options *options, GError **error) {
    if (options->record.wait)
        return error_set(error, ERROR_USAGE, "--wait is for this host; use --duration, and 'ringside stop' afterwards");
    return run_tags_forward_job(options, error);
}

const struct command start_command = {
    .name = "start",
    .summary = "Begin a timed run, which covers all tasks",
    .example = "ringside start load-test --delay 10s --duration 1m",
    .operands = "NAME",
    .flags =
        (const struct flag[]){{"delay", DURATION(record.delay_ns), "DURATION", "Leave out this much time at the start"},
                              {"duration", DURATION(record.duration_ns), "DURATION",
                               "End the run this long after the delay, without 'stop'"},
                              {"wait", SWITCH(record.wait),
                               "Wait until the run ends, or end it at a signal; needs no ringsided", .is_local = true},
                              {"freq", NUMBER(record.freq_hz), "HZ",
                               "Samples a second on each CPU (default: the daemon's run-freq, 999)", .min = 1,
                               .max = FREQ_MAX_HZ},
                              {"tag", REPEATED(record.tags), "KEY=VALUE", "Keep a label with the run"},
                              {0}},
    .execute = start_timed_run,
    .remote = REMOTE_CONTROL,
    .prepare_remote = prepare_remote_start,
};

const struct command stop_command = {
    .name = "stop",
    .summary = "End a run that 'start' began",
    .example = "ringside stop load-test",
    .operands = "NAME|ID|last",
    .operand_hints = {HINT_RUN},
    .execute = stop_timed_run,
    .remote = REMOTE_CONTROL,
};
