/* A disk that is full, read-only or slow for a while costs counted losses, and nothing else. */
#include <inttypes.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "common/simulated.h"
#include "common/stress.h"

LIVE_SUITE(disk);

/* Samples need not be lost in a short spell, but a storm's switches on its own core must be recorded or counted. */
static void expect_accounted_for(const struct child *storm, const char *reason) {
    json_object *result = QUERY("sched", "--cpu", cpu_name(0)), *gaps = gaps_of(result);
    row_where(gaps, "reason", reason);
    cr_expect_geq(json_sum(json_member(result, "rows"), "switches") + json_sum(gaps, "lost_events"),
                  printed_number(storm, "switches"), "%s", shown(gaps));
    FOR_EACH_ROW(gap, gaps) {
        cr_expect(!g_str_equal(json_text(gap, "reason"), "not recorded") || json_int(gap, "time_ns") == 0,
                  "the daemon ran throughout: %s", shown(gaps));
    }
}

static bool status_complains(void) {
    json_object *row = json_find(ROWS("status"), "check", "disk");
    return row && !json_object_get_boolean(json_member(row, "ok"));
}

/* Puts the store on it, and returns its path. */
static const char *mount_small_disk(void) {
    need_namespaces("-m");
    const char *disk = path_join(scratch, "disk");
    cr_assert(mkdir(disk, 0700) == 0 && unshare(CLONE_NEWNS) == 0 &&
              mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
              mount("none", disk, "tmpfs", 0, "size=64M") == 0);
    store = path_join(disk, "store");
    return disk;
}

/* Between runs, the daemon neither writes nor frees anything. */
Test(disk, a_full_one_shows_before_a_write_has_failed) {
    const char *disk = mount_small_disk();
    struct child *daemon = start_daemon(ARGS("--mode", "runs"));
    cr_expect_not(status_complains());
    shell("! cat /dev/zero >>disk/filler");
    cr_expect(status_complains());
    shell("rm disk/filler");
    stop_daemon(daemon);
    umount2(disk, MNT_DETACH);
}

Test(disk, a_full_one_costs_counted_losses_and_recording_resumes) {
    const char *disk = mount_small_disk();
    struct child *daemon = start_daemon(NULL);
    record("split", "0.2");
    /* Again if need be, since the daemon frees what it had half written. */
    struct child *storm = NULL;
    for (gint64 since_us = g_get_monotonic_time(); !storm || !status_complains();) {
        cr_assert(keep_waiting(since_us));
        shell("! cat /dev/zero >>disk/filler");
        storm = run_workload("storm", "1");
    }
    cr_assert(child_await_message(daemon, "events are being lost"));
    shell("rm disk/filler");
    cr_assert(child_await_message(daemon, "writing to"));
    expect_recording_to_resume(daemon);
    expect_accounted_for(storm, "write failed");
    umount2(disk, MNT_DETACH);
}

Test(disk, a_read_only_one_costs_counted_losses_and_recording_resumes) {
    struct child *daemon = start_daemon_on_bad_disk(NULL);
    record("split", "0.2");
    order_disk("fail *");
    struct child *storm = run_workload("storm", "1");
    run_workload("mangled", "0.1");
    cr_assert(child_await_message(daemon, "events are being lost"));
    cr_expect(status_complains());
    cr_expect_geq(json_int(json_member(QUERY("sched"), "quality"), "lost_events"), printed_number(storm, "switches"));
    const char *metrics = succeed(RINGSIDE("export", "--format", "prometheus"))->out;
    cr_expect(g_regex_match_simple("lost_events.ring=\"sched\". [1-9]", metrics, 0, 0), "%s", metrics);
    struct child *refused = RINGSIDE("run", "--", "true");
    cr_expect(refused->status != 0 && strstr(refused->err, "Read-only file system"), "%s", refused->err);
    order_disk(NULL);
    cr_assert(child_await_message(daemon, "writing to"));
    expect_recording_to_resume(daemon);
    expect_accounted_for(storm, "write failed");
}

/* The kernel's rings hold what a slow disk keeps the daemon from draining, until they are full. */
Test(disk, a_slow_one_costs_counted_losses_and_recording_resumes) {
    struct child *daemon = start_daemon_on_bad_disk(ARGS("--ring-memory", "4M"));
    record("split", "0.2");
    order_disk("stall *");
    cr_assert(child_await_message(daemon, "disk: stall"));
    /* An event takes 16 bytes, so the rings cannot hold so many. */
    struct child *storm = NULL;
    for (int seconds = 1; !storm || printed_number(storm, "switches") < (4 << 20) / 16; seconds *= 2)
        storm = run_workload("storm", text_of("%d", seconds));
    order_disk(NULL);
    expect_recording_to_resume(daemon);
    expect_accounted_for(storm, "kernel ring full");
}

Test(disk, an_export_to_a_full_one_is_an_error_and_leaves_nothing) {
    need_namespaces("-m");
    simulate_split("split", 2);
    shell("mkdir out");
    for (const char *const *format = ARGS("html", "svg", "folded", "perfsuite"); *format; format++) {
        struct child *full =
            shell(text_of("unshare -m sh -c 'mount -t tmpfs -o size=1 none out; echo old > out/old; "
                          "%s export --store %s --format %s -o out/old; echo $?; ls -A out; cat out/old'",
                          path_ringside(), store, *format));
        cr_expect_str_eq(full->out, "1\nold\nold\n", "%s: %s", *format, full->out);
        cr_expect_not_null(strstr(full->err, "No space left"), "%s: %s", *format, full->err);
    }
}
