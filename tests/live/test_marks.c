/* Marks from scripts and from the header, --phase, and what stat makes of them. */
#include "common/fixture.h"

LIVE_SUITE(marks);

#define STRICT                                                                                               \
    "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wsign-conversion", "-Wshadow", "-Wcast-qual", \
        "-Wundef", "-Wfloat-equal", "-Werror"

static const char *const include_flag = "-I" PROGRAM_SOURCES "/../../include";

static const char *build_marked(const char *compiler, const char *const *flags) {
    need_program(compiler);
    const char *program = path_join(scratch, "marked");
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, compiler, STRICT, include_flag, "-pthread", "-o", program, NULL);
    g_strv_builder_addv(builder, (const char **)flags);
    g_strv_builder_add(builder, PROGRAM_SOURCES "/marked.c");
    g_auto(GStrv) command = g_strv_builder_end(builder);
    succeed(own(child_run((const char *const *)command)));
    return program;
}

static json_object *beside(json_object *answer, const char *list, const char *name) {
    return row_where(json_member(answer, list), "name", name);
}

Test(marks, header_is_strict_cpp_and_does_nothing_outside_a_run) {
    succeed(
        own(child_run(ARGS(build_marked("c++", ARGS("-std=c++11", "-Wold-style-cast", "-Wuseless-cast", "-xc++"))))));
    const char *program = build_marked("cc", ARGS("-std=c99"));
    succeed(own(
        child_run(ARGS("env", "RINGSIDE_RUN=1", text_of("RINGSIDE_MARKS=%s", write_file("other", "text")), program))));
    cr_expect_str_eq(read_file(path_join(scratch, "other")), "text");
    build_marked("cc", ARGS("-std=c99", "-DRINGSIDE_DISABLE"));
}

Test(marks, threads_count_exactly_and_phases_select_their_time) {
    succeed(RINGSIDE("run", "--warmup", "1", "--repeat", "2", "--", build_marked("cc", ARGS("-std=c99"))));
    json_object *work = QUERY("stat", "--run", "last", "--phase", "work"), *size = beside(work, "values", "size");
    cr_expect_eq(json_int(work, "ops"), 400000);
    cr_expect_eq(json_int(size, "count"), 400000);
    cr_expect(json_int(size, "min") == 1 && json_int(size, "max") == 1000 && json_int(size, "sum") == 200200000);
    cr_expect_float_eq(json_double(size, "mean"), 500.5, 1e-6);
    cr_expect_float_eq(json_double(size, "stddev"), 288.675351, 1e-5);
    json_object *clock = row_where(json_member(work, "rows"), "event", "task-clock");
    cr_expect_float_eq(json_double(clock, "per_op"), json_double(clock, "value") / 400000, 1e-6);

    json_object *second = QUERY("stat", "--run", "last", "--iteration", "2");
    cr_expect_eq(json_int(beside(second, "values", "size"), "count"), 200001);
    cr_expect_eq(json_int(beside(second, "phases", "setup"), "count"), 2);
    json_object *setup = QUERY("top", "--run", "last", "--phase", "setup"), *rows = json_member(setup, "rows");
    cr_expect(json_find(rows, "function", "in_setup") && !json_find(rows, "function", "in_check"));
    cr_expect_eq(json_length(gaps_of(setup)), 0);
    expect_near("running time", json_sum(ROWS("sched", "--run", "last", "--phase", "check"), "running_ns"), 160000000,
                0.25, 0);
    expect_refusal(RINGSIDE("top", "--run", "last", "--phase", "absent"), 1, "setup, check, work");
}

Test(marks, flood_is_bounded_and_reported) {
    succeed(RINGSIDE("run", "--", build_marked("cc", ARGS("-std=c99")), "flood"));
    json_object *stat = QUERY("stat", "--run", "last");
    cr_expect_eq(json_sum(json_member(stat, "phases"), "count") + json_int(json_member(stat, "quality"), "lost_marks"),
                 10005);
    cr_expect_eq(json_int(stat, "ops"), 200000);
    json_object *odd = QUERY("sched", "--run", "last", "--phase", "odd");
    cr_expect_leq(json_sum(json_member(odd, "rows"), "running_ns"),
                  json_int(json_member(odd, "window"), "selected_ns"));
}

Test(marks, those_of_a_script_within_the_delay_are_left_out) {
    const char *script = "$0 mark early --ops 7; $0 mark v --value 99; $0 mark ''";
    succeed(RINGSIDE("run", "--delay", "1h", "--", "sh", "-c", script, path_ringside()));
    json_object *stat = QUERY("stat", "--run", "last");
    cr_expect_eq(json_int(stat, "ops"), 0);
    cr_expect_eq(json_length(json_member(stat, "phases")) + json_length(json_member(stat, "values")), 0);
}

Test(marks, script_marks_after_the_delay_without_naming_the_store) {
    const char *script = "sleep 0.3; $0 mark late --ops 10; $0 mark v --value -1.5; $0 mark v --value 2.5";
    succeed(RINGSIDE("run", "--delay", "1ms", "--", "sh", "-c", script, path_ringside()));
    json_object *stat = QUERY("stat", "--run", "last");
    cr_expect_eq(json_int(stat, "ops"), 10);
    cr_expect_eq(json_length(json_member(stat, "phases")), 1);
    cr_expect_float_eq(json_double(beside(stat, "values", "v"), "sum"), 1, 1e-9);
    cr_expect_not_null(strstr(succeed(RINGSIDE("stat", "--run", "last"))->out, "PER OP"));
}

Test(marks, program_outlives_its_recorder) {
    const char *script = "kill -KILL $PPID; \"$0\" && \"$1\" mark late && echo >\"$2\"",
               *done = path_join(scratch, "done");
    start_daemon(NULL);
    RINGSIDE("run", "--", "sh", "-c", script, build_marked("cc", ARGS("-std=c99")), path_ringside(), done);
    for (gint64 since_us = g_get_monotonic_time(); !g_file_test(done, G_FILE_TEST_EXISTS);)
        cr_assert(keep_waiting(since_us));
}

Test(marks, outside_a_run_a_mark_does_nothing) {
    cr_expect_str_empty(succeed(RINGSIDE("mark", "load", "--ops", "3"))->err);
    expect_refusal(RINGSIDE("mark", "size", "--value", "nan"), 2, "not a number");
    expect_refusal(RINGSIDE("mark"), 2, "one name");
}
