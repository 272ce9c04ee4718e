/* explain's verdicts and causes, on hosts where nothing else happens. */
#include "common/simulated.h"
#include <sys/stat.h>

SUITE(explain);

/* split computes for `own_ms` on CPU 0, and in the middle of that a neighbour has the core for `lost_ms`. */
static struct script_thread *run_victim(struct script *script, int own_ms, int lost_ms) {
    struct script_thread *victim = script_spawn(script, path_workload("split"), 0);
    script_compute(victim, MS(own_ms / 2), STACK("main", "burn_seventy"));
    if (lost_ms)
        run_neighbour(script, lost_ms);
    script_compute(victim, MS(own_ms / 2), STACK("main", "burn_seventy"));
    script_exit(victim);
    return victim;
}

static void simulate_iterations(const int *lost_ms, size_t count) {
    struct script *script = begin_script();
    struct script_run *run = script_begin_run(script, "victim");
    for (size_t i = 0; i < count; i++) {
        script_begin_iteration(run);
        run_victim(script, 200, lost_ms[i]);
        script_end_iteration(run);
    }
    end_script(script);
}

Test(explain, neighbour_is_named_in_its_own_iteration_only) {
    simulate_iterations((const int[10]){[6] = 300}, 10);
    json_object *rows = ROWS("explain", "--run", "last"), *seventh = json_item(rows, 6);
    cr_expect_eq(count_where(rows, "verdict", "quiet"), 9);
    cr_expect_eq(count_where(rows, "outlier", "true"), 1);
    expect_int(json_sum(rows, "noise_ns"), MS(300));
    expect_int(lost_to(seventh, "comm", "mangled"), MS(300));
    cr_expect(g_str_equal(json_text(seventh, "verdict"), "disturbed") && json_int(seventh, "outlier"), "%s",
              shown(seventh));
    json_object *cause = row_where(json_member(seventh, "causes"), "comm", "mangled");
    cr_expect_str_eq(json_text(cause, "cpu"), "0");
    cr_expect_eq(json_int(cause, "parent_pid"), SCRIPT_CRON_PID);
    struct child *gate = RINGSIDE("explain", "--run", "last", "--fail-if-disturbed");
    cr_expect_eq(gate->status, 3);
    cr_expect_not_null(strstr(gate->out, text_of("preempted on cpu0 by mangled[%s]", json_text(cause, "pid"))), "%s",
                       gate->out);
    cr_expect_eq(RINGSIDE("explain", "--run", "last", "--fail-if-disturbed", "--max-noise", "100%")->status, 0);
}

Test(explain, the_limit_is_two_percent_of_the_wall_time) {
    simulate_iterations((const int[]){4, 5}, 2);
    json_object *rows = ROWS("explain", "--run", "last");
    cr_expect_str_eq(json_text(json_item(rows, 0), "verdict"), "quiet");
    cr_expect_str_eq(json_text(json_item(rows, 1), "verdict"), "disturbed");
}

Test(explain, sleeping_program_is_quiet_whoever_has_its_core) {
    struct one_run recording = begin_one_run("sleep");
    struct script_thread *thread = script_spawn(recording.script, path_workload("split"), 0);
    script_compute(thread, MS(1), STACK("main"));
    script_sleep(thread, MS(1000));
    run_neighbour(recording.script, 500);
    script_compute(thread, MS(1), STACK("main"));
    script_exit(thread);
    end_one_run(recording);
    json_object *row = json_item(ROWS("explain", "--run", "last"), 0);
    cr_expect_str_eq(json_text(row, "verdict"), "quiet");
    expect_int(json_int(row, "noise_ns"), 0);
    expect_int(json_int(row, "blocked_ns"), MS(1000));
}

Test(explain, noise_in_every_iteration_disturbs_them_all) {
    simulate_iterations((const int[]){200, 200, 200}, 3);
    json_object *result = QUERY("explain", "--run", "last");
    cr_expect_eq(count_where(json_member(result, "rows"), "verdict", "disturbed"), 3);
    cr_expect_float_eq(json_double(result, "shared_noise_share"), 0.5, 1e-9);
    cr_expect_eq(RINGSIDE("explain", "--run", "last", "--fail-if-disturbed")->status, 3);
}

