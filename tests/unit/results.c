/* Result files of harnesses, clean, as people save them, and malformed. */
#include "results/results.h"

#include "fixture.h"

TestSuite(results, .init = scratch_enter, .fini = scratch_leave);

/* "NAME UNIT BETTER VALUE...;" for each score, or the error. */
static char *scores_of(const char *contents) {
    file_write("file", contents, strlen(contents));
    g_autoptr(json_object) scores = NULL;
    g_autoptr(GError) error = NULL;
    g_autofree char *remark = NULL;
    if (results_read("file", NULL, &scores, &remark, &error) < 0)
        return g_strdup(error->message + strlen("cannot use the results in file: "));
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < doc_length(scores); i++) {
        json_object *score = doc_at(scores, i), *values = doc_get(score, "values");
        g_string_append_printf(text, "%s %s %s", doc_string(score, "name"), doc_string(score, "unit"),
                               doc_string(score, "better") ?: "?");
        for (size_t j = 0; j < doc_length(values); j++)
            g_string_append_printf(text, " %g", json_object_get_double(doc_at(values, j)));
        g_string_append_c(text, ';');
    }
    return g_string_free(g_string_append(text, remark ?: ""), FALSE);
}

static void expect_however_saved(const char *contents, const char *expected) {
    assert_text(scores_of(contents), expected);
    g_autoptr(GString) from_windows = g_string_new(contents);
    g_string_replace(from_windows, "\n", " \r\n\r\n", 0);
    assert_text(scores_of(g_string_prepend(from_windows, "\xef\xbb\xbf")->str), expected);
}

Test(results, google_benchmark) {
    expect_however_saved(
        "{\"benchmarks\": [\n"
        "{\"run_name\": \"a/8\", \"run_type\": \"iteration\", \"real_time\": 1.5, \"time_unit\": \"us\", \"x\": NaN},\n"
        "{\"run_name\": \"a/8\", \"run_type\": \"iteration\", \"real_time\": 2, \"time_unit\": \"us\", "
        "\"bytes_per_second\": 7},\n"
        "{\"run_name\": \"a/8\", \"run_type\": \"aggregate\", \"real_time\": 0.1, \"time_unit\": \"us\"},\n"
        "{\"run_name\": \"b\", \"error_occurred\": true, \"real_time\": 0, \"time_unit\": \"ns\"}]}\n",
        "a/8 ns lower 1500 2000;a/8 B/s higher 7;in file, these failed or gave no number: b");
}

Test(results, hyperfine) {
    expect_however_saved("{\"results\": [\n{\"command\": \"ls -l\", \"stddev\": null, \"times\": [0.001, 0.002]}]}\n",
                         "ls -l ns lower 1e+06 2e+06;");
}

Test(results, jmh_counts_forks_and_knows_each_mode) {
    expect_however_saved(
        "[{\"benchmark\": \"a.B.c\", \"mode\": \"thrpt\", \"params\": {\"n\": \"5\", \"m\": \"x\"},\n"
        "\"primaryMetric\": {\"scoreUnit\": \"ops/ms\", \"scoreError\": \"NaN\", \"rawData\": [[1, 3], [4, "
        "\"NaN\"]]}},\n"
        "{\"benchmark\": \"a.B.c\", \"mode\": \"sample\",\n"
        "\"primaryMetric\": {\"scoreUnit\": \"us/op\", \"rawDataHistogram\": [[[[1, 3]], [[5, 1]]]]}}]\n",
        "a.B.c m=x n=5 (thrpt) ops/s higher 2000 4000;a.B.c (sample) ns lower 2000;");
}

Test(results, go_lines_among_other_output) {
    expect_however_saved(
        "goos: linux\npkg: a\nBenchmarkSum\nBenchmarkSum-2   \t 100\t  12.5 ns/op\t 80.0 MB/s\t 0 allocs/op\t 3 hits\n"
        "BenchmarkSum-2 \tsome print\n 100\t  13 ns/op\nBenchmarking is 5 times fun\nPASS\nok  \ta\t1.2s\n",
        "BenchmarkSum-2 ns lower 12.5 13;BenchmarkSum-2 MB/s higher 80;BenchmarkSum-2 allocs/op lower 0;BenchmarkSum-2 "
        "hits ? 3;");
    expect_however_saved("Unit hits better=higher\npkg: a\nBenchmarkX 1 2 hits\npkg: b\nBenchmarkX 1 3 hits\n",
                         "a.BenchmarkX hits higher 2;b.BenchmarkX hits higher 3;");
}

Test(results, malformed_ones_name_the_cause) {
    static const char *const cases[][2] = {
        {" \n", "it is empty"},
        {"{\"results\": [\n{\"times\": [1,", "cut short, at line 2"},
        {"{\"results\":\n\n[}", "line 3 is not valid JSON"},
        {"{\"results\": [{\"command\": \"x\", \"times\": [\"1,5\"]}]}", "'x' has \"1,5\" for a time"},
        {"{\"benchmarks\": [{\"name\": \"a_mean\", \"run_type\": \"aggregate\"}]}", "only aggregates"},
        {"{\"benchmarks\": []}", "holds no benchmark"},
        {"{\"other\": 1}", "neither"},
        {"[{\"benchmark\": \"x\"}]", "item 1 lacks"},
        {"BenchmarkX 10 1,5 ns/op\n", "line 1 has '1,5'"},
        {"\nBenchmarkX 10 15", "line 2 ends without the unit"},
        {"command,mean\nls,1\n", "--export-json"},
        {"{\"a\":[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", "too deep"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *said = scores_of(cases[i][0]);
        cr_expect_not_null(strstr(said, cases[i][1]), "'%s' lacks '%s'", said, cases[i][1]);
    }
}

Test(results, work_is_the_count_that_the_harness_gives) {
    static const char *const files[] = {
        "BenchmarkA 120 5 ns/op\n",
        "{\"benchmarks\": [{\"run_name\": \"a\", \"run_type\": \"iteration\", \"iterations\": 120, \"real_time\": 5, "
        "\"time_unit\": \"ns\"}]}"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        file_write("file", files[i], strlen(files[i]));
        g_autoptr(json_object) scores = NULL;
        g_autofree char *remark = NULL;
        cr_assert_eq(results_read("file", NULL, &scores, &remark, NULL), 0);
        cr_expect_eq(json_object_get_double(doc_get(doc_at(scores, 0), "work")), 120);
    }
}
