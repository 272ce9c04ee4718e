/* trend and runs, on histories that change in a known way. */
#include "common/nightly.h"
#include "support/seeded_series.h"

SUITE(trend);

#define TREND(...) QUERY("trend", "nightly", __VA_ARGS__)

static const struct night usual = {0};

static json_object *only_step(json_object *result) {
    cr_assert_eq(json_length(json_member(result, "rows")), 1, "%s", shown(json_member(result, "rows")));
    return json_item(json_member(result, "rows"), 0);
}

static json_object *series_named(json_object *result, const char *metric) {
    return row_where(json_member(result, "series"), "metric", metric);
}

static void simulate_step(int count_before, struct night after) {
    struct script *script = begin_script();
    simulate_nights(script, count_before, usual);
    simulate_nights(script, 10, after);
    end_script(script);
}

Test(trend, a_step_has_its_run_commit_size_and_function) {
    simulate_step(12, (struct night){.extra_ms = 10});
    json_object *result = QUERY("trend", "nightly"), *step = only_step(result);
    cr_expect_str_eq(json_text(step, "metric"), "wall time");
    cr_expect(json_int(step, "run") == 13 && json_int(step, "earliest_run") == 13 &&
              json_int(step, "latest_run") == 13);
    cr_expect_str_eq(json_text(json_member(step, "tags"), "commit"), "c13");
    cr_expect(json_double(step, "low") > 0.09 && json_double(step, "low") < 10 / 100.2 &&
                  json_double(step, "high") > 10 / 100.2 && json_double(step, "high") < 0.11,
              "%s", shown(step));
    cr_expect_str_eq(json_text(step, "function"), "validate");
    cr_expect_eq(json_length(json_member(step, "differences")), 0);
    cr_expect_eq(json_length(json_member(series_named(result, "validate"), "levels")), 2);
    const char *text = succeed(RINGSIDE("trend", "nightly"))->out;
    cr_expect(strstr(text, "1 step in 22 runs") && strstr(text, "commit c13") && strstr(text, "validate grew") &&
                  strstr(text, "▁▁▁▁▁▁▁▁▁▁▁▁██████████\n"),
              "%s", text);
    cr_expect_not_null(strstr(RINGSIDE("trend", "nightly", "--csv")->out, "\nwall time,wall,ns,13,13,13,"));
}

Test(trend, spikes_and_unusable_runs_make_no_step) {
    struct script *script = begin_script();
    struct night slow = {.extra_ms = 30};
    simulate_nights(script, 6, usual);
    simulate_nights(script, 2, slow);
    simulate_nights(script, 6, usual);
    simulate_nights(script, 4, (struct night){.neighbour_ms = 30});
    doc_set_int(doc_at(doc_get(simulate_night(script, slow), "iterations"), 0), "exit_code", 1);
    doc_set_bool(simulate_night(script, slow), "finished", false);
    doc_add_map(simulate_night(script, slow), "import");
    doc_set_bool(simulate_night(script, slow), "window", true);
    simulate_nights(script, 2, slow);
    end_script(script);
    json_object *result = QUERY("trend", "nightly"), *wall = series_named(result, "wall time");
    cr_expect(json_length(json_member(result, "rows")) == 0 && json_int(result, "used") == 16, "%s", shown(result));
    for (const char *const *note =
             ARGS("disturbed runs are left out: 18, 17, 16, 15", "failed runs are left out: 19",
                  "unfinished runs are left out: 20", "imported runs are left out: 21", "timed runs are left out: 22");
         *note; note++)
        cr_expect(has_note(result, *note), "%s", *note);
    cr_expect(json_object_equal(json_member(wall, "spikes"), parsed("[7,8,23,24]")), "%s", shown(wall));
    cr_expect_eq(json_int(json_member(wall, "pending"), "run"), 23);
}

