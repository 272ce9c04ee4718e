/* Where a harness's benchmarks are placed in time, from a result file and made-up observations. */
#include "harness/jmh_windows.h"
#include "harness/loop_position.h"
#include "harness/result_file.h"
#include "harness/streamed_windows.h"

#include "base/clock.h"
#include "fixture.h"

TestSuite(benchmark_windows, .init = scratch_enter, .fini = scratch_leave);

static struct timings *timings_of(const char *contents) {
    file_write("file", contents, strlen(contents));
    struct timings *timings = timings_new();
    g_autoptr(json_object) scores = NULL;
    g_autofree char *remark = NULL;
    cr_assert_eq(results_read_timed("file", NULL, timings, &scores, &remark, NULL), 0);
    return timings;
}

/* "NAME FROM-TO OPS;" for each window, in ms, and then the remarks. */
static char *describe(struct timings *timings) {
    json_object_put(timings_to_marks(timings, 0));
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; i < timings->windows->len; i++) {
        const struct benchmark_window *window = &g_array_index(timings->windows, struct benchmark_window, i);
        g_string_append_printf(text, "%s %.0f-%.0f %.0f;", window->name, (double)window->from_ns / 1e6,
                               (double)window->to_ns / 1e6, window->ops);
    }
    g_autofree char *remarks = timings_describe_remarks(timings);
    return g_string_free(g_string_append(text, remarks ?: ""), FALSE);
}

struct piece {
    int ms;
    const char *text;
};

#define STREAMED(...) place_streamed((const struct piece[]){__VA_ARGS__, {0}})

static char *place_streamed(const struct piece *pieces) {
    g_autoptr(GString) contents = g_string_new(NULL);
    g_autoptr(GArray) growth = g_array_new(FALSE, FALSE, sizeof(struct file_growth));
    for (; pieces->text; pieces++) {
        struct file_growth seen = {g_string_append(contents, pieces->text)->len, pieces->ms * NS_PER_MS};
        g_array_append_val(growth, seen);
    }
    g_autoptr(timings) timings = timings_of(contents->str);
    return timings_place_streamed(timings, growth, 0, NULL) < 0 ? g_strdup("none") : describe(timings);
}

#define GO_A "BenchmarkA 1000 500000 ns/op\n"
#define GO_B "BenchmarkB 30 10000000 ns/op\r\n"

Test(benchmark_windows, a_row_of_go_ends_when_its_figures_appear) {
    assert_text(STREAMED({0, "goos: linux\nBenchmarkA"}, {900, " 1000 500000 ns/op\n"}, {1500, GO_B},
                         {1501, "BenchmarkC 1 900 ns/op\n"}),
                "BenchmarkA 400-900 1000;BenchmarkB 1200-1500 30;BenchmarkC: no phase, since under 20 ms were timed");
}

Test(benchmark_windows, a_row_that_is_seen_a_little_late_is_moved_back) {
    assert_text(STREAMED({0, "goos: linux\n"}, {910, GO_A}, {1200, GO_B}),
                "BenchmarkA 400-900 1000;BenchmarkB 900-1200 30;");
}

Test(benchmark_windows, buffered_or_copied_rows_have_no_windows) {
    assert_text(STREAMED({0, "goos: linux\n"}, {1500, GO_A GO_B}), "none");
    assert_text(STREAMED({300, "goos: linux\n" GO_A}), "none");
}

/* One sample a millisecond. Each letter of `steps` is a function, and they take turns. */
struct work {
    int ms;
    const char *steps;
};

#define LOOP_AMONG(...) find_loop(false, (const struct work[]){__VA_ARGS__, {0}})
#define FIRST_LOOP_AMONG(...) find_loop(true, (const struct work[]){__VA_ARGS__, {0}})

/* The window of a benchmark that timed 500 ms, and whose row follows the work. */
static char *find_loop(bool is_header_late, const struct work *work) {
    static const char functions[128];
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct benchmark_sample));
    int64_t ms = 0;
    for (; work->steps; work++)
        for (int i = 0; i < work->ms; i++, ms++)
            if (*work->steps)
                g_array_append_vals(samples,
                                    &(struct benchmark_sample){(ms + 1) * NS_PER_MS,
                                                               {functions, functions + 1,
                                                                &functions[(int)work->steps[i % strlen(work->steps)]]}},
                                    1);
    g_autoptr(timings) timings = timings_of("goos: linux\n" GO_A);
    g_autoptr(GArray) growth = g_array_new(FALSE, FALSE, sizeof(struct file_growth));
    g_array_append_vals(growth, (struct file_growth[]){{5, is_header_late ? ms * NS_PER_MS : 0}, {99, ms * NS_PER_MS}},
                        2);
    cr_assert_eq(timings_place_streamed(timings, growth, 0, NULL), 0);
    timings_find_loops(timings, samples);
    return describe(timings);
}

