/* How often `compare` names the function that grew, and how often its gate is right. */
#include <stdio.h>

#include "background.h"
#include "support/query.h"

enum {
    TRIALS = 20,
    ITERATION_MS = 200,
    EXECUTIONS = 8,
    EXIT_GATE = 3,
    EXIT_INCONCLUSIVE = 5
};

struct gate_series {
    unsigned trials, first, passed, failed, with_findings, rounds, most_rounds;
};

static int add_trial(const char *store, const char *const *args, struct gate_series *series, GError **error) {
    g_autoptr(child) process = ringside_run(store, args);
    g_autoptr(json_object) answer = json_parse(process->out);
    if (!answer || (process->status != 0 && process->status != EXIT_GATE && process->status != EXIT_INCONCLUSIVE))
        return error_set(error, ECHILD, "compare exited with %d: %s", process->status, process->err);
    json_object *first = json_item(json_member(answer, "rows"), 0);
    unsigned rounds = (unsigned)json_length(json_member(json_member(answer, "base"), "iterations"));
    series->trials++;
    series->first += json_int(first, "significant") && g_str_equal(json_text(first, "function"), "validate");
    series->with_findings += json_int(first, "significant") != 0;
    series->passed += process->status == 0;
    series->failed += process->status == EXIT_GATE;
    series->rounds += rounds;
    series->most_rounds = MAX(series->most_rounds, rounds);
    (void)fprintf(stderr, "  %s after %u: %s %+.3f (%+.3f to %+.3f); first is %s\n", json_text(answer, "gate"), rounds,
                  json_text(answer, "statistic"), json_double(answer, "change"), json_double(answer, "low"),
                  json_double(answer, "high"), json_text(first, "function"));
    return 0;
}

static int run_series(const struct bench *bench, const char *candidate, struct gate_series *series, GError **error) {
    g_autofree char *store = bench_path(bench, "store");
    double ms = 0;
    int r = command_time(ARGS(path_workload("quarters"), "2"), &ms, error);
    g_autofree char *size = g_strdup_printf("%f", bench->is_quick ? 0.05 : 2 * ITERATION_MS / ms);
    for (unsigned i = 0; r == 0 && i < (bench->is_quick ? 1 : TRIALS); i++)
        r = add_trial(store,
                      ARGS("compare", "--json", "--fail-above", "2%",
                           bench->is_quick ? "--max-repeat=4" : "--repeat=10", "--", path_workload("quarters"), size,
                           ":::", path_workload(candidate), size),
                      series, error);
    if (r == 0)
        report_note(bench->report,
                    "Iterations of %d ms. A trial took %u rounds on average, and at most %u. %u had a "
                    "significant function.",
                    ITERATION_MS, series->rounds / series->trials, series->most_rounds, series->with_findings);
    return r;
}

/* The target is `limit` in `of`. */
static void report_count(const struct bench *bench, const char *work, unsigned count, const struct gate_series *series,
                         bool is_most, unsigned limit, unsigned of) {
    bool is_met = is_most ? count * of <= limit * series->trials : count * of >= limit * series->trials;
    report_add(bench->report,
               (struct row){work, g_strdup_printf("%u of %u", count, series->trials),
                            .target = g_strdup_printf("at %s %u of %u", is_most ? "most" : "least", limit, of),
                            .verdict = is_met ? VERDICT_MET : VERDICT_MISSED});
}

static int measure_culprit(const struct bench *bench, GError **error) {
    struct gate_series series = {0};
    int r = run_series(bench, "quarters_slower", &series, error);
    if (r != 0)
        return r;
    report_count(bench, "the gate at 2% fails a build that is 5% slower", series.failed, &series, false, 19, 20);
    report_count(bench, "the function that grew is first, and significant", series.first, &series, false, 19, 20);
    return 0;
}

static int measure_same(const struct bench *bench, unsigned least_passed, GError **error) {
    struct gate_series series = {0};
    int r = run_series(bench, "quarters", &series, error);
    if (r != 0)
        return r;
    report_count(bench, "the gate at 2% passes an identical build", series.passed, &series, false, least_passed, 20);
    report_count(bench, "it fails that build", series.failed, &series, true, 1, 40);
    return 0;
}

static int measure_quiet(const struct bench *bench, GError **error) {
    return measure_same(bench, 19, error);
}

static int measure_noisy(const struct bench *bench, GError **error) {
    const char *script = "while :; do sleep $((RANDOM % 5)).$((RANDOM % 10)); for _ in $(seq $(nproc)); do \"$0\" 0.25 "
                         "& done; wait; done";
    g_autoptr(child) neighbour = child_start(ARGS("bash", "-c", script, path_workload("split")), NULL);
    int r = measure_same(bench, 17, error);
    background_stop(neighbour);
    return r;
}

/* Records executions of a Google Benchmark, each as a run. Every second one does twice the work. */
static int record_executions(const struct bench *bench, const char *store, unsigned count, GError **error) {
    g_autofree char *program = bench_path(bench, "scored"), *results = bench_path(bench, "results.json");
    g_autofree char *out = g_strconcat("--benchmark_out=", results, NULL);
    g_autoptr(child) compiler = child_run(
        ARGS("c++", "-O2", path_join(PROGRAM_SOURCES, "scored.cpp"), "-lbenchmark", "-pthread", "-o", program));
    if (compiler->status != 0)
        return error_set(error, ENOTSUP, "it needs Google Benchmark");
    for (unsigned i = 0; i < count; i++) {
        g_autoptr(child) run =
            ringside_run(store, ARGS("run", "--results", results, "--", "env", i % 2 ? "WORK=100" : "WORK=50", program,
                                     "--benchmark_filter=stir", "--benchmark_repetitions=5", out));
        if (run->status != 0)
            return error_set(error, ECHILD, "run exited with %d: %s", run->status, run->err);
    }
    return 0;
}

static int measure_executions(const struct bench *bench, GError **error) {
    g_autofree char *store = bench_path(bench, "store");
    unsigned count = 2 * (bench->is_quick ? 2 : EXECUTIONS);
    struct gate_series series[2] = {0}; /* of the same work, and of twice as much */
    int r = record_executions(bench, store, count, error);
    for (unsigned base = 1; base <= count; base += 2) {
        for (unsigned candidate = base + 2; r == 0 && candidate <= count; candidate++) {
            g_autofree char *first = g_strdup_printf("%u", base), *second = g_strdup_printf("%u", candidate);
            r = add_trial(store, ARGS("compare", "--json", "--fail-above", "2%", first, second),
                          &series[candidate % 2 == 0], error);
        }
    }
    if (r != 0)
        return r;
    report_count(bench, "the gate at 2% fails one execution of a binary against another", series[0].failed, &series[0],
                 true, 1, 28);
    report_count(bench, "it fails one that does twice the work", series[1].failed, &series[1], false, 28, 28);
    report_note(bench->report, "Each execution has five repetitions of a Google Benchmark.");
    return 0;
}

const struct benchmark compare_culprit = {"compare-culprit",
                                          "how often compare finds a regression of 5%, and its function (5 minutes)",
                                          {0},
                                          measure_culprit};
const struct benchmark compare_quiet = {
    "compare-quiet", "how often its gate passes an identical build (5 minutes)", {0}, measure_quiet};
const struct benchmark compare_noisy = {
    "compare-noisy", "the same, beside a neighbour (10 minutes)", {"bash", "nproc"}, measure_noisy};
const struct benchmark compare_executions = {
    "compare-executions", "how often it fails single executions with a harness's repeats", {"c++"}, measure_executions};