Test(trend, a_step_off_the_cpu_names_the_hosts_change_and_no_function) {
    struct script *script = begin_script();
    for (int i = 0; i < 20; i++) {
        json_object *run = simulate_night(script, (struct night){i < 10 ? 0 : 3, .sleep_ms = i < 10 ? 0 : 20});
        doc_set_string(doc_get(run, "host"), "kernel", i < 10 ? "6.1" : "6.6");
        doc_set_string(doc_get(run, "host"), "name", text_of("runner-%d", i));
        doc_set_string(doc_get(run, "host"), "governor", i < 4 ? "powersave" : "performance");
        doc_set_bool(run, "finished", i != 9);
    }
    end_script(script);
    json_object *step = only_step(QUERY("trend", "nightly"));
    cr_expect(json_int(step, "run") == 11 && json_int(step, "earliest_run") == 10 && !json_member(step, "function"),
              "%s", shown(step));
    cr_expect(json_object_equal(json_member(step, "differences"),
                                parsed("[{\"what\":\"host.kernel\",\"before\":\"6.1\",\"after\":\"6.6\",\"run\":11}]")),
              "%s", shown(step));
    cr_expect_not_null(strstr(RINGSIDE("trend", "nightly")->out, "host.kernel was 6.1, and became 6.6"));
}

Test(trend, a_renamed_function_is_not_the_one_that_grew) {
    simulate_step(10, (struct night){.extra_ms = 10, .transform_as = "encode"});
    json_object *result = QUERY("trend", "nightly");
    cr_expect_str_eq(json_text(only_step(result), "function"), "validate");
    cr_expect(has_note(result, "transform to encode in run 11"));
}

Test(trend, a_function_has_its_own_row_if_wall_time_hides_its_step) {
    struct script *script = begin_script();
    simulate_nights(script, 10, (struct night){.sleep_ms = 10});
    simulate_nights(script, 10, (struct night){.extra_ms = 10});
    end_script(script);
    json_object *step = only_step(QUERY("trend", "nightly"));
    cr_expect(g_str_equal(json_text(step, "kind"), "function") && g_str_equal(json_text(step, "metric"), "validate"));
    cr_expect_float_eq(json_double(step, "change"), 0.5, 0.01);
}

Test(trend, runs_without_samples_have_no_functions_and_not_functions_of_no_time) {
    struct script *script = begin_script();
    script_set_period(script, MS(10000000));
    simulate_nights(script, 6, usual);
    script_set_period(script, MS(1));
    simulate_nights(script, 6, usual);
    simulate_nights(script, 6, (struct night){.extra_ms = 10});
    end_script(script);
    json_object *result = QUERY("trend", "nightly");
    cr_expect_str_eq(json_text(only_step(result), "function"), "validate");
    cr_expect(has_note(result, "6 of the runs have no data on functions"), "%s", shown(result));
}

Test(trend, among_many_scores_only_those_that_changed_have_steps) {
    enum {
        RUNS = 30
    };
    struct script *script = begin_script();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    json_object *runs[RUNS];
    for (int i = 0; i < RUNS; i++) {
        runs[i] = simulate_night(script, usual);
        add_night_score(runs[i], i < 14 ? "BenchmarkCopy-8" : "BenchmarkCopy-4", "MB/s", i < 12 ? 500 : 400);
        add_night_score(runs[i], "allocations", "allocs/op", i < 20 ? 0 : 2);
        if (i % 3 == 0)
            add_night_score(runs[i], "weekly", "ns", i < 15 ? 100 : 50);
    }
    for (int score = 0; score < 100; score++) {
        double values[RUNS];
        seeded_series_fill(random, (struct series_shape){0.01, 0.05}, values, RUNS);
        for (int i = 0; i < RUNS; i++)
            add_night_score(runs[i], text_of("steady %d", score), "ns", values[i]);
    }
    end_script(script);
    json_object *rows = ROWS("trend", "nightly"), *rate = row_where(rows, "metric", "BenchmarkCopy-4");
    json_object *weekly = row_where(rows, "metric", "weekly"), *count = row_where(rows, "metric", "allocations");
    cr_expect_eq(json_length(rows), 3, "%s", shown(rows));
    cr_expect(json_int(rate, "run") == 13 && fabs(json_double(rate, "change") - 0.25) < 1e-6, "%s", shown(rate));
    cr_expect(json_int(weekly, "run") == 16 && json_int(weekly, "earliest_run") == 14 &&
              fabs(json_double(weekly, "change") + 0.5) < 1e-6);
    cr_expect(!json_member(count, "change") && json_double(count, "after") == 2, "%s", shown(count));
}

