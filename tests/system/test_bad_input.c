/* Bad input gets one clear message and the right exit code, and does no damage. */
#include <sys/stat.h>

#include "fixture.h"

SYSTEM_SUITE(bad_input);

#define RINGSIDED(...) own(child_run(ARGS(path_ringsided(), "--store", store, "--config", __VA_ARGS__)))
#define SELECTING_QUERIES ARGS("top", "stat", "sched", "contention", "events")

Test(bad_input, what_is_not_in_the_data) {
    record("split", "0.1");
    uint64_t bytes = folder_bytes(store);
    for (const char *const *command = SELECTING_QUERIES; *command; command++) {
        expect_refusal(RINGSIDE(*command, "--cpu", "4000"), 1, "4000");
        expect_refusal(RINGSIDE(*command, "--only-shards", "4000"), 1, "4000");
        expect_refusal(RINGSIDE(*command, "--only-threads", "4194303"), 1, "4194303");
        expect_refusal(RINGSIDE(*command, "--pid", "4194303"), 1, "4194303");
        expect_refusal(RINGSIDE(*command, "--run", "absent"), 1, "absent");
    }
    expect_refusal(RINGSIDE("top", "--run", "77"), 1, "split");
    cr_expect_eq(folder_bytes(store), bytes);
}

Test(bad_input, malformed_query_flags) {
    static const char *const cases[][2] = {{"--cpu", "abc"},
                                           {"--cpu", "3-1"},
                                           {"--only-shards", "-1"},
                                           {"--tid", "1x"},
                                           {"--pid", "99999999999999999999"},
                                           {"--since", "teatime"},
                                           {"--limit", "many"}};
    for (const char *const *command = SELECTING_QUERIES; *command; command++) {
        for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
            expect_refusal(RINGSIDE(*command, cases[i][0], cases[i][1]), 2, cases[i][1]);
        expect_refusal(RINGSIDE(*command, "--frobnicate"), 2, "--frobnicate");
    }
    expect_refusal(RINGSIDE("top", "--by", "colour"), 2, "colour");
    expect_refusal(RINGSIDE("events", "--type", "gossip"), 2, "gossip");
    expect_refusal(RINGSIDE("top", "--json", "--csv"), 2, "--csv");
    expect_refusal(RINGSIDE("frobnicate"), 2, "frobnicate");
    cr_expect_not(g_file_test(store, G_FILE_TEST_EXISTS));
}

Test(bad_input, malformed_run_does_not_start_its_command) {
    static const char *const cases[][2] = {
        {"--event", "no-such-event"}, {"--repeat", "0"}, {"--freq", "fast"}, {"--tag", "lonely"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_refusal(RINGSIDE("run", cases[i][0], cases[i][1], "--", "echo", "started"), 125, cases[i][1]);
    expect_refusal(RINGSIDE("run"), 125, "command");
}

Test(bad_input, command_not_found) {
    need_recording();
    expect_refusal(RINGSIDE("run", "--", path_join(scratch, "no-such-program")), 127, "no-such-program");
}

Test(bad_input, malformed_daemon_flags) {
    static const char *const cases[][2] = {{"--cpu", "abc"},        {"--cpu", "3-1"},
                                           {"--cpu", "4000"},       {"--max-size", "big"},
                                           {"--mode", "sometimes"}, {"--event", "no-such-event"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        expect_refusal(RINGSIDED("/dev/null", cases[i][0], cases[i][1]), 2, cases[i][1]);
    cr_expect_not(g_file_test(store, G_FILE_TEST_EXISTS));
}

Test(bad_input, config_errors_name_their_line) {
    expect_refusal(RINGSIDED(write_file("key", "[ringsided]\n# a comment\nfrequncy = 99\n")), 2, "line 3");
    expect_refusal(RINGSIDED(write_file("value", "freq = 99\nmax-size = lots\n")), 2, "line 2");
    expect_refusal(RINGSIDED(write_file("syntax", "\n\n\njust words\n")), 2, "line 4");
    expect_refusal(RINGSIDED(path_join(scratch, "absent.conf")), 2, "absent.conf");
    cr_expect_not(g_file_test(store, G_FILE_TEST_EXISTS));
}

Test(bad_input, missing_store_is_not_created_by_a_query) {
    expect_refusal(RINGSIDE("top"), 1, store);
    cr_expect_not(g_file_test(store, G_FILE_TEST_EXISTS));
}

static const char *list_store(void) {
    return succeed(own(child_run(ARGS("find", store, "-printf", "%p %s %T@\n"))))->out;
}

Test(bad_input, folder_that_is_not_a_store_is_left_alone) {
    need_recording();
    cr_assert_eq(g_mkdir_with_parents(path_join(store, "cpu0000"), S_IRWXU), 0);
    g_autofree char *over_budget = g_strnfill(5 << 20, 'x');
    write_file("store/cpu0000/sched-0000000001.seg", over_budget);
    write_file("store/thesis.txt", "the only copy");
    const char *before = list_store();
    expect_refusal(RINGSIDED("/dev/null", "--max-size", "4M"), 1, "not a ringside store");
    expect_refusal(RINGSIDE("run", "--", "echo", "started"), 125, "not a ringside store");
    expect_refusal(RINGSIDE("top"), 1, "not a ringside store");
    cr_expect_str_eq(list_store(), before);
}

Test(bad_input, second_daemon_leaves_the_first_undisturbed) {
    struct child *first = start_daemon(NULL);
    expect_refusal(RINGSIDED("/dev/null"), 1, "already running");
    record("split", "0.1");
    stop_daemon(first);
    cr_expect_gt(json_sum(ROWS("top", "--run", "last"), "samples"), 0);
}

Test(bad_input, missing_privilege_is_named_with_its_remedy) {
    need_recording();
    need_program("setpriv");
    if (g_ascii_strtoll(read_file("/proc/sys/kernel/perf_event_paranoid"), NULL, 10) < 1)
        cr_skip_test("needs a host where recording takes a privilege");
    struct child *daemon = own(child_run(ARGS("setpriv", "--bounding-set=-all", "--inh-caps=-all", path_ringsided(),
                                              "--store", store, "--config", "/dev/null")));
    expect_refusal(daemon, 1, "CAP_PERFMON");
    cr_expect(strstr(daemon->err, "sudo") || strstr(daemon->err, "setcap"), "no remedy in: %s", daemon->err);
    cr_expect_not(g_file_test(store, G_FILE_TEST_EXISTS));
}
