/* Long waits and findings, against causes that the programs plant. Others may disturb too, so ranks are not tested. */
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "common/programs.h"

LIVE_SUITE(findings);

/* Skips the test unless the scratch folder is on a disk. */
static void need_disk(void) {
    struct stat folder = {0};
    cr_assert_eq(stat(scratch, &folder), 0);
    if (!g_file_test(text_of("/sys/dev/block/%u:%u", major(folder.st_dev), minor(folder.st_dev)), G_FILE_TEST_EXISTS))
        cr_skip_test("needs a temporary folder on a block device");
}

Test(findings, rare_long_waits_keep_their_stacks_and_lead_to_what_the_holder_did) {
    need_disk();
    record_program("cc -g -pthread", "stalls.c");
    json_object *rows = ROWS("waits", "--run", "last"), *row = row_where(rows, "function", "look_up");
    cr_expect_str_eq(json_text(row, "object"), "lock taken in look_up");
    cr_expect_eq(json_int(row, "line"), marked_line("stalls.c", "lock"));
    cr_expect_geq(json_int(row, "max_ns"), 100 * NS_PER_MS);
    json_object *holders = parsed("[]");
    FOR_EACH_ROW(wait, json_member(row, "longest")) {
        json_object *holder = json_item(json_member(wait, "chain"), 0);
        if (holder && strstr(json_text(wait, "waker_stack"), text_of("\"%s\"", json_text(holder, "function"))))
            json_object_array_add(holders, json_object_get(holder));
    }
    cr_expect_str_eq(json_text(row_where(holders, "function", "nap"), "state"), "asleep", "%s", shown(row));
    row_where(holders, "function", "flush_log");
    json_object *sync = row_where(rows, "function", "flush_log");
    cr_expect_str_eq(json_text(sync, "operation"), "fsync");
    cr_expect(*json_text(sync, "device") &&
                  g_file_test(path_join("/sys/class/block", json_text(sync, "device")), G_FILE_TEST_EXISTS),
              "%s", shown(sync));
    json_object *finding = row_where(json_member(QUERY("explain", "--run", "last"), "findings"), "kind", "lock");
    cr_expect_not_null(strstr(json_text(finding, "text"), "whose holder "));
}

Test(findings, faults_of_one_iteration_are_named_with_their_function) {
    const char *script = text_of("for i in 1 2 3 4 5 6; do '%s' faults slow; done", path_workload("planted"));
    record_shell(ARGS("--repeat", "3"), text_of("\"$SOURCES\"/plant.sh 2 2 true \"%s\"", script));
    json_object *row = json_item(ROWS("explain", "--run", "last"), 1);
    cr_expect(json_int(row, "profile_changed"));
    cr_expect_str_eq(json_text(row_where(json_member(row, "findings"), "kind", "page faults"), "function"),
                     "fill_buffer");
}

Test(findings, a_server_is_suggested_and_then_counted) {
    compile("cc -g -pthread", "stalls.c", "client");
    shell("mkfifo requests replies; cp client own-server-with-a-long-name");
    struct child *server = own(child_start(ARGS("sh", "-c", "cd \"$0\"; exec ./own-server-* serve", scratch), NULL));
    const char *pid = text_of("%d", server->pid);
    cr_expect_not_null(strstr(record_shell(NULL, "./client ask")->err, "--also-comm own-server"));
    cr_expect_eq(count_where(ROWS("sched", "--run", "last"), "pid", pid), 0);
    const char *const *const flags[] = {ARGS("--also-pid", pid), ARGS("--also-comm", "own-ser*"),
                                        ARGS("--also-comm", "own-server-with-a-long-name")};
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++) {
        cr_expect_null(strstr(record_shell(flags[i], "./client ask")->err, "--also-comm"));
        cr_expect_gt(json_int(row_where(ROWS("sched", "--run", "last"), "pid", pid), "switches"), 20);
        cr_expect_eq(lost_to(json_item(ROWS("explain", "--run", "last"), 0), "pid", pid), 0);
    }
    cr_expect_not_null(strstr(record_shell(ARGS("--also-comm", "own-sever"), "./client ask")->err, "no process that"));
    child_stop(server, SIGKILL);
    expect_refusal(RINGSIDE("run", "--also-pid", pid, "--", "true"), 125, "there is no process");
}
