/* Bad input that only a host that can record gets as far as. */
#include "common/fixture.h"
#include <sys/stat.h>

LIVE_SUITE(bad_input);

Test(bad_input, command_not_found) {
    expect_refusal(RINGSIDE("run", "--", path_join(scratch, "no-such-program")), 127, "no-such-program");
}

static const char *list_store(void) {
    return succeed(own(child_run(ARGS("find", store, "-printf", "%p %s %T@\n"))))->out;
}

Test(bad_input, folder_that_is_not_a_store_is_left_alone) {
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
    need_program("setpriv");
    if (g_ascii_strtoll(read_file("/proc/sys/kernel/perf_event_paranoid"), NULL, 10) < 1)
        cr_skip_test("needs a host where recording takes a privilege");
    struct child *daemon = own(child_run(ARGS("setpriv", "--bounding-set=-all", "--inh-caps=-all", path_ringsided(),
                                              "--store", store, "--config", "/dev/null")));
    expect_refusal(daemon, 1, "CAP_PERFMON");
    cr_expect(strstr(daemon->err, "sudo") || strstr(daemon->err, "setcap"), "no remedy in: %s", daemon->err);
    cr_expect_not(g_file_test(store, G_FILE_TEST_EXISTS));
}