Test(explain, ringsides_own_processes_are_noise) {
    shell(text_of("cp '%s' ringside", path_workload("mangled")));
    struct one_run recording = begin_one_run("victim");
    struct script_thread *victim = script_spawn(recording.script, path_workload("split"), 0);
    struct script_thread *reader = script_spawn_outsider(recording.script, path_join(scratch, "ringside"), 0);
    script_compute(victim, MS(50), STACK("main"));
    script_compute(reader, MS(100), STACK("main"));
    script_exit(reader);
    script_compute(victim, MS(50), STACK("main"));
    script_exit(victim);
    end_one_run(recording);
    json_object *row = json_item(ROWS("explain", "--run", "last"), 0);
    cr_expect_str_eq(json_text(row, "verdict"), "disturbed");
    expect_int(json_int(row, "noise_ns"), MS(100));
    expect_int(lost_to(row, "kind", "ringside"), MS(100));
    cr_expect_not_null(strstr(RINGSIDE("explain", "--run", "last")->out, "preempted on cpu0 by ringside["));
}

Test(explain, gate_passes_only_a_run_that_it_can_judge) {
    simulate_split("split", 1);
    cr_expect_eq(RINGSIDE("explain", "--run", "last", "--fail-if-disturbed")->status, 0);
    shell("rm store/cpu0000/sched-*");
    struct child *gate = RINGSIDE("explain", "--run", "last", "--fail-if-disturbed");
    cr_expect(gate->status == 5 && strstr(gate->err, "scheduler events are missing"), "%s", gate->err);
    cr_expect_eq(RINGSIDE("explain", "--run", "last", "--fail-if-disturbed", "--allow-inconclusive")->status, 0);
    cr_expect_eq(RINGSIDE("explain", "--run", "last")->status, 0);
}

Test(explain, history_is_explained_by_process_or_core_and_a_process_by_its_own_life) {
    struct script *script = begin_script();
    script_pause(script, MS(2000));
    const char *pid = tid_of(run_victim(script, 300, 100));
    script_pause(script, MS(2000));
    end_script(script);
    json_object *row = json_item(ROWS("explain", "--pid", pid), 0);
    cr_expect_str_eq(json_text(row, "verdict"), "disturbed");
    cr_expect_float_eq(json_double(row, "noise_share"), 0.25, 1e-9);
    expect_int(lost_to(row, "comm", "mangled"), MS(100));
    expect_int(lost_to(json_item(ROWS("explain", "--cpu", "0"), 0), "comm", "mangled"), MS(100));
}

Test(explain, outlier_names_the_function_that_grew) {
    struct script *script = begin_script();
    struct script_run *run = script_begin_run(script, "quarters");
    for (int i = 0; i < 3; i++) {
        script_begin_iteration(run);
        run_quarters(script, i == 1 ? 420 : 20);
        script_end_iteration(run);
    }
    end_script(script);
    json_object *row = json_item(ROWS("explain", "--run", "last"), 1);
    cr_expect_str_eq(json_text(row, "grown_function"), "validate");
    expect_int(json_int(row, "grown_ns"), MS(400));
}

/* The store has the shard of a CPU that this host does not have on line. */
Test(explain, cpu_that_was_off_line_is_no_gap) {
    simulate_split("split", 1);
    cr_assert_eq(mkdir(path_join(store, "cpu8000"), 0755), 0);
    FOR_EACH_ROW(gap, gaps_of(QUERY("explain", "--run", "last"))) {
        cr_expect_null(strstr(json_text(gap, "cpus"), "8000"));
    }
    json_object *asked_for = json_member(QUERY("explain", "--run", "last", "--cpu", "8000"), "quality");
    cr_expect_eq(json_length(json_member(asked_for, "gaps")), 1);
}

Test(explain, a_process_that_an_earlier_iteration_left_running_disturbs) {
    struct script *script = begin_script();
    struct script_run *run = script_begin_run(script, "leaky");
    script_begin_iteration(run);
    struct script_thread *hog = script_spawn(script, path_workload("mangled"), 0);
    script_compute(hog, MS(10), STACK("main"));
    script_end_iteration(run);
    script_begin_iteration(run);
    struct script_thread *victim = script_spawn(script, path_workload("split"), 0);
    script_compute(victim, MS(50), STACK("main"));
    script_compute(hog, MS(100), STACK("main"));
    script_exit(hog);
    script_compute(victim, MS(50), STACK("main"));
    script_exit(victim);
    script_end_iteration(run);
    end_script(script);
    json_object *rows = ROWS("explain", "--run", "last"), *second = json_item(rows, 1);
    cr_expect_str_eq(json_text(json_item(rows, 0), "verdict"), "quiet");
    cr_expect(g_str_equal(json_text(second, "verdict"), "disturbed") && json_int(second, "has_leftovers"));
    expect_int(json_int(second, "noise_ns"), MS(100));
    expect_int(lost_to(second, "comm", "mangled"), MS(100));
}
