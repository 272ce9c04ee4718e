/* ringside selftest: records known workloads in a temporary store, and checks the answers against the truth. */
#include <ftw.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/commands/selftest_workloads.h"
#include "cli/render/render.h"
#include "host/state.h"
#include "query/contention/contention_answer.h"
#include "query/counters/stat.h"
#include "query/inspect/runs.h"
#include "query/profile/top_answer.h"
#include "query/request/request.h"
#include "query/sched/sched_answer.h"

#define SHARE_ERROR_MAX 0.05
#define TIME_ERROR_MAX 0.1
#define COMPLETE_STACKS_MIN 0.99
#define COUNT_ERROR_MAX 0.05
#define CPU_COUNTERS_ERROR_MAX 0.25 /* per-CPU readings begin before a run, and are prorated */
enum {
    SAMPLES_MIN = 100,
    SWITCHES_SLACK = 20,           /* after the thread has read its own count */
    FAULTS_SLACK = 200,            /* before the counter starts */
    INSTRUCTIONS_SLACK = 200000000 /* of starting the program, its page faults and interrupts */
};

enum check {
    CHECK_SAMPLES,
    CHECK_TIME,
    CHECK_STACKS,
    CHECK_SWITCHES,
    CHECK_COUNTERS,
    CHECK_CONTENTION,
    CHECK_COUNT
};

static const struct choice checks[] = {{"samples", 1 << CHECK_SAMPLES},
                                       {"time", 1 << CHECK_TIME},
                                       {"stacks", 1 << CHECK_STACKS},
                                       {"switches", 1 << CHECK_SWITCHES},
                                       {"counters", 1 << CHECK_COUNTERS},
                                       {"contention", 1 << CHECK_CONTENTION},
                                       {0}};

struct selftest {
    char *program, *store;
    unsigned wanted; /* a bit for each check */
    struct answer *answer;
};

/* Records a workload. `ret_truth` is the JSON that it printed. */
static int record(const struct selftest *test, const char *workload, const char *events, json_object **ret_truth,
                  GError **error) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, test->program, "run", "--store", test->store, "--name", workload, NULL);
    if (events)
        g_strv_builder_add_many(builder, "--event", events, NULL);
    g_strv_builder_add_many(builder, "--", test->program, "selftest", "--workload", workload, NULL);
    g_auto(GStrv) arguments = g_strv_builder_end(builder);
    g_autofree char *out = NULL, *messages = NULL;
    g_autoptr(GError) cause = NULL;
    int status = 0;
    if (!g_spawn_sync(NULL, arguments, NULL, G_SPAWN_DEFAULT, NULL, NULL, &out, &messages, &status, &cause))
        return error_set(error, ENOEXEC, "%s", cause->message);
    /* stderr is shown only on failure, since a run's summary may name other processes. */
    if (status != 0 || !(*ret_truth = json_tokener_parse(out)))
        return error_set(error, EIO, "cannot record the workload '%s': %.*s", workload, (int)strcspn(messages, "\n"),
                         g_str_has_prefix(messages, "ringside: ") ? messages + strlen("ringside: ") : messages);
    return 0;
}

static struct request request_for(const struct selftest *test, const char *run) {
    struct request request = request_of(test->store);
    request.selection.run = run;
    return request;
}

/* The checks read the answers that users get. A query that fails has no rows, and so gives a wrong answer. */
static struct answer *run_query(analysis *query, struct request request) {
    struct answer *answer = answer_new();
    query(&request, answer, NULL);
    return answer;
}

/* The first row whose `key` starts with `prefix`, or NULL. A prefix also matches an event's name with ":u". */
static json_object *row_with(const struct answer *answer, const char *key, const char *prefix) {
    for (size_t i = 0; i < doc_length(answer->rows); i++)
        if (g_str_has_prefix(doc_string(doc_at(answer->rows, i), key) ?: "", prefix))
            return doc_at(answer->rows, i);
    return NULL;
}

