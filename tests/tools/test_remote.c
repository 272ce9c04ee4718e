/* One host over a real sshd on loopback: what travels there, and what the client makes of peers that misbehave. */
#include "common/nightly.h"
#include "common/service.h"
#include "common/ssh_fixture.h"

SUITE(remote);

Test(remote, hosts_that_fail_are_named_and_the_others_answer) {
    start_sshd();
    simulate_split("split", 1);
    const char *closed = NULL;
    g_auto(GStrv) unused = NULL;
    shell("mkdir other");
    child_stop(own(sshd_start(path_join(scratch, "other"), &closed, &unused)), SIGTERM);
    struct child *partial = ON_HOST("top", "--json", "--host", text_of("down=127.0.0.1:%s", closed));
    cr_expect_eq(partial->status, 4);
    cr_expect_gt(json_length(json_member(parsed(partial->out), "rows")), 0);
    cr_expect_not_null(
        strstr(json_text(row_where(json_member(parsed(partial->out), "hosts"), "role", "down"), "error"), "refused"));

    static const char *const peers[][2] = {
        {"exec cat 3>&1 >/dev/null", "no answer within"},
        {"printf '\\nringside serve 2\\n'; exec cat", "version 2"},
        {"printf '\\nringside serve 1\\n\\177\\377\\377\\377'; exec cat", "too large"},
        {"printf '\\nringside serve 1\\n\\0\\0\\0\\3abc'; exec cat", "not CBOR"},
        {"printf '\\nringside serve 1\\n\\0\\0\\0\\77abc'; head -c 1 >/dev/null", "cut short"},
        {"exit 3", "ended without ringside's greeting"},
        {"printf '\\nringside serve 1\\n'; head -c 1 >/dev/null", "ended before the answer did\n"},
        {"printf '\\nringside serve 1\\n\\0\\3\\0\\0'; head -c 196608 /dev/zero | tr '\\0' '\\241'; exec cat",
         "too large"},
        {"exec yes", "not ringside's greeting"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(peers); i++)
        expect_refusal(
            remotely(write_script("peer", peers[i][0]), ARGS("top", "--host", address, "--timeout", i ? "30s" : "2s")),
            1, peers[i][1]);
    expect_refusal(remotely("no such; touch hit", ARGS("top", "--host", address)), 1, "ringside was not found there");
    succeed(remotely(
        write_script("chatty", text_of("echo Welcome; printf 'no newline'; exec '%s' \"$@\"", path_ringside())),
        ARGS("top", "--host", address, "--store", store)));
    expect_refusal(ON_HOST("top", "--run", "absent"), 1, "there is no run 'absent'");
    expect_refusal(REMOTELY("top", "--hosts", write_file("hosts", text_of("%s store=~/no-such-store", address))), 1,
                   "no store at no-such-store");
    expect_refusal(ON_HOST("top", "--by", "colour"), 2, "'colour' is not one of");
    for (const char *const *host = ARGS("-oProxyCommand=true", "a b", "$(true)", "-l@127.0.0.1", "127.0.0.1;true");
         *host; host++)
        expect_refusal(REMOTELY("top", "--host", *host), 2, "is not [ROLE=]");
}

Test(remote, start_takes_along_the_callers_ci_job) {
    start_sshd();
    start_daemon(ARGS("--mode", "runs"));
    g_setenv("GITHUB_SHA", "abc123", TRUE);
    g_setenv("GITHUB_HEAD_REF", "from-the-job", TRUE);
    succeed(ON_HOST("start", "nightly", "--tag", "branch=a=b $(c)"));
    succeed(ON_HOST("stop", "nightly"));
    json_object *tags = json_member(json_item(ROWS("runs"), 0), "tags");
    cr_expect_str_eq(json_text(tags, "commit"), "abc123");
    cr_expect_str_eq(json_text(tags, "branch"), "a=b $(c)");
}

Test(remote, trend_gates_there_and_writes_its_page_here) {
    start_sshd();
    struct script *script = begin_script();
    simulate_nights(script, 8, (struct night){0});
    simulate_nights(script, 3, (struct night){.extra_ms = 10});
    end_script(script);
    const char *page = path_join(scratch, "trend.html");
    struct child *gate = ON_HOST("trend", "nightly", "--fail-above", "2%", "--html", page);
    cr_expect_eq(gate->status, 3, "%s", gate->err);
    cr_expect_str_eq(gate->out, RINGSIDE("trend", "nightly", "--fail-above", "2%")->out);
    cr_expect_not_null(strstr(read_file(page), "commit c9"));
    expect_refusal(ON_HOST("trend", "nightly", "--html", page, "--host", text_of("other=%s", address)), 2,
                   "--html takes one host");
}

Test(remote, anomalies_and_two_periods_are_answered_there) {
    start_sshd();
    struct service service = begin_service();
    serve_seconds(&service, 200);
    const char *since = script_time(service.now_ns), *base = script_time(service.now_ns - 100 * NS_PER_S);
    serve_only(&service, 3, "encode");
    serve_seconds(&service, 20);
    end_service(service);
    const char *anomalies = succeed(ON_HOST("anomalies", "--json"))->out,
               *periods = succeed(ON_HOST("compare", "--since", since, "--base-since", base, "--json"))->out;
    cr_expect_str_eq(json_text(json_item(json_member(parsed(anomalies), "rows"), 0), "function"), "encode");
    expect_int(json_int(row_where(json_member(parsed(periods), "rows"), "function", "encode"), "excess_ns"),
               3 * NS_PER_S);
}

Test(remote, runs_are_kept_and_forgotten_there) {
    start_sshd();
    simulate_split("split", 1);
    succeed(ON_HOST("keep", "split"));
    cr_expect_not_null(strstr(shell("ls store/runs")->out, ".kept"));
    succeed(ON_HOST("forget", "split"));
    expect_int((int64_t)json_length(ROWS("runs")), 0);
}

/* The port is that of the sshd, and so is taken. */
Test(remote, port_forwardings_of_the_users_config_are_left_out) {
    start_sshd();
    simulate_split("split", 1);
    succeed(ON_HOST("runs", "--ssh-option", text_of("LocalForward=%s %s", address, address), "--ssh-option",
                    "ExitOnForwardFailure=yes"));
}

/* Between its two runs, the store has a gap. */
Test(remote, files_come_with_the_same_warnings_as_local_ones) {
    start_sshd();
    simulate_split("split", 1);
    simulate_split("split", 1);
    struct child *far = succeed(ON_HOST("export", "--format", "prometheus", "--since", "@1")),
                 *near = succeed(RINGSIDE("export", "--format", "prometheus", "--since", "@1"));
    const char *after_timestamp = "# HELP ringside_window_seconds";
    cr_expect_str_eq(strstr(far->out, after_timestamp), strstr(near->out, after_timestamp));
    cr_expect_str_eq(far->err, near->err);
    cr_expect_not_null(strstr(far->err, "not recorded"), "%s", far->err);
}

/* pprof and Perfetto files list the shards in the order in which they were read, so those are of one CPU. */
Test(remote, exports_are_those_of_the_host_itself) {
    start_sshd();
    simulate_switcher("switcher", 30);
    static const char *const cases[][2] = {{"folded", "--weight=samples"},
                                           {"svg", "--split=thread"},
                                           {"perfsuite", "--prefix-map=/=/moved"},
                                           {"pprof", "--cpu=0"},
                                           {"perfetto", "--cpu=0"}};
    const char *far = path_join(scratch, "far"), *near = path_join(scratch, "near");
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        succeed(ON_HOST("export", "--run", "switcher", "--format", cases[i][0], cases[i][1], "-o", far));
        succeed(RINGSIDE("export", "--run", "switcher", "--format", cases[i][0], cases[i][1], "-o", near));
        shell(text_of("test -s far; cmp far near >&2 # %s", cases[i][0]));
    }
    succeed(ON_HOST("export", "--run", "switcher", "--format", "html", "--no-source", "-o", far));
}

Test(remote, forced_command_reads_one_store_and_nothing_else) {
    start_sshd();
    start_daemon(NULL);
    record("split", "0.2");
    shell(text_of("echo \"restrict,command=\\\"%s serve --read-only --store %s\\\" $(cat key.pub)\" >authorized_keys",
                  path_ringside(), store));
    cr_expect_str_eq(succeed(REMOTELY("top", "--run", "split", "--host", address))->out,
                     RINGSIDE("top", "--run", "split")->out);
    expect_refusal(REMOTELY("top", "--host", address, "--store", scratch), 1, "leave out --store");
    expect_refusal(ON_HOST("top", "--debug-dir", scratch), 1, "leave out --debug-dir");
    expect_refusal(ON_HOST("export", "--format", "prometheus", "--debug-dir", scratch), 1, "leave out --debug-dir");
    expect_refusal(ON_HOST("start", "x"), 1, "read-only");
    json_object *listing = parsed(succeed(ON_HOST("annotate", "burn_seventy", "--run", "split", "--json"))->out);
    cr_expect_eq(count_where(json_member(listing, "rows"), "source", ""), json_length(json_member(listing, "rows")));
    cr_expect_null(strstr(succeed(ON_HOST("status"))->out, "pid "));
}