Test(benchmark_windows, the_first_loop_of_go_may_precede_its_header) {
    assert_text(FIRST_LOOP_AMONG({3000, ""}, {100, "s"}, {500, "ab"}), "BenchmarkA 3100-3600 1000;");
    assert_text(FIRST_LOOP_AMONG({500, "ab"}, {200, ""}),
                "BenchmarkA: no phase, since the result did not reach the file as it was measured");
}

Test(benchmark_windows, work_after_the_loop_is_left_out) {
    assert_text(LOOP_AMONG({50, "ab"}, {5, "t"}, {500, "ab"}, {100, "t"}), "BenchmarkA 55-555 1000;");
    assert_text(LOOP_AMONG({300, "s"}, {500, "abc"}, {40, "t"}), "BenchmarkA 300-800 1000;");
    assert_text(LOOP_AMONG({300, "s"}, {500, "abc"}, {200, "t"}, {100, "uv"}), "BenchmarkA 300-800 1000;");
    assert_text(LOOP_AMONG({50, "ab"}, {80, "t"}, {500, "ab"}, {800, "t"}), "BenchmarkA 130-630 1000;");
    assert_text(LOOP_AMONG({500, "ab"}, {4000, "t"}), "BenchmarkA 0-500 1000;");
}

Test(benchmark_windows, setup_and_the_parts_of_an_operation_move_no_window) {
    assert_text(LOOP_AMONG({800, "ab"}), "BenchmarkA 300-800 1000;");
    assert_text(LOOP_AMONG({500, "s"}, {50, "a"}, {500, "s"}, {500, "a"}), "BenchmarkA 1050-1550 1000;");
    assert_text(LOOP_AMONG({500, "s"}, {525, "a"}), "BenchmarkA 525-1025 1000;");
    assert_text(LOOP_AMONG({300, "s"}, {60, ""}, {500, "s"}, {700, "a"}), "BenchmarkA 1060-1560 1000;");
    assert_text(LOOP_AMONG({5000, "s"}, {500, "a"}), "BenchmarkA 5000-5500 1000;");
    assert_text(LOOP_AMONG({300, "a"}, {200, "b"}, {300, "a"}, {200, "b"}), "BenchmarkA 500-1000 1000;");
    assert_text(LOOP_AMONG({200, "a"}, {50, "f"}, {400, "a"}, {100, "f"}), "BenchmarkA 250-750 1000;");
    assert_text(LOOP_AMONG({500, "s"}, {700, "a"}),
                "BenchmarkA: no phase, since its loop cannot be told from the untimed work");
}

#define GOOGLE(name, more)                                                                                 \
    "{\"run_name\": \"" name "\", \"run_type\": \"iteration\", \"iterations\": 1000, \"real_time\": 200, " \
    "\"time_unit\": \"us\"" more "}"
#define TWICE(name) GOOGLE(name, "") "," GOOGLE(name, "")
#define GOOGLE_START(version) "{\"context\": {\"library_version\": \"" version "\"}, \"benchmarks\": ["

Test(benchmark_windows, googles_repetitions_count_only_if_they_are_adjacent) {
    assert_text(STREAMED({0, GOOGLE_START("")}, {440, TWICE("a")}, {1200, "," TWICE("slow_setup") "]}"}),
                "a 40-440 2000;slow_setup 1000-1200 1000;");
    assert_text(STREAMED({0, GOOGLE_START("")}, {440, TWICE("a")}, {640, "," TWICE("interleaved") "]}"}),
                "a 240-440 1000;interleaved 440-640 1000;");
}

Test(benchmark_windows, googles_time_of_threads_depends_on_its_version) {
    assert_text(STREAMED({0, GOOGLE_START("v1.8.5")}, {300, GOOGLE("a", ", \"threads\": 2") "]}"}), "a 100-300 1000;");
    assert_text(STREAMED({0, GOOGLE_START("v1.10.0")}, {300, GOOGLE("a", ", \"threads\": 2") "]}"}), "a 200-300 1000;");
}

