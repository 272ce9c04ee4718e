/* compare, given the result files of harnesses in place of runs. */
#include "common/simulated.h"

SUITE(result_files);

static struct child *gate(const char *base, const char *candidate) {
    return RINGSIDE("compare", "--json", "--fail-above", "2%", path_join(scratch, base), path_join(scratch, candidate));
}

static void save(const char *name, const char *text) {
    cr_assert(g_file_set_contents(path_join(scratch, name), text, -1, NULL));
}

static const char *timed(const char *command, double seconds) {
    return text_of("{\"command\": \"%s\", \"times\": [%f, %f, %f, %f, %f]}", command, seconds, seconds * 1.001,
                   seconds * 1.002, seconds * 0.999, seconds);
}

static void save_hyperfine(const char *name, const char *first, const char *second) {
    save(name, text_of("{\"results\": [%s%s%s]}", first, second ? "," : "", second ?: ""));
}

Test(result_files, commands_are_matched_whatever_their_folder_order_or_company) {
    save_hyperfine("base.json", timed("old/a 1", 1), NULL);
    save_hyperfine("same.json", timed("new/b", 5), timed("new/a 1", 1));
    save_hyperfine("slower.json", timed("new/a 1", 1.1), timed("new/b", 1));
    cr_expect_eq(gate("base.json", "same.json")->status, 0);
    struct child *slower = gate("base.json", "slower.json");
    cr_expect_eq(slower->status, 3);
    cr_expect_float_eq(json_double(parsed(slower->out), "change"), 0.1, 0.001);
    cr_expect_eq(gate("same.json", "base.json")->status, 5);
    save_hyperfine("replaced.json", timed("new/c", 5), timed("new/a 1", 1));
    cr_expect_eq(gate("same.json", "replaced.json")->status, 5);
}

static const char *go_lines(const char *package, int cpus, int ns, int bytes) {
    const char *lines = text_of("pkg: %s\nBenchmarkX-%d 10 %d ns/op %d B/op\nBenchmarkX-%d 10 %d ns/op %d B/op\n",
                                package, cpus, ns, bytes, cpus, ns + 1, bytes);
    return text_of("%s%s", lines, lines);
}

Test(result_files, a_go_benchmark_keeps_its_identity_when_a_package_is_added) {
    save("base.txt", go_lines("b", 2, 1000, 8));
    save("more.txt", text_of("%s%s", go_lines("a", 4, 1000, 8), go_lines("b", 4, 3000, 16)));
    struct child *result = gate("base.txt", "more.txt");
    cr_expect_eq(result->status, 3, "%s", result->out);
    json_object *metrics = json_member(parsed(result->out), "metrics");
    cr_expect(json_length(metrics) == 2 && count_where(metrics, "name", "b.BenchmarkX-4") == 2);
    cr_expect_float_eq(json_double(row_where(metrics, "unit", "ns"), "change"), 2, 0.01);
    const char *text = RINGSIDE("compare", path_join(scratch, "base.txt"), path_join(scratch, "more.txt"))->out;
    cr_expect(strstr(text, "\nb.BenchmarkX-4 in B/op ") && strstr(text, "base: the results in "), "%s", text);
}

Test(result_files, neither_a_failure_nor_another_package_passes) {
    save("base.txt", go_lines("b", 2, 1000, 8));
    save("faster.txt", go_lines("b", 2, 100, 8));
    save("failed.txt", text_of("%s--- FAIL: BenchmarkX-2\n", go_lines("b", 2, 100, 8)));
    save("other.txt", go_lines("a", 2, 100, 8));
    cr_expect_eq(gate("base.txt", "faster.txt")->status, 0);
    cr_expect_eq(gate("base.txt", "failed.txt")->status, 1);
    save("failed.txt", text_of("%sBenchmarkX-2   \t--- FAIL: BenchmarkX-2\n", go_lines("b", 2, 100, 8)));
    cr_expect_eq(gate("base.txt", "failed.txt")->status, 1);
    cr_expect_eq(gate("base.txt", "other.txt")->status, 5);
}

