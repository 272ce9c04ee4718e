/* Bad input gets one clear message and the right exit code, and does no damage. */
#include "common/simulated.h"

SUITE(bad_input);

#define SELECTING_QUERIES ARGS("top", "stat", "sched", "contention", "events")

Test(bad_input, what_is_not_in_the_data) {
    simulate_split("split", 1);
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

Test(bad_input, serve_refuses_bad_frames_at_once) {
    static const char *const frames[][2] = {
        {"\\177\\377\\377\\377", "too large"},
        {"\\0\\0\\0\\3abc", "not CBOR"},
        {"\\0\\0\\0\\77abc", "cut short"},
        {"\\0\\0\\0\\30\\241\\141a\\201\\201\\201\\201\\201\\201\\201\\201\\201\\201\\201\\201\\201\\201\\201\\201\\201"
         "\\201\\201\\201\\0",
         "not CBOR"},
        {"\\0\\0\\0\\14\\241\\141a\\233\\177\\377\\377\\377\\377\\377\\377\\377", "not CBOR"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
        expect_refusal(own(child_run(ARGS("sh", "-c", "printf \"$1\" | \"$0\" serve --read-only >/dev/null",
                                          path_ringside(), frames[i][0]))),
                       1, frames[i][1]);
}