Test(trend, times_tags_and_a_last_run_select_the_history) {
    struct script *script = begin_script();
    simulate_nights(script, 8, usual);
    const char *between = script_time(script_pause(script, MS(100)));
    for (int i = 0; i < 8; i++)
        doc_set_string(doc_get(simulate_night(script, (struct night){10}), "tags"), "branch", "next");
    end_script(script);
    cr_expect_eq(json_int(QUERY("trend", "nightly"), "steps"), 1);
    json_object *const parts[] = {TREND("--since", between), TREND("--until", between), TREND("--tag", "branch=next"),
                                  TREND("--run", "8")};
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        cr_expect(json_int(parts[i], "used") == 8 && json_int(parts[i], "steps") == 0, "case %zu", i);
    cr_expect_not_null(strstr(RINGSIDE("trend", "nightly", "--run", "3")->out, "too few usable runs (3)"));
    cr_expect_eq(json_int(TREND("--tag", "branch=none"), "used"), 0);
    expect_refusal(RINGSIDE("trend", "absent"), 1, "there is no run 'absent'");
    expect_refusal(RINGSIDE("trend", "3"), 1, "that of run 3 is 'nightly'");
    expect_refusal(RINGSIDE("trend"), 2, "give one name");
    expect_refusal(RINGSIDE("trend", "nightly", "--tag", "branch"), 2, "is not KEY=VALUE");
    expect_refusal(RINGSIDE("trend", "nightly", "--pid", "1"), 2, "--pid selects a part of one run");
}

Test(trend, names_and_tags_stay_text) {
    const char *name = "=<script>'\033[2J", *page = path_join(scratch, "trend.html");
    struct script *script = begin_script();
    for (int i = 0; i < 12; i++) {
        json_object *run = simulate_night(script, usual);
        doc_set_string(run, "name", name);
        doc_set_string(doc_get(run, "tags"), "commit", name);
        doc_set_string(doc_get(run, "host"), "kernel", i < 6 ? "6.1" : name);
        add_night_score(run, name, name, i < 6 ? 1 : 2);
    }
    end_script(script);
    const char *text = succeed(RINGSIDE("trend", name, "--html", page))->out, *html = read_file(page);
    cr_expect(strstr(text, "commit =<script>") && !strchr(text, '\033'), "%s", text);
    cr_expect(strstr(html, "commit =&lt;script&gt;") && strstr(html, "<line class='step'"), "%s", html);
    cr_expect(!strstr(html, "<script") && !strchr(html, '\033'));
    cr_expect_not_null(strstr(RINGSIDE("trend", name, "--csv")->out, "\n'=<script>"));
    cr_expect_null(strchr(succeed(RINGSIDE("runs"))->out, '\033'));
}

Test(trend, runs_are_filtered_and_show_their_scores) {
    struct script *script = begin_script();
    add_night_score(simulate_night(script, usual), "copy", "MB/s", 500);
    simulate_night(script, usual);
    doc_set_string(simulate_night(script, usual), "name", "weekly");
    end_script(script);
    cr_expect_eq(json_length(ROWS("runs", "--name", "night*")), 2);
    cr_expect_eq(json_length(ROWS("runs", "--name", "night*", "--tag", "commit=c3")), 0);
    cr_expect_eq(json_length(ROWS("runs", "--tag", "commit=c1", "--tag", "branch=main")), 0);
    json_object *rows = ROWS("runs", "--tag", "commit=c1");
    cr_assert_eq(json_length(rows), 1);
    cr_expect_eq(json_double(row_where(json_member(json_item(rows, 0), "scores"), "name", "copy"), "value"), 500);
    cr_expect_not_null(strstr(RINGSIDE("runs")->out, "scores: copy 500 MB/s\n"));
    expect_refusal(RINGSIDE("runs", "--tag", "=c1"), 2, "is not KEY=VALUE");
}