Test(result_files, criterion_folders_give_their_newest_samples) {
    shell("for side in base:10 candidate:30; do for kind in new base; do d=${side%:*}/g/f/1/$kind; mkdir -p $d;"
          "echo '{\"full_id\": \"g/f/1\"}' >$d/benchmark.json; [ $kind = new ] && t=${side#*:} || t=99;"
          "echo \"{\\\"iters\\\": [1, 10], \\\"times\\\": [$t, ${t}1]}\" >$d/sample.json; done; done");
    struct child *result = gate("base", "candidate");
    cr_expect_eq(result->status, 3, "%s%s", result->out, result->err);
    cr_expect_float_eq(json_double(parsed(result->out), "change"), 2, 0.02);
    cr_expect_float_eq(json_double(parsed(gate("base/g/f/1/base", "base")->out), "change"), -0.9, 0.01);
}

static void work(struct script *script, int index) {
    run_split(script, 1 + index);
}

Test(result_files, a_file_compares_with_the_scores_of_a_run) {
    struct script *script = begin_script();
    doc_set(json_item(json_member(simulate_repeats(script, "stored", 1, work), "iterations"), 0), "scores",
            json_parse("[{\"name\": \"b.BenchmarkX-2\", \"unit\": \"ns\", \"better\": \"lower\", \"harness\": \"go\", "
                       "\"values\": [1000, 1001]}]"));
    end_script(script);
    save("slower.txt", go_lines("b", 2, 3000, 8));
    cr_expect_eq(RINGSIDE("compare", "--fail-above", "2%", "stored", path_join(scratch, "slower.txt"))->status, 3);
}

Test(result_files, what_cannot_be_compared_is_refused) {
    save("base.txt", go_lines("b", 2, 1000, 8));
    save("cut.json", "{\"results\": [");
    shell("iconv -t UTF-16 base.txt >wide.txt");
    expect_refusal(gate("base.txt", "cut.json"), 1, "cut.json: its JSON is cut short");
    expect_refusal(gate("base.txt", "wide.txt"), 1, "save it as UTF-8");
    const char *base = path_join(scratch, "base.txt");
    expect_refusal(RINGSIDE("compare", "--phase", "a", base, base), 2, "is a result file");
}

static const char *cargo_lines(const char *file, int us) {
    return text_of("%s\033[32mparse\033[0m  time:   [%d.0 us %d.01 us %d.02 us]\n",
                   file ? text_of("     Running benches/%s.rs (target/release/deps/%s-01)\n", file, file) : "", us, us,
                   us);
}

Test(result_files, position_does_not_pair_different_benchmarks) {
    save("base.txt", cargo_lines("toml", 10));
    save("more.txt", text_of("%s%s", cargo_lines("json", 2), cargo_lines("toml", 40)));
    cr_expect_eq(gate("base.txt", "more.txt")->status, 3);
    save("base.txt", cargo_lines(NULL, 10));
    save("more.txt", text_of("%s%s", cargo_lines(NULL, 2), cargo_lines(NULL, 40)));
    cr_expect_eq(gate("base.txt", "more.txt")->status, 5);
}

static const char *timed_with(const char *command, int parameter, double seconds) {
    return text_of("{\"parameters\": {\"t\": \"%d\"}, %s", parameter, timed(command, seconds) + 1);
}

Test(result_files, parameters_are_part_of_a_scores_identity) {
    save_hyperfine("base.json", timed_with("x264", 2, 1), timed_with("x264", 4, 2));
    save_hyperfine("swapped.json", timed_with("x264", 4, 2), timed_with("x264", 2, 1));
    cr_expect_eq(gate("base.json", "swapped.json")->status, 0);
    for (const char *const *other = ARGS("x264", "other"); *other; other++) {
        save_hyperfine("two.json", timed_with("x264", 2, 2), NULL);
        save_hyperfine("four.json", timed_with(*other, 4, 1), NULL);
        cr_expect_eq(gate("two.json", "four.json")->status, 5);
    }
    save("large.txt", "BenchmarkSort/size-4096 10 400 ns/op\nBenchmarkSort/size-4096 10 401 ns/op\n");
    save("small.txt", "BenchmarkSort/size-1024 10 100 ns/op\nBenchmarkSort/size-1024 10 101 ns/op\n");
    cr_expect_eq(gate("large.txt", "small.txt")->status, 5);
}

Test(result_files, go_times_in_two_units_stay_apart_beside_a_log_line) {
    save("base.txt", "Benchmark 3 of 5 starting\nBenchmarkX-2 10 400 ns/op 5 ns/elem 2 ms/elem\n");
    json_object *metrics = json_member(parsed(gate("base.txt", "base.txt")->out), "metrics");
    cr_expect_eq(count_where(metrics, "unit", "ns/elem"), 2, "%s", shown(metrics));
}
