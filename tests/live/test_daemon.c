/* ringsided's life: signals, modes and its control socket. */
#include <endian.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/programs.h"
#include "wire/control.h"

LIVE_SUITE(daemon);

Test(daemon, sigterm_stops_it_with_everything_written) {
    struct child *daemon = start_daemon(NULL), *storm = run_workload("storm", "0.1");
    stop_daemon(daemon);
    cr_expect_not(g_file_test(path_join(store, "control.sock"), G_FILE_TEST_EXISTS));
    json_object *rows = ROWS("sched", "--pid", text_of("%d", storm->pid));
    expect_near("switches", json_sum(rows, "switches"), printed_number(storm, "switches"), 0, 20);
}

static int64_t samples_of(const struct child *process) {
    return json_sum(ROWS("top", "--pid", text_of("%d", process->pid)), "samples");
}

Test(daemon, sighup_applies_a_good_config_and_survives_a_bad_one) {
    struct child *daemon = start_daemon(ARGS("--config", write_file("conf", "freq = 100\n")));
    struct child *before = run_workload("split", "0.5");
    write_file("conf", "freq = 1000\n");
    child_signal(daemon, SIGHUP);
    cr_assert(child_await_message(daemon, "reloaded"));
    struct child *after_good = run_workload("split", "0.5");
    write_file("conf", "freq = 10\nfrequncy = 10\n");
    child_signal(daemon, SIGHUP);
    cr_assert(child_await_message(daemon, "line 2"));
    struct child *after_bad = run_workload("split", "0.5");
    stop_daemon(daemon);
    expect_near("samples at first", samples_of(before), 50, 0.6, 0);
    expect_near("samples after the good config", samples_of(after_good), 500, 0.3, 0);
    expect_near("samples after the bad config", samples_of(after_bad), 500, 0.3, 0);
}

Test(daemon, runs_mode_records_nothing_between_runs) {
    struct child *daemon = start_daemon(ARGS("--mode", "runs"));
    struct child *before = run_workload("mangled", "0.2");
    record("split", "0.2");
    struct child *after = run_workload("mangled", "0.2");
    stop_daemon(daemon);
    cr_expect_gt(json_int(row_where(ROWS("top", "--run", "split"), "function", "burn_seventy"), "samples"), 50);
    json_object *processes = ROWS("sched", "--by", "process");
    cr_expect_null(json_find(processes, "pid", text_of("%d", before->pid)));
    cr_expect_null(json_find(processes, "pid", text_of("%d", after->pid)));
}

Test(daemon, events_missed_while_it_was_stopped_are_reported) {
    struct child *daemon = start_daemon(NULL);
    child_signal(daemon, SIGSTOP);
    int64_t switches = 0;
    /* However slow the host, this many switches and their wake-ups are more than a ring holds. */
    while (switches < 400000)
        switches += printed_number(run_workload("storm", "0.5"), "switches");
    child_signal(daemon, SIGCONT);
    record("split", "0.1");
    stop_daemon(daemon);
    json_object *result = QUERY("sched", "--by", "cpu"), *quality = json_member(result, "quality");
    cr_expect_gt(json_int(quality, "lost_events"), 0);
    cr_expect_gt(json_length(json_member(quality, "gaps")), 0);
    cr_expect_geq(json_sum(json_member(result, "rows"), "switches") + json_int(quality, "lost_events"), switches);
    cr_expect_gt(json_length(ROWS("events", "--type", "lost")), 0);
    cr_expect_not_null(strstr(succeed(RINGSIDE("sched"))->out, "lost"));
    cr_expect_eq(json_int(json_member(QUERY("sched", "--run", "split"), "quality"), "lost_events"), 0);
}

/* Returns the connection, still open. */
static int send_frame(uint32_t claimed_size, const char *body) {
    int fd = daemon_connect(store);
    cr_assert_geq(fd, 0, "the daemon no longer listens");
    uint32_t header = htobe32(claimed_size);
    struct iovec parts[] = {{&header, sizeof header}, {(void *)body, strlen(body)}};
    cr_assert_gt(sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_NOSIGNAL), 0);
    return fd;
}

Test(daemon, bad_frames_cost_only_their_own_connection) {
    struct child *daemon = start_daemon(NULL);
    g_autofree char *nested_lists = g_strnfill(100000, (char)0x81);
    const char *huge_list = "\x9b\x7f\xff\xff\xff\xff\xff\xff\xff";
    int refused[] = {send_frame(UINT32_MAX, "oversized"),
                     send_frame(7, "garbage"),
                     send_frame(0, ""),
                     send_frame(1, "\x01"),
                     send_frame(9, huge_list),
                     send_frame(100000, nested_lists)};
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++) {
        char byte = 0;
        cr_expect_leq(read(refused[i], &byte, 1), 0, "frame %zu was answered", i);
        close(refused[i]);
    }
    close(send_frame(1, "\xa0"));
    int stalled = send_frame(100, "half");
    record("split", "0.1");
    close(stalled);
    cr_expect(child_is_running(daemon));
    stop_daemon(daemon);
    cr_expect_gt(json_sum(ROWS("top", "--run", "last"), "samples"), 0);
}

Test(daemon, takes_imports_within_the_budget) {
    const char *large = need_public_file("perfdata/amd-zen4-c2c-ring.data");
    struct child *daemon = start_daemon(ARGS("--mode", "runs", "--max-size", "2M"));
    for (int i = 0; i < 12; i++)
        succeed(RINGSIDE("import", "--name", "ring", "--tag", "a=b", large));
    cr_expect_eq(json_sum(ROWS("top", "--run", "ring"), "samples"), 27447);
    json_object *runs = ROWS("runs");
    cr_expect_str_eq(json_text(json_member(json_item(runs, 0), "tags"), "a"), "b");
    cr_expect(json_length(runs) < 12 && files_of_runs() == 2 * json_length(runs));
    cr_expect_leq(folder_bytes(store), 600 << 10);

    /* A client that leaves halfway. */
    int fd = control_connect(store, NULL);
    g_autoptr(json_object) request = control_request("import");
    doc_set_int(request, "start_ns", 1);
    doc_set_int(request, "end_ns", 2);
    doc_set_int(request, "size", 1 << 20);
    g_autoptr(GError) error = NULL;
    cr_assert_lt(control_call(fd, request, 10000, NULL, &error), 0);
    cr_expect(strstr(error->message, "does not fit"), "%s", error->message);
    doc_set_int(request, "size", 10);
    cr_assert_eq(control_call(fd, request, 10000, NULL, NULL), 0);
    close(fd);
    stop_daemon(daemon);
    cr_expect_eq(files_of_runs(), 2 * json_length(ROWS("runs")));
}

Test(daemon, status_says_what_is_missing_and_how_to_get_it) {
    start_daemon(NULL);
    json_object *rows = ROWS("status");
    cr_expect_str_eq(json_text(row_where(rows, "check", "daemon"), "ok"), "true");
    FOR_EACH_ROW(row, rows) {
        const char *whole = json_object_to_json_string(row);
        cr_expect(*json_text(row, "check") && *json_text(row, "detail"), "%s", whole);
        cr_expect(json_int(row, "ok") || *json_text(row, "remedy"), "no remedy: %s", whole);
    }
}
