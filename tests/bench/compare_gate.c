/* How often `compare` names the function that grew, and how often its gate fails builds that are the same. */
#include <stdio.h>

#include "background.h"

enum {
    TRIALS = 20,
    ITERATION_MS = 500,
    TARGET_FIRST = 19,
    TARGET_FAILED = 1,
    EXIT_GATE = 3
};

struct series {
    unsigned trials, first, failed, inconclusive, with_findings, left_out;
};

static int add_trial(const struct bench *bench, const char *store, const char *size, const char *candidate,
                     struct series *series, GError **error) {
    g_auto(GStrv) command = ringside_command(
        store, ARGS("compare", "--json", "--fail-above", "2%", "--repeat", bench->is_quick ? "4" : "20"),
        ARGS(path_workload("quarters"), size, ":::", path_workload(candidate), size));
    g_autoptr(child) process = child_run(AS_ARGS(command));
    g_autoptr(json_object) answer = json_parse(process->out);
    if (!answer || (process->status != 0 && process->status != EXIT_GATE))
        return error_set(error, ECHILD, "compare exited with %d: %s", process->status, process->err);
    json_object *first = json_item(json_member(answer, "rows"), 0), *base = json_member(answer, "base");
    series->trials++;
    series->first += json_int(first, "significant") && g_str_equal(json_text(first, "function"), "validate");
    series->with_findings += json_int(first, "significant") != 0;
    series->failed += process->status == EXIT_GATE;
    series->inconclusive += g_str_equal(json_text(answer, "verdict"), "inconclusive");
    series->left_out += (unsigned)(json_length(json_member(base, "iterations")) - (size_t)json_int(base, "used"));
    (void)fprintf(stderr, "  %s: %s, %+.3f (%+.3f to %+.3f); first is %s\n", candidate, json_text(answer, "verdict"),
                  json_double(answer, "change"), json_double(answer, "low"), json_double(answer, "high"),
                  json_text(first, "function"));
    return 0;
}

static int run_series(const struct bench *bench, const char *candidate, struct series *series, GError **error) {
    g_autofree char *store = bench_path(bench, "store");
    double ms = 0;
    int r = command_time(ARGS(path_workload("quarters"), "2"), &ms, error);
    g_autofree char *size = g_strdup_printf("%f", bench->is_quick ? 0.05 : 2 * ITERATION_MS / ms);
    for (unsigned i = 0; r == 0 && i < (bench->is_quick ? 1 : TRIALS); i++)
        r = add_trial(bench, store, size, candidate, series, error);
    return r;
}

static void report_count(const struct bench *bench, const char *work, unsigned count, const struct series *series,
                         char *target, bool is_met) {
    report_add(bench->report, (struct row){work, g_strdup_printf("%u of %u", count, series->trials), .target = target,
                                           .verdict = !target  ? VERDICT_NONE
                                                      : is_met ? VERDICT_MET
                                                               : VERDICT_MISSED});
}

static int measure_culprit(const struct bench *bench, GError **error) {
    struct series series = {0};
    int r = run_series(bench, "quarters_slower", &series, error);
    if (r != 0)
        return r;
    report_count(bench, "the function that grew is first, and significant", series.first, &series,
                 g_strdup_printf("at least %d of %d", TARGET_FIRST, TRIALS),
                 series.trials - series.first <= TRIALS - TARGET_FIRST);
    report_count(bench, "the gate at 2% fails that build", series.failed, &series, NULL, false);
    report_note(bench->report,
                "25%% more work in one of four functions, 5%% in all; 20 iterations of half a second a side. %u trials "
                "were inconclusive.",
                series.inconclusive);
    return 0;
}

static int measure_same(const struct bench *bench, const char *work, GError **error) {
    struct series series = {0};
    int r = run_series(bench, "quarters", &series, error);
    if (r != 0)
        return r;
    report_count(bench, work, series.failed, &series, g_strdup_printf("at most %d of %d", TARGET_FAILED, TRIALS),
                 series.failed <= TARGET_FAILED);
    report_note(bench->report,
                "%u trials were inconclusive, %u had a significant function, and %u pairs of iterations were left out.",
                series.inconclusive, series.with_findings, series.left_out);
    return 0;
}

static int measure_quiet(const struct bench *bench, GError **error) {
    return measure_same(bench, "the gate at 2% fails an identical build", error);
}

static int measure_noisy(const struct bench *bench, GError **error) {
    const char *script = "while :; do sleep $((RANDOM % 5)).$((RANDOM % 10)); for _ in $(seq $(nproc)); do \"$0\" 0.25 "
                         "& done; wait; done";
    g_autoptr(child) neighbour = child_start(ARGS("bash", "-c", script, path_workload("split")), NULL);
    int r =
        measure_same(bench, "the same, beside a neighbour that fills all cores for 250 ms every few seconds", error);
    background_stop(neighbour);
    return r;
}

const struct benchmark compare_culprit = {
    "compare-culprit", "how often compare names the function that grew (8 minutes)", {0}, measure_culprit};
const struct benchmark compare_quiet = {
    "compare-quiet", "how often its gate fails an identical build (8 minutes)", {0}, measure_quiet};
const struct benchmark compare_noisy = {
    "compare-noisy", "the same, beside a neighbour (8 minutes)", {"bash", "nproc"}, measure_noisy};