static bool wants(const struct selftest *test, enum check check) {
    return test->wanted >> check & 1;
}

/* Takes over `detail`. */
static json_object *add_check(const struct selftest *test, enum check check, bool ok, const struct answer *from,
                              char *detail) {
    json_object *row = wants(test, check) ? doc_append_map(test->answer->rows) : NULL;
    int64_t lost = doc_int(from->quality, "lost_events");
    g_autofree char *own = detail,
                    *all = lost ? g_strdup_printf("%s; %" PRId64 " events were lost", own, lost) : g_strdup(own);
    if (!row)
        return NULL;
    doc_set_string(row, "check", checks[check].name);
    doc_set_bool(row, "ok", ok);
    doc_set_string(row, "detail", all);
    return row;
}

static int check_profile(const struct selftest *test, GError **error) {
    g_autoptr(json_object) truth = NULL;
    int r = record(test, "compute", NULL, &truth, error);
    if (r != 0)
        return r;
    g_autoptr(answer) top = run_query(query_top, request_for(test, "compute")),
                      runs = run_query(query_runs, request_for(test, "compute"));
    json_object *larger = row_with(top, "function", SELFTEST_LARGER),
                *smaller = row_with(top, "function", SELFTEST_SMALLER);
    double ns = doc_double(larger, "total_ns") + doc_double(smaller, "total_ns");
    double true_ns = doc_double(truth, "larger_ns") + doc_double(truth, "smaller_ns");
    double share = doc_double(larger, "total_ns") / MAX(ns, 1), true_share = doc_double(truth, "larger_ns") / true_ns;
    int64_t samples = doc_int(larger, "samples") + doc_int(smaller, "samples");
    DOC_SHARE(test->answer->quality, top->quality, "sample_event");
    DOC_SHARE(test->answer->doc, doc_at(runs->rows, 0), "reach");
    add_check(test, CHECK_SAMPLES, samples >= SAMPLES_MIN && fabs(share - true_share) <= SHARE_ERROR_MAX, top,
              g_strdup_printf("%" PRId64 " samples of %s give a function %.1f%%, and it took %.1f%%", samples,
                              doc_string(top->quality, "sample_event") ?: "nothing", 100 * share, 100 * true_share));
    add_check(test, CHECK_TIME, fabs(ns / true_ns - 1) <= TIME_ERROR_MAX, top,
              g_strdup_printf("the samples stand for %.2f s, and the thread ran for %.2f s", ns / 1e9, true_ns / 1e9));

    struct request request = request_for(test, "compute");
    request.top.callees = SELFTEST_CALLER;
    g_autoptr(answer) callees = run_query(query_top, request);
    double called_ns = doc_double(row_with(callees, "function", SELFTEST_LARGER), "total_ns") +
                       doc_double(row_with(callees, "function", SELFTEST_SMALLER), "total_ns");
    double whole = MIN(called_ns / MAX(ns, 1),
                       1 - doc_double(top->quality, "truncated_stacks") / MAX(doc_double(top->quality, "samples"), 1));
    add_check(test, CHECK_STACKS, whole >= COMPLETE_STACKS_MIN, top,
              g_strdup_printf("%.1f%% are whole, and have the right caller", 100 * whole));
    return 0;
}

static int check_switches(const struct selftest *test, GError **error) {
    g_autoptr(json_object) truth = NULL;
    int r = record(test, "sleep", NULL, &truth, error);
    if (r != 0)
        return r;
    g_autoptr(idset) thread = idset_new();
    idset_add(thread, (uint32_t)doc_int(truth, "tid"));
    struct request request = request_for(test, "sleep");
    request.selection.tids = thread;
    g_autoptr(answer) sched = run_query(query_sched, request);
    int64_t seen = doc_int(doc_at(sched->rows, 0), "switches"), counted = doc_int(truth, "switches");
    add_check(test, CHECK_SWITCHES, ABS(seen - counted) <= SWITCHES_SLACK, sched,
              g_strdup_printf("%" PRId64 " were recorded of a thread that counted %" PRId64, seen, counted));
    return 0;
}

