/* The HTML report, as a reader uses it. */
#include "common/browser.h"
#include "common/nightly.h"
#include "common/service.h"
#include "common/simulated.h"
#include "simulator/engine.h"
#include "simulator/simulator.h"

SUITE(report);

#define EXPORT(...) succeed(RINGSIDE("export", "--format", "html", "-o", page_path(), __VA_ARGS__))
#define JSON_OF(...) succeed(RINGSIDE(__VA_ARGS__, "--json"))->out

Test(report, totals_are_those_of_top_and_the_flame_graph_works) {
    simulate_split("split", 15);
    EXPORT("--run", "split");
    browse("totals", JSON_OF("top", "--run", "split", "--by", "thread,line"));
    browse("flame", NULL);
    browse("themes", NULL);
}

Test(report, a_range_filters_the_other_views) {
    struct one_run recording = begin_one_run("two");
    script_begin_phase(recording.run, "early");
    run_split(recording.script, 10);
    script_begin_phase(recording.run, "late");
    run_mangled(recording.script, 1000);
    end_one_run(recording);
    EXPORT("--run", "last");
    browse("range", NULL);
}

Test(report, the_keys_reach_single_switches) {
    simulate_switcher("switcher", 100);
    EXPORT("--run", "switcher", "--cpu", "0");
    browse("keys", NULL);
}

Test(report, blocked_time_is_that_of_waits) {
    simulate_locks("locks", 200);
    EXPORT("--run", "locks");
    browse("blocked", JSON_OF("waits", "--run", "locks"));
}

Test(report, a_click_opens_the_source_unless_it_is_left_out) {
    struct one_run recording = begin_one_run("quarters");
    run_quarters(recording.script, 25);
    end_one_run(recording);
    EXPORT("--run", "quarters");
    browse("source", JSON_OF("top", "--run", "quarters", "--by", "line"));
    cr_expect_not_null(strstr(read_file(page_path()), "#include"));
    EXPORT("--run", "quarters", "--no-source");
    cr_expect_null(strstr(read_file(page_path()), "#include"));
    browse("withoutSource", NULL);
}

#define SPIN "{ for (volatile long i = 0; i < 300000000; i++); }\n"

/* A run of the program "main" in the scratch folder. */
static void simulate_main(const char *run, const char *thread_name, const char *const *stack) {
    struct one_run recording = begin_one_run(run);
    struct script_thread *thread = script_spawn(recording.script, path_join(scratch, "main"), 0);
    script_rename(thread, thread_name);
    script_compute(thread, MS(100), stack);
    script_exit(thread);
    end_one_run(recording);
}

Test(report, a_binary_cannot_have_just_any_file_put_in) {
    write_file("key", "the private key\n");
    write_file("main.c", text_of("#line 1 \"%s/link.c\"\nint main(void) " SPIN, scratch));
    shell("ln -s key link.c && cc -g main.c -o main");
    simulate_main("main", "main", STACK("main"));
    EXPORT("--run", "last");
    cr_expect_null(strstr(read_file(page_path()), "the private key"));
    browse("withoutSource", NULL);
}

Test(report, a_contended_line_is_drawn) {
    simulate_false_sharing("p_atomic", 1000);
    EXPORT("--run", "p_atomic");
    browse("contention", NULL);
}

Test(report, the_findings_say_that_it_failed_and_who_disturbed_it) {
    struct one_run recording = begin_one_run("failing");
    struct script_thread *victim = script_spawn(recording.script, path_workload("split"), 0);
    run_neighbour(recording.script, 100);
    script_compute(victim, MS(100), STACK("main"));
    script_exit(victim);
    doc_set_int(script_end_iteration(recording.run), "exit_code", 3);
    end_script(recording.script);
    EXPORT("--run", "last");
    browse("disturbed", NULL);
}

#define HOSTILE "</script><img src=x>\"';\n\033[2J\377"

Test(report, names_stay_text) {
    write_file("main.c", "#line 1 \"/file</script><img src=x>\\\"';\\n\\033[2J\\377\"\n"
                         "void spin(void) " SPIN "int main(void) { spin(); }\n");
    shell("cc -g main.c -o main");
    const char *program = path_join(scratch, "main");
    succeed(own(child_start(ARGS("objcopy", "--redefine-sym", text_of("spin=fn%s", HOSTILE), program), NULL)));
    simulate_main("run" HOSTILE, "=<b>\"\n\033\377</b>", STACK("main", "fn" HOSTILE));
    EXPORT("--run", "last");
    cr_expect(g_utf8_validate(read_file(page_path()), -1, NULL));
    browse("names", NULL);
}

Test(report, an_empty_selection_says_so) {
    simulate_split("split", 1);
    EXPORT("--until", "2001-01-01T00:00");
    browse("empty", NULL);
}

Test(report, a_comparison_has_both_sides) {
    simulate_comparison("", 6, 60);
    browse("comparison", JSON_OF("compare", "base", "candidate", "--html", page_path()));
}

Test(report, programs_of_two_names_share_their_library_code_and_a_line_leads_to_its_hottest_function) {
    need_program("g++");
    write_file(
        "main.cc",
        "#include <algorithm>\nint main() { int a[9]; long b[9]; std::fill_n(a, 9, 0); std::fill_n(b, 9, 0L); }\n");
    shell("g++ -g main.cc -o base && cp base candidate");
    g_auto(GStrv) fills = g_strsplit(shell("nm base | awk '/_ZSt6fill_n/ { print \"+0x\" $1 }'")->out, "\n", -1);
    struct script *script = begin_script();
    for (int side = 0; side < 2; side++) {
        const char *name = side ? "candidate" : "base";
        struct script_run *run = script_begin_run(script, name);
        for (int i = 0; i < 4; i++) {
            script_begin_iteration(run);
            struct script_thread *thread = script_spawn(script, path_join(scratch, name), 0);
            script_compute(thread, MS(1), STACK("main", fills[0]));
            script_compute(thread, MS(40 + 30 * side + i), STACK("main", fills[1]));
            script_exit(thread);
            script_end_iteration(run);
        }
        script_end_run(run);
    }
    end_script(script);
    browse("renamed", JSON_OF("compare", "base", "candidate", "--html", page_path()));
}

