/* Saved files answer as their store did, and hold nothing else. */
#include "programs.h"

SYSTEM_SUITE(save);

static const char *saved;

static void expect_same(const char *const *in_store, const char *const *in_file) {
    json_object *original = query(in_store);
    const char *folder = store;
    store = saved;
    json_object *copy = query(in_file);
    store = folder;
    const char *before = json_text(original, "rows"), *after = json_text(copy, "rows");
    size_t alike = 0;
    while (before[alike] && before[alike] == after[alike])
        alike++;
    size_t shown_from = alike - MIN(alike, 300);
    cr_expect(json_length(json_member(original, "rows")) && before[alike] == after[alike], "%s: %.400s, then %.400s",
              in_store[0], before + shown_from, after + shown_from);
    cr_expect_eq(json_length(json_member(json_member(copy, "quality"), "gaps")),
                 json_length(json_member(json_member(original, "quality"), "gaps")), "%s",
                 shown(json_member(copy, "quality")));
}

#define SAVE(...) succeed(RINGSIDE("save", "-o", saved = path_join(scratch, "saved.ringside"), __VA_ARGS__))

Test(save, every_query_answers_the_same_and_outsiders_have_no_samples) {
    need_two_cpus();
    need_x86_64();
    struct child *daemon = start_daemon(NULL);
    record("split", "0.1");
    struct child *outsider = own(child_start(ARGS("nice", path_workload("mangled"), "100"), NULL));
    succeed(RINGSIDE("run", "--repeat", "2", "--", path_workload("p_mutex"), "0.6"));
    SAVE("--run", "last");
    stop_daemon(daemon);
    for (const char *const *command = ARGS("runs", "top", "stat", "sched", "explain", "waits", "contention", "events");
         *command; command++)
        expect_same(ARGS(*command, "--run", "last"), ARGS(*command));
    expect_same(ARGS("annotate", "--run", "last", "work"), ARGS("annotate", "work"));
    expect_same(ARGS("top", "--run", "last", "--iteration", "2", "--by", "line"),
                ARGS("top", "--iteration", "2", "--by", "line"));

    succeed(RINGSIDE("save", "--run", "last", "--cpu", cpu_name(0), "-o", path_join(scratch, "part")));
    expect_refusal(RINGSIDE("compare", saved, path_join(scratch, "part")), 1, "differ in --cpu");

    store = saved;
    json_object *all = QUERY("top", "--all-tasks", "--by", "process");
    cr_expect_eq(count_where(json_member(all, "rows"), "pid", text_of("%d", outsider->pid)), 0);
    cr_expect(has_note(all, "only those tasks"));
    expect_refusal(RINGSIDE("top", "--run", "split"), 1, "there is no run 'split'");
}

Test(save, slice_of_history_keeps_its_selection) {
    start_daemon(NULL);
    struct child *workload = run_workload("split", "1.5");
    const char *pid = text_of("%d", workload->pid), *since = text_of("@%.3f", (double)g_get_real_time() / 1e6 - 1),
               *until = text_of("@%.3f", (double)g_get_real_time() / 1e6 - 0.4);
    SAVE("--pid", pid, "--since", since, "--until", until);
    for (const char *const *command = ARGS("top", "sched", "explain"); *command; command++)
        expect_same(ARGS(*command, "--pid", pid, "--since", since, "--until", until), ARGS(*command));
    expect_same(ARGS("top", "--pid", pid, "--since", since, "--until", until),
                ARGS("top", "--since", "-1h", "--until", "now"));
    expect_refusal(RINGSIDE("compare", saved, saved), 1, "not saved from one run");
}

Test(save, another_user_compares_files_without_the_store_or_the_binaries) {
    need_recording();
    need_program("setpriv");
    shell(text_of("cp '%s' old; cp '%s' new; cp '%s' .; chmod 755 .", path_workload("quarters"),
                  path_workload("quarters_far_slower"), path_ringside()));
    for (const char *const *name = ARGS("old", "new"); *name; name++) {
        succeed(RINGSIDE("run", "--repeat", "8", "--", path_join(scratch, *name), "0.1"));
        succeed(RINGSIDE("save", "--run", *name, "-o", text_of("%s/%s.ringside", scratch, *name)));
    }
    const char *out = shell("rm -r store old new; chmod 644 *.ringside; as_nobody='setpriv --reuid=65534 --regid=65534 "
                            "--clear-groups'\n"
                            "$as_nobody ./ringside top --store new.ringside --run last >&2\n"
                            "$as_nobody ./ringside compare --json old.ringside new.ringside")
                          ->out;
    json_object *result = parsed(out);
    cr_expect_str_eq(json_text(json_item(json_member(result, "rows"), 0), "function"), "validate", "%s", out);
}

Test(save, failure_leaves_the_old_file_and_a_cut_one_says_so) {
    record("split", "0.2");
    saved = write_file("saved.ringside", "old");
    expect_refusal(RINGSIDE("save", "--run", "absent", "-o", saved), 1, "there is no run");
    expect_refusal(RINGSIDE("save", "--until", "2001-01-01T00:00:00Z", "-o", saved), 1, "nothing was recorded");
    cr_expect_str_eq(shell("cat saved.ringside*")->out, "old");
    shell(text_of("'%s' save --store store --run last -o - | head -c -1000 >saved.ringside", path_ringside()));
    store = saved;
    cr_expect(has_note(QUERY("top"), "cut short"));
}