static bool count_is_right(json_object *row, double truth, double below, double above) {
    double value = doc_double(row, "value");
    return value >= truth * (1 - COUNT_ERROR_MAX) - below && value <= truth * (1 + COUNT_ERROR_MAX) + above;
}

/* Per-CPU counters include every task, so only a low value is wrong. They may be absent. */
static bool cpus_count_enough(const struct answer *cpus, const char *event, double least) {
    json_object *row = row_with(cpus, "event", event);
    return !doc_get(row, "value") || doc_double(row, "value") >= least * (1 - CPU_COUNTERS_ERROR_MAX);
}

static int check_counters(const struct selftest *test, GError **error) {
    g_autoptr(json_object) truth = NULL;
    int r = record(test, "count", "page-faults,instructions", &truth, error);
    if (r != 0)
        return r;
    struct request of_all = request_for(test, "count");
    of_all.selection.all_tasks = true;
    g_autoptr(answer) own = run_query(query_stat, request_for(test, "count")), cpus = run_query(query_stat, of_all);
    json_object *faults = row_with(own, "event", "page-faults");
    json_object *instructions = row_with(own, "event", "instructions:") ?: row_with(own, "event", "instructions");
    double true_instructions = doc_double(truth, "instructions");
    bool has_pmu = doc_bool(instructions, "supported");
    bool are_own_right = count_is_right(faults, doc_double(truth, "page_faults"), FAULTS_SLACK, 0) &&
                         (!has_pmu || count_is_right(instructions, true_instructions, 0, INSTRUCTIONS_SLACK));
    /* No CPU runs more than a round of the loop, which is two instructions, in half a cycle. */
    bool are_cpus_right = cpus_count_enough(cpus, "instructions", true_instructions) &&
                          cpus_count_enough(cpus, "cycles", true_instructions / 4);
    g_autofree char *hardware = has_pmu ? g_strdup_printf("%" PRId64 " instructions for a loop of %.0f",
                                                          doc_int(instructions, "value"), true_instructions)
                                        : g_strdup("this host counts no instructions");
    add_check(test, CHECK_COUNTERS, are_own_right && are_cpus_right, own,
              g_strdup_printf("%" PRId64 " page faults for %" PRId64 "; %s%s", doc_int(faults, "value"),
                              doc_int(truth, "page_faults"), hardware,
                              are_cpus_right ? "" : "; the per-CPU counters are too low"));
    json_object *counted = doc_add_list(test->answer->doc, "core_counters");
    for (size_t i = 0; i < doc_length(cpus->rows); i++)
        if (doc_get(doc_at(cpus->rows, i), "value"))
            json_object_array_add(counted, json_object_get(doc_get(doc_at(cpus->rows, i), "event")));
    return 0;
}