Test(report, a_storm_is_merged_and_keeps_its_totals) {
    simulate_storm("storm", 400000);
    EXPORT("--run", "last", "--all-tasks", "--cpu", "0");
    browse("coarse", JSON_OF("sched", "--run", "last", "--all-tasks", "--cpu", "0"));
}

Test(report, too_many_stacks_keep_their_functions_times) {
    compile("cc", "maze.c", "maze");
    struct one_run recording = begin_one_run("maze");
    struct script_thread *thread = script_spawn(recording.script, path_join(scratch, "maze"), 0);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 6000; i++) {
        const char *stack[63] = {"main", [61] = "centre"};
        for (int depth = 1; depth <= 60; depth++)
            stack[depth] = g_rand_boolean(random) ? "left" : "right";
        script_compute(thread, MS(1), stack);
    }
    script_exit(thread);
    end_one_run(recording);
    EXPORT("--run", "last");
    browse("maze", JSON_OF("top", "--run", "last"));
}

Test(report, a_large_program_stays_readable_and_every_function_can_be_found) {
    need_program("c++");
    struct script *script = begin_script();
    engine_simulate(script, scratch, 400, 3);
    end_script(script);
    EXPORT("--run", "last");
    browse("functions", JSON_OF("top", "--run", "last"));
    browse("search", NULL);
}

Test(report, the_view_survives_reload_and_back_and_its_flags_select_the_range) {
    simulate_split("split", 15);
    EXPORT("--run", "split");
    struct child *reader = browse("address", NULL);
    g_auto(GStrv) flags = g_strsplit(g_strstrip(strstr(reader->out, "--since")), " ", -1);
    expect_near("samples", json_sum(ROWS("top", "--run", "split", flags[0], flags[1], flags[2], flags[3]), "samples"),
                printed_number(reader, "samples "), 0, 1);
}

Test(report, a_few_long_waits_are_shown_with_their_moments) {
    struct one_run recording = begin_one_run("locks");
    struct script_thread *holder = script_spawn(recording.script, path_workload("locks"), 0),
                         *wanter = script_clone(holder, "wanter", 1);
    for (int i = 0; i < 5; i++) {
        script_compute(holder, MS(200), STACK("work"));
        script_compute(wanter, MS(1), STACK("work"));
        script_wait(wanter, STACK("work", "take", "[kernel]__x64_sys_futex", "[kernel]futex_wait"), "ledger_lock",
                    holder);
    }
    script_compute(wanter, MS(1), STACK("work"));
    script_exit(wanter);
    script_exit(holder);
    end_one_run(recording);
    EXPORT("--run", "last");
    browse("fewWaits", NULL);
}

static void slow_once(struct script *script, int index) {
    run_quarters(script, index == 2 ? 220 : 20);
}

Test(report, the_findings_of_explain_lead_to_their_time) {
    struct script *script = begin_script();
    simulate_repeats(script, "it", 5, slow_once);
    end_script(script);
    EXPORT("--run", "last");
    browse("findings", JSON_OF("explain", "--run", "last"));
}

Test(report, a_run_has_its_place_in_the_trend) {
    struct script *script = begin_script();
    simulate_nights(script, 8, (struct night){0});
    simulate_nights(script, 4, (struct night){.extra_ms = 20});
    end_script(script);
    EXPORT("--run", "last");
    browse("trend", NULL);
}

Test(report, history_opens_from_rollups_with_its_anomalies) {
    struct service service = begin_service();
    serve_seconds(&service, 1400);
    serve_only(&service, 5, "encode");
    serve_seconds(&service, 1000);
    end_service(service);
    succeed(RINGSIDE("compact"));
    delete_rings();
    EXPORT("--no-source");
    browse("rollups", JSON_OF("top"));
}

static void browse_host(unsigned cores) {
    auto_simulation_result struct simulation_result result = {0};
    cr_assert_eq(simulate((struct simulation){cores, 8 * cores, .seed = 1, .events = UINT64_C(1000) * cores}, store,
                          &result, NULL),
                 0);
    EXPORT("--no-source");
    browse("cores", JSON_OF("sched", "--by", "cpu"));
}

Test(report, lanes_of_64_cores) {
    browse_host(64);
}

Test(report, lanes_of_256_cores) {
    browse_host(256);
}

Test(report, a_week_opens_from_rollups, .timeout = 600) {
    struct script *script = begin_script_at_hour();
    script_set_period(script, NS_PER_S);
    struct script_thread *thread = script_spawn(script, path_workload("quarters"), 0);
    for (int step = 0; step < 7 * 24 * 12; step++) {
        script_compute(thread, 60 * NS_PER_S, STACK("main", "decode"));
        if (step == 200)
            script_compute(thread, 200 * NS_PER_S, STACK("main", "encode"));
        script_sleep(thread, (step == 200 ? 40 : 240) * NS_PER_S);
    }
    script_compute(thread, NS_PER_S, STACK("main", "decode"));
    script_exit(thread);
    end_script(script);
    succeed(RINGSIDE("compact"));
    delete_rings();
    EXPORT("--no-source");
    browse("rollups", JSON_OF("top"));
}