#define JMH(method, mode, more, unit, scores)                                                                      \
    "{\"benchmark\": \"p.Outer.In." method "\", \"mode\": \"" mode "\", \"warmupIterations\": 1, \"warmupTime\": " \
    "\"200 ms\", \"measurementTime\": \"100 ms\"" more ", \"primaryMetric\": {\"scoreUnit\": \"" unit              \
    "\", \"rawData\": " scores "}}"
#define LOOP(class, method) "p.jmh_generated.Outer_In_" class "_jmhTest." method "_jmhStub"

/* A sample each millisecond, with both ends. */
struct stretch {
    uint32_t process;
    int from_ms, to_ms;
    const char *loop;
    bool is_untimed;
};

#define SAMPLED(contents, ...) place_sampled(contents, (const struct stretch[]){__VA_ARGS__, {0}})

static char *place_sampled(const char *contents, const struct stretch *stretches) {
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct loop_sample));
    for (const struct stretch *at = stretches; at->loop; at++)
        for (int ms = at->from_ms; ms <= at->to_ms; ms++)
            g_array_append_vals(samples, &(struct loop_sample){ms * NS_PER_MS, at->process, at->loop, at->is_untimed},
                                1);
    g_autoptr(timings) timings = timings_of(contents);
    cr_assert_eq(timings_place_jmh(timings, samples, NULL), 0);
    return describe(timings);
}

Test(benchmark_windows, jmhs_forks_go_to_the_rows_in_order_after_their_warm_up_forks) {
    const char *loop = LOOP("a_b", "a_b_thrpt");
    assert_text(SAMPLED("[" JMH("a_b", "thrpt", ", \"params\": {\"n\": 9}", "ops/ms", "[[10]]") "," JMH(
                            "a_b", "thrpt", ", \"params\": {\"n\": 1}, \"threads\": 2", "ops/ms", "[[30]]") "]",
                        {9, 0, 300, loop}, {8, 1000, 1300, loop}, {7, 2000, 2300, loop}, {6, 3000, 3300, loop}),
                "p.Outer.In.a_b n=9 (thrpt) 1202-1300 980;p.Outer.In.a_b n=1 threads=2 (thrpt) 3204-3300 2880;");
}

Test(benchmark_windows, jmhs_pauses_between_iterations_and_bulk_warm_up_are_left_out) {
    const char *loop = LOOP("a", "a_avgt");
    assert_text(SAMPLED("[" JMH("a", "avgt", "", "us/op", "[[50, 100]]") "]", {1, 0, 200, LOOP("z", "z_avgt")},
                        {1, 300, 500, loop}, {1, 900, 1004, loop}, {1, 1400, 1503, loop}),
                "p.Outer.In.a (avgt) 900-1004 2080;p.Outer.In.a (avgt) 1400-1503 1030;");
}

Test(benchmark_windows, jmhs_samples_that_end_early_or_lack_a_fork_give_no_phase) {
    const char *none = "p.Outer.In.a (avgt): no phase, since the samples do not fit the forks and iterations";
    assert_text(SAMPLED("[" JMH("a", "avgt", "", "us/op", "[[50]]") "]", {1, 0, 230, LOOP("a", "a_avgt")}), none);
    assert_text(SAMPLED("[" JMH("a", "avgt", "", "us/op", "[[50], [50]]") "]", {1, 0, 300, LOOP("a", "a_avgt")}), none);
}

Test(benchmark_windows, jmhs_groups_and_fixtures_have_no_operations) {
    assert_text(SAMPLED("[" JMH("g", "avgt", "", "us/op", "[[50]]") "]", {1, 0, 300, LOOP("g", "read_avgt")},
                        {1, 0, 300, LOOP("g", "write_avgt")}),
                "p.Outer.In.g (avgt) 201-300 0;p.Outer.In.g (avgt): no operations, since the methods of a group share "
                "one score");
    assert_text(SAMPLED("[" JMH("a", "avgt", "", "us/op", "[[50]]") "]", {1, 0, 300, LOOP("a", "a_avgt"), true}),
                "p.Outer.In.a (avgt) 202-300 0;p.Outer.In.a (avgt): no operations, since fixtures run around each "
                "invocation");
    cr_expect(jmh_is_fixture(LOOP("a_b", "a_b_avgt"), "p.State.a") &&
              !jmh_is_fixture(LOOP("a_b", "a_b_avgt"), "p.In.a_b"));
}
