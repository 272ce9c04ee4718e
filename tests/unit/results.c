/* Result files of harnesses, clean, as people save them, and malformed. */
#include "harness/result_file.h"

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
    expect_however_saved("{\"level\": \"info\"}\npkg: a\nBenchmarkX 1 2 ns/op\npkg: b\nBenchmarkY 1 3 ns/op\n",
                         "BenchmarkX ns lower 2;BenchmarkY ns lower 3;");
}

Test(results, results_of_one_name_are_kept_apart) {
    expect_however_saved(
        "{\"results\": [{\"command\": \"job\", \"parameters\": {\"n\": \"small\"}, \"times\": [1]},\n"
        "{\"command\": \"job\", \"parameters\": {\"n\": \"large\"}, \"times\": [2]},\n"
        "{\"command\": \"ls 7\", \"parameters\": {\"n\": \"7\"}, \"times\": [3]},\n"
        "{\"command\": \"ls 7\", \"times\": [4]}]}\n"
        "{\"results\": [{\"command\": \"ls 7\", \"times\": [5]}]}\n",
        "job n=small ns lower 1e+09;job n=large ns lower 2e+09;ls 7 ns lower 3e+09 5e+09;ls 7 #2 ns lower 4e+09;");
#define ROW(family, time) \
    "{\"name\": \"a\", \"family_index\": " #family ", \"real_time\": " #time ", \"time_unit\": \"ns\"}"
    expect_however_saved("{\"benchmarks\": [" ROW(1, 20) "," ROW(0, 10) "," ROW(1, 21) "," ROW(0, 11) "]}",
                         "a ns lower 10 11;a #2 ns lower 20 21;");
#define JVM(time) "{\"benchmark\": \"a\", \"primaryMetric\": {\"scoreUnit\": \"ns/op\", \"rawData\": [[" #time "]]}}"
    expect_however_saved("[" JVM(1) "," JVM(2) "]", "a ns lower 1;a #2 ns lower 2;");
    expect_however_saved("BenchmarkX 1 2 ns/op 3 ms/op\n", "BenchmarkX ns lower 2;BenchmarkX ms/op ns lower 3e+06;");
    expect_however_saved("test a ... bench: 1 ns/iter (+/- 0)\ntest a ... bench: 9 ns/iter (+/- 0)\n",
                         "a ns lower 1 1;a #2 ns lower 9 9;");
    expect_however_saved("cpu: A\nBenchmarkX 1 2 ns/op\ncpu: B\nBenchmarkX 1 3 ns/op\n",
                         "BenchmarkX ns lower 2;BenchmarkX #2 ns lower 3;");
}

Test(results, jmh_secondary_metrics_are_kept_but_have_no_direction) {
    expect_however_saved(
        "[{\"benchmark\": \"a\", \"primaryMetric\": {\"scoreUnit\": \"ns/op\", \"rawData\": [[1]]},\n"
        "\"secondaryMetrics\": {\"·gc.alloc.rate\": {\"scoreUnit\": \"MB/sec\", \"rawData\": [[2, 4]]},\n"
        "\"p0.99\": {\"scoreUnit\": \"us/op\", \"score\": 5},\n"
        "\"stack\": {\"scoreUnit\": \"---\", \"score\": \"NaN\", \"rawData\": [[\"NaN\"]]}}}]\n",
        "a ns lower 1;a:gc.alloc.rate MB/s ? 3;a:p0.99 ns ? 5000;");
}

Test(results, jmh_csv_in_any_locale_and_from_a_spreadsheet) {
    static const char *const files[] = {
        "\"Benchmark\",\"Mode\",\"Threads\",\"Samples\",\"Score\",\"Score Error (99.9%)\",\"Unit\",\"Param: n\"\n"
        "\"a.b\",\"avgt\",2,9,10.5,3.291,\"us/op\",\"x,\"\"y\"\n\"a.b:·gc.count\",\"avgt\",1,1,3.0,NaN,\"counts\",\n",
        "\"Benchmark\",\"Mode\",\"Threads\",\"Samples\",\"Score\",\"Score Error (99,9%)\",\"Unit\",\"Param: n\"\n"
        "\"a.b\",\"avgt\",2,9,\"10,5\",\"3,291\",\"us/"
        "op\",\"x,\"\"y\"\n\"a.b:gc.count\",\"avgt\",1,1,3,NaN,\"counts\",\n",
        "Benchmark;Mode;Threads;Samples;Score;Score Error (99.9%);Unit;Param: n\n"
        "a.b;avgt;2;9;10,5;3,291;us/op;\"x,\"\"y\"\na.b:gc.count;avgt;1;1;3;;counts;\n;;;;;;;\n",
        "Benchmark\tMode\tThreads\tSamples\tScore\tScore Error (99.9%)\tUnit\tParam: n\n"
        "a.b\tavgt\t2\t9\t1.05E+01\t3.291\tus/op\t\"x,\"\"y\"\na.b:gc.count\tavgt\t1\t1\t3\tNaN\tcounts\t\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        expect_however_saved(files[i],
                             "a.b n=x,\"y threads=2 (avgt) ns lower 9500 11500;a.b:gc.count (avgt) counts ? 3;");
}

Test(results, pytest_benchmark_with_and_without_its_rounds) {
    expect_however_saved(
        "{\"machine_info\": {}, \"benchmarks\": [\n"
        "{\"name\": \"t[1]\", \"fullname\": \"a.py::t[1]\", \"stats\": {\"data\": [1e-6, 3e-6]}},\n"
        "{\"fullname\": \"a.py::u\", \"stats\": {\"mean\": 1e-6, \"stddev\": 4e-7, \"rounds\": 16}}]}\n",
        "a.py::t[1] ns lower 1000 3000;a.py::u ns lower 900 1100;");
}

Test(results, criterion_messages_and_printed_output) {
    expect_however_saved("{\"reason\": \"benchmark-complete\", \"id\": \"g/f\", \"iteration_count\": [2, 4], "
                         "\"measured_values\": [10.0, 24.0], \"unit\": \"ns\"}\n{\"reason\": \"group-complete\"}\n",
                         "g/f ns lower 5 6;");
    expect_however_saved(
        "Benchmarking fib 20: Analyzing\n"
        "fib 20                  time:   [804.00 ns 1.0000 µs 1.1960 µs]\n"
        "                        change: [-1.0% +0.2% +1.1%] (p = 0.70 > 0.05)\n"
        "a rather long name/of a group\n"
        "                        time:   [500.00 ps 500.00 ps 500.00 ps]\n"
        "                 change:\n"
        "                        time:   [-1.0% +0.2% +1.1%] (p = 0.70 > 0.05)\n"
        "test sort::big ... bench:       1,200 ns/iter (+/- 30)\n",
        "fib 20 ns lower 900 1100;a rather long name/of a group ns lower 0.5 0.5;sort::big ns lower 1190 1210;");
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
        {"Benchmark,Score,Unit\na,1.5.1,s\n", "row 2 has '1.5.1'"},
        {"Benchmark,Score,Unit\na,1", "row 2 has 2 fields"},
        {"Benchmark,Score,Unit\n\"a,1,s", "row 2 has a quote"},
        {"Benchmark,Mode\na,avgt", "row 2 lacks"},
        {"{\"iters\": [1], \"times\": [2]}", "name the folder"},
        {"{\"reason\": \"benchmark-complete\", \"id\": \"a\"}", "lacks its name, its counts"},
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
