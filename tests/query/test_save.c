/* Saved files answer as their store did, and hold nothing else. */
#include <sys/stat.h>
#include <unistd.h>

#include "common/saved.h"
#include "common/simulated.h"

SUITE(save);

Test(save, every_query_answers_the_same_and_outsiders_have_no_samples) {
    simulate_split("split", 1);
    struct script *script = begin_script();
    struct script_run *run = script_begin_run(script, "atomics");
    for (int i = 0; i < 2; i++) {
        script_begin_iteration(run);
        run_atomics(script, 600, 8);
        run_neighbour(script, 20);
        script_end_iteration(run);
    }
    end_script(script);
    SAVE("--run", "last");
    expect_last_run_same_when_saved(ARGS("runs", "top", "stat", "sched", "explain", "contention", "events"));
    expect_same_when_saved(ARGS("top", "--run", "last", "--iteration", "2"), ARGS("top", "--iteration", "2"));

    succeed(RINGSIDE("save", "--run", "last", "--cpu", "0", "-o", path_join(scratch, "part")));
    expect_refusal(RINGSIDE("compare", saved_path(), path_join(scratch, "part")), 1, "differ in --cpu");

    expect_int(json_sum(ROWS("top", "--run", "last", "--all-tasks", "--comm", "mangled"), "samples"), 40);
    store = saved_path();
    json_object *all = QUERY("top", "--all-tasks", "--by", "process");
    cr_expect_eq(count_where(json_member(all, "rows"), "comm", "mangled"), 0);
    cr_expect(has_note(all, "only those tasks"));
    expect_refusal(RINGSIDE("top", "--run", "split"), 1, "there is no run 'split'");
}

Test(save, waits_keep_their_stacks) {
    simulate_locks("locks", 100);
    SAVE("--run", "last");
    expect_last_run_same_when_saved(ARGS("waits"));
}

Test(save, slice_of_history_keeps_its_selection) {
    struct script *script = begin_script();
    int64_t start_ns = script_pause(script, MS(10));
    const char *pid = tid_of(run_split(script, 15)), *since = script_time(start_ns + MS(500)),
               *until = script_time(start_ns + MS(1100));
    end_script(script);
    SAVE("--pid", pid, "--since", since, "--until", until);
    for (const char *const *command = ARGS("top", "sched", "explain"); *command; command++)
        expect_same_when_saved(ARGS(*command, "--pid", pid, "--since", since, "--until", until), ARGS(*command));
    expect_same_when_saved(ARGS("top", "--pid", pid, "--since", since, "--until", until),
                           ARGS("top", "--since", "@1", "--until", "now"));
    expect_refusal(RINGSIDE("compare", saved_path(), saved_path()), 1, "not saved from one run");
    store = saved_path();
    expect_int(json_sum(ROWS("top"), "samples"), 600);
}

Test(save, files_are_compared_without_the_store) {
    simulate_comparison("", 8, 60);
    for (const char *const *name = ARGS("base", "candidate"); *name; name++)
        succeed(RINGSIDE("save", "--run", *name, "-o", path_join(scratch, *name)));
    json_object *rows = ROWS("compare", "base", "candidate");
    shell("rm -r store");
    cr_expect(json_object_equal(ROWS("compare", path_join(scratch, "base"), path_join(scratch, "candidate")), rows));
    cr_expect_str_eq(json_text(json_item(rows, 0), "function"), "validate");
}

Test(save, failure_leaves_the_old_file_and_a_cut_one_says_so) {
    simulate_split("split", 2);
    const char *saved = write_file("saved.ringside", "old");
    expect_refusal(RINGSIDE("save", "--run", "absent", "-o", saved), 1, "there is no run");
    expect_refusal(RINGSIDE("save", "--until", "2001-01-01T00:00:00Z", "-o", saved), 1, "nothing was recorded");
    cr_expect_str_eq(shell("cat saved.ringside*")->out, "old");
    shell(text_of("'%s' save --store store --run last -o - | head -c -1000 >saved.ringside", path_ringside()));
    store = saved;
    cr_expect(has_note(QUERY("top"), "cut short"));
}

static struct stat save_and_stat(void) {
    struct stat status;
    SAVE("--run", "last");
    cr_assert_eq(stat(saved_path(), &status), 0);
    return status;
}

Test(save, the_file_is_private_and_under_sudo_the_invoking_users) {
    simulate_split("split", 1);
    umask(0);
    cr_expect_eq(save_and_stat().st_mode & ACCESSPERMS, 0600);
    chmod(saved_path(), 0644);
    cr_expect_eq(save_and_stat().st_mode & ACCESSPERMS, 0600);
    chmod(saved_path(), 0640);
    cr_expect_eq(save_and_stat().st_mode & ACCESSPERMS, 0640);
    g_setenv("SUDO_UID", "4001", TRUE);
    g_setenv("SUDO_GID", "4002", TRUE);
    struct stat status = save_and_stat();
    cr_expect(geteuid() == 0 ? status.st_uid == 4001 && status.st_gid == 4002 : status.st_uid == geteuid());
}