static int check_contention(const struct selftest *test, GError **error) {
    g_autoptr(json_object) truth = NULL, padded_truth = NULL;
    int r = record(test, "share", NULL, &truth, error) ?: record(test, "pad", NULL, &padded_truth, error);
    if (r != 0)
        return r;
    g_autoptr(answer) shared = run_query(query_contention, request_for(test, "share")),
                      padded = run_query(query_contention, request_for(test, "pad"));
    DOC_SHARE(doc_add_map(test->answer->doc, "memory_events"), shared->quality, "loads", "stores", "local_hitm",
              "remote_hitm");
    json_object *line = row_with(shared, "symbol", SELFTEST_COUNTERS);
    if (!doc_bool(truth, "has_two_cpus") || doc_is(shared->doc, "verdict", "not measured")) {
        doc_set(
            add_check(test, CHECK_CONTENTION, false, shared,
                      g_strdup(doc_bool(truth, "has_two_cpus") ? "not measured on this host" : "it takes two CPUs")),
            "ok", NULL);
        return 0;
    }
    g_autofree char *found =
        line ? g_strdup_printf("found as %s sharing by the %s method", doc_string(line, "kind") ?: "false or true",
                               doc_string(line, "method"))
             : g_strdup("missed");
    /* The timer's verdict comes first, so it would hide memory events that give the wrong addresses. */
    bool hardware_agrees = !doc_get(shared->quality, "loads") || doc_int(line, "loads") + doc_int(line, "stores") > 0;
    add_check(test, CHECK_CONTENTION,
              doc_is(line, "kind", "false") && hardware_agrees && doc_is(padded->doc, "verdict", "none found"), shared,
              g_strdup_printf("false sharing was %s%s; with padding: %s", found,
                              hardware_agrees ? "" : ", and no sampled load or store was of its line",
                              doc_string(padded->doc, "verdict") ?: "no answer"));
    return 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

static int run_checks(struct selftest *test, GError **error) {
    g_autoptr(GError) cause = NULL;
    g_autofree char *program = g_file_read_link("/proc/self/exe", &cause);
    g_autofree char *store = program ? g_dir_make_tmp("ringside-selftest.XXXXXX", &cause) : NULL;
    if (!store)
        return error_set(error, EIO, "%s", cause->message);
    test->program = program;
    test->store = store;
    int r = wants(test, CHECK_SAMPLES) || wants(test, CHECK_TIME) || wants(test, CHECK_STACKS)
                ? check_profile(test, error)
                : 0;
    r = r ?: wants(test, CHECK_SWITCHES) ? check_switches(test, error) : 0;
    r = r ?: wants(test, CHECK_COUNTERS) ? check_counters(test, error) : 0;
    r = r ?: wants(test, CHECK_CONTENTION) ? check_contention(test, error) : 0;
    nftw(store, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return r;
}

static void describe_host(json_object *doc) {
    g_autoptr(json_object) state = host_state_read("");
    struct utsname names = {0};
    uname(&names);
    doc_set_string(doc, "version", RINGSIDE_VERSION);
    json_object *host = doc_add_map(doc, "host");
    doc_set_string(host, "architecture", names.machine);
    DOC_SHARE(host, state, "kernel", "cpu_model", "online_cpus", "isolated_cpus", "nohz_full_cpus", "governor");
}

static int execute(struct options *options, GError **error) {
    const char *workload = options->selftest.workload;
    if (workload)
        return selftest_workload_run(workload)
                   ? 0
                   : error_set(error, ERROR_USAGE, "--workload: there is no '%s'", workload);
    g_autoptr(answer) answer = answer_new();
    struct selftest test = {.answer = answer};
    struct output output;
    test.wanted = options->selftest.checks ?: (1U << CHECK_COUNT) - 1;
    int r = output_parse(options, &output, error);
    r = r ?: run_checks(&test, error);
    if (r != 0)
        return r;
    bool is_wrong = false;
    for (size_t i = 0; i < doc_length(answer->rows); i++)
        is_wrong |= doc_get(doc_at(answer->rows, i), "ok") && !doc_bool(doc_at(answer->rows, i), "ok");
    describe_host(answer->doc);
    ANSWER_COLUMNS(answer, {"check", "CHECK"}, {"ok", "OK"}, {"detail", "DETAIL"});
    render(answer, output, &selftest_command);
    return is_wrong;
}

const struct command selftest_command = {
    .name = "selftest",
    .summary = "Whether this host gives the true answers for workloads of known shape",
    .example = "sudo ringside selftest --json",
    .flags =
        (const struct flag[]){{"check", CHOICES(selftest.checks), "NAMES",
                               "Any of samples, time, stacks, switches, counters and contention", .choices = checks},
                              {"workload", TEXT(selftest.workload), "NAME",
                               "Only run a workload, unrecorded: compute, sleep, count, share or pad"},
                              {0}},
    .shared_flags = {output_flags},
    .shows_all = true,
    .execute = execute,
};
