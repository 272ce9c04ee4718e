/* run --results and the gate on scores, with files that scripts write. */
#include "base/units.h"
#include "common/craft_files.h"
#include "common/programs.h"

LIVE_SUITE(results);

Test(results, rates_are_inverted_for_a_dashboard_of_one_direction) {
    const char *file = write_file("go.txt", "BenchmarkA 1 50 MB/s\n");
    struct child *run = succeed(RINGSIDE("run", "--results", file, "--github-benchmark", "-", "--", "sh", "-c",
                                         "echo BenchmarkA 1 50 MB/s >$0", file));
    json_object *entry = row_where(parsed(run->out), "name", "BenchmarkA (MB/s)");
    cr_expect(json_double(entry, "value") == 2e7 && g_str_equal(json_text(entry, "unit"), "ns/MB"), "%s", run->out);
}

Test(results, a_file_that_the_command_did_not_write_gives_no_scores) {
    const char *file = write_file("go.txt", "BenchmarkA 1 50 MB/s\n");
    struct child *run = RINGSIDE("run", "--results", file, "--github-benchmark", "-", "--", "true");
    cr_expect(run->status == 125 && strstr(run->err, "did not write"), "%s", run->err);
    cr_expect_null(strstr(run->out, "BenchmarkA"));
}

Test(results, malformed_file_is_named_and_the_run_is_kept) {
    const char *file = path_join(scratch, "out.json");
    struct child *run = RINGSIDE("run", "--results", file, "--", "sh", "-c", "echo '{\"results\": [' >\"$0\"", file);
    cr_expect_eq(run->status, 125);
    cr_expect_not_null(strstr(run->err, text_of("%s: its JSON is cut short", file)), "%s", run->err);
    cr_expect_str_eq(json_text(json_item(ROWS("runs"), 0), "state"), "finished");
    cr_expect_eq(RINGSIDE("run", "--results", file, "--", "sh", "-c", "exit 7")->status, 7);
}

/* Each side is a script that writes Go's format to "$0". */
static struct child *gate_on(const char *base, const char *candidate) {
    const char *file = path_join(scratch, "go.txt");
    return RINGSIDE("compare", "--json", "--max-repeat", "6", "--fail-above", "20%", "--results", file, "--", "sh",
                    "-c", base, file, ":::", "sh", "-c", candidate, file);
}

Test(results, gate_does_not_pass_for_want_of_scores) {
    const char *base = "echo BenchmarkA 1 100 ns/op >$0; echo BenchmarkB 1 100 ns/op >>$0";
    struct child *gate = gate_on(base, "echo BenchmarkA 2 100 ns/op >$0; echo --- FAIL: BenchmarkB >>$0");
    cr_expect(gate->status == 1 && g_str_equal(json_text(parsed(gate->out), "verdict"), "inconclusive"), "%s",
              gate->out);
    for (const char *const *candidate = ARGS(":", "echo BenchmarkA 2 100 ns/op >$0"); *candidate; candidate++)
        cr_expect_eq(gate_on(base, *candidate)->status, 5, "%s", *candidate);
}

/* In bytes, since the host's noise widens the interval of a time. */
Test(results, appended_results_and_other_core_counts_still_compare) {
    struct child *gate = gate_on("echo BenchmarkA-8 1 100 B/op >>$0", "echo BenchmarkA-4 2 150 B/op >>$0");
    cr_expect_eq(gate->status, 3);
    cr_expect_float_eq(json_double(parsed(gate->out), "change"), 0.5, 1e-6);
}

static void expect_results_refusal(struct bytes *text, const char *words) {
    const char *path = forge_file("results", text);
    struct child *run = CAPPED_RINGSIDE("run", "--results", path, "--", "touch", path);
    cr_expect(run->status == 125 && strstr(run->err, words), "status %d, or no '%s': %s", run->status, words, run->err);
}

Test(results, files_past_the_limits_are_refused) {
    start_daemon(NULL);
    struct bytes text = {0};
    FORGE_TEXT(&text, " ", 16 * MIB + 1);
    expect_results_refusal(&text, "larger than 16.0 MiB");
    FORGE_TEXT(&text, "\n", 16 * MIB);
    expect_results_refusal(&text, "more than 2000000 lines");
    FORGE_TEXT(&text, "{\"a\":", 33);
    expect_results_refusal(&text, "too deep");
    FORGE_TEXT(&text, "[", 1);
    FORGE_TEXT(&text, "{},", 5 * MIB);
    expect_results_refusal(&text, "more than 512 MiB");
    FORGE_TEXT(&text, "BenchmarkA 1", 1);
    FORGE_TEXT(&text, " 1 a", 4 * MIB - 4);
    expect_results_refusal(&text, "more than 4096 words");
    FORGE_TEXT(&text, "{\"results\":[{\"command\":\"", 1);
    FORGE_TEXT(&text, "a", 8 * MIB);
    FORGE_TEXT(&text, "\",\"times\":[1", 1);
    FORGE_TEXT(&text, ",1", MIB);
    FORGE_TEXT(&text, "]}]}", 1);
    expect_results_refusal(&text, "more than 256 MiB");
}

Test(results, of_a_criterion_folder_only_what_the_command_wrote_is_taken) {
    shell("for name in old fresh; do mkdir -p criterion/$name/new; cd criterion/$name/new;"
          "echo \"{\\\"full_id\\\": \\\"$name\\\"}\" >benchmark.json;"
          "echo '{\"iters\": [1], \"times\": [5]}' >sample.json; cd ../../..; done");
    const char *folder = path_join(scratch, "criterion");
    succeed(RINGSIDE("run", "--results", folder, "--", "touch", path_join(folder, "fresh/new/sample.json")));
    json_object *run = json_member(json_item(ROWS("runs", "--run", "last"), 0), "summary");
    json_object *scores = json_member(json_item(json_member(run, "iterations"), 0), "scores");
    cr_expect(json_length(scores) == 1 && count_where(scores, "name", "fresh") == 1, "%s", shown(run));
    struct child *stale = RINGSIDE("run", "--results", folder, "--", "true");
    cr_expect(stale->status == 125 && strstr(stale->err, "did not write"), "%s", stale->err);
}
