/* Queries and runs over a real sshd on loopback, and both ends of the protocol against peers that misbehave. */
#include <unistd.h>

#include "programs.h"

SYSTEM_SUITE(remote);

static const char *address;
static GStrv ssh_flags;

static void start_sshd(void) {
    need_recording();
    need_program("ssh");
    if (access(SSHD, X_OK) < 0)
        cr_skip_test("needs sshd");
    const char *port = NULL;
    own(sshd_start(scratch, &port, &ssh_flags));
    address = text_of("127.0.0.1:%s", port);
}

/* Runs ringside with a command's arguments, and those that reach the server. */
static struct child *remotely(const char *program, const char *const *arguments) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, path_ringside(), arguments[0], "--remote-path", program, NULL);
    g_strv_builder_addv(builder, (const char **)ssh_flags);
    g_strv_builder_addv(builder, (const char **)arguments + 1);
    g_auto(GStrv) command = g_strv_builder_end(builder);
    return own(child_run((const char *const *)command));
}

#define REMOTELY(...) remotely(path_ringside(), ARGS(__VA_ARGS__))
#define ON_HOST(...) REMOTELY(__VA_ARGS__, "--host", address, "--store", store)

/* The rows of one role, as a local query gives them. */
static json_object *rows_of_role(json_object *result, const char *role) {
    json_object *rows = parsed("[]");
    FOR_EACH_ROW(row, json_member(parsed(json_object_to_json_string(result)), "rows")) {
        if (!g_str_equal(json_text(row, "role"), role))
            continue;
        cr_expect_str_eq(json_text(row, "host"), address);
        json_object_object_del(row, "role");
        json_object_object_del(row, "host");
        if (json_member(row, "host_state"))
            json_object_object_add(row, "host", json_object_get(json_member(row, "host_state")));
        json_object_object_del(row, "host_state");
        json_object_array_add(rows, json_object_get(row));
    }
    return rows;
}

static void expect_same(const char *command, json_object *remote, json_object *local) {
    cr_expect(json_object_equal(remote, local), "%s:\n%.700s\n%.700s", command, json_object_to_json_string(remote),
              json_object_to_json_string(local));
}

static const char *const roles[] = {"locator", "server", "client"};

static const char *store_of(size_t index) {
    return path_join(scratch, text_of("-it's $(touch hit) %zu", index));
}

static const char *write_hosts(const char *const *with_roles) {
    g_autoptr(GString) text = g_string_new("\xef\xbb\xbf# the cluster\r\n");
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++)
        g_string_append_printf(text, " %s = %s@%s  store=\"%s\" # one\r\n\r\n", with_roles[i], g_get_user_name(),
                               address, store_of(i));
    return write_file("hosts", text->str);
}

Test(remote, three_stores_answer_as_they_do_locally) {
    start_sshd();
    const char *name = "-a 'b' $(touch hit)", *hosts = write_hosts(roles);
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        store = store_of(i);
        succeed(RINGSIDE("run", "--name", name, "--", path_workload(ARGS("split", "p_mutex", "locks")[i]), "0.4"));
    }
    for (const char *const *command = ARGS("runs", "top", "stat", "sched", "explain", "waits", "contention"); *command;
         command++) {
        json_object *result = parsed(succeed(REMOTELY(*command, "--hosts", hosts, "--run", name, "--json"))->out);
        for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
            store = store_of(i);
            json_object *local = QUERY(*command, "--run", name),
                        *host = row_where(json_member(result, "hosts"), "role", roles[i]);
            expect_same(*command, rows_of_role(result, roles[i]), json_member(local, "rows"));
            expect_same(*command, json_member(host, "window"), json_member(local, "window"));
            expect_same(*command, json_member(host, "quality"), json_member(local, "quality"));
            cr_expect_leq(ABS(json_int(host, "clock_offset_ns")), json_int(host, "round_trip_ns"));
        }
        cr_expect_str_eq(succeed(ON_HOST(*command, "--run", name))->out, RINGSIDE(*command, "--run", name)->out);
    }
    cr_expect_str_eq(succeed(ON_HOST("annotate", "--run", name, "hold"))->out,
                     RINGSIDE("annotate", "--run", name, "hold")->out);
    cr_expect(access(path_join(g_get_home_dir(), "hit"), F_OK) < 0 && access("hit", F_OK) < 0);
}

Test(remote, roles_add_up_and_events_merge_in_time_order) {
    start_sshd();
    const char *hosts = write_hosts(ARGS("server", "client", "server"));
    int64_t samples[3], events = 0;
    double self_ns[3], all_ns[3];
    for (size_t i = 3; i-- > 0;) {
        store = store_of(i);
        record("split", "0.2");
        json_object *row = row_where(ROWS("top", "--run", "last"), "function", "burn_seventy");
        samples[i] = json_int(row, "samples");
        self_ns[i] = json_double(row, "self_ns");
        all_ns[i] = self_ns[i] / json_double(row, "share");
        events += (int64_t)json_length(ROWS("events", "--run", "last"));
    }
    json_object *first = json_item(
        json_member(
            parsed(succeed(REMOTELY("top", "--hosts", hosts, "--run", "last", "--by", "role,function", "--json"))->out),
            "rows"),
        0);
    cr_expect_str_eq(json_text(first, "role"), "server");
    cr_expect_eq(json_int(first, "samples"), samples[0] + samples[2]);
    cr_expect_float_eq(json_double(first, "share"), (self_ns[0] + self_ns[2]) / (all_ns[0] + all_ns[2]), 1e-6);
    cr_expect_eq(
        json_length(json_member(parsed(REMOTELY("sched", "--hosts", hosts, "--by", "host", "--json")->out), "rows")),
        3);
    cr_expect_eq(
        json_length(json_member(parsed(REMOTELY("sched", "--hosts", hosts, "--by", "role", "--json")->out), "rows")),
        2);

    g_auto(GStrv) lines =
        g_strsplit(succeed(REMOTELY("events", "--hosts", hosts, "--run", "last", "--json"))->out, "\n", -1);
    cr_expect_eq(g_strv_length(lines), events + 2);
    int64_t last_ns = 0;
    for (char **line = lines + 1; **line; line++) {
        cr_assert_geq(json_int(parsed(*line), "time_ns"), last_ns);
        last_ns = json_int(parsed(*line), "time_ns");
    }
    cr_expect_gt(last_ns, 600000000);
}

Test(remote, windows_marks_and_files_span_the_cluster) {
    start_sshd();
    const char *hosts = write_hosts(roles);
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        store = store_of(i);
        start_daemon(ARGS("--mode", "runs"));
    }
    cr_expect_not_null(
        strstr(succeed(REMOTELY("start", "nightly", "--hosts", hosts, "--delay", "10ms", "--duration", "5m"))->err,
               text_of("%s: started run 1", address)));
    succeed(REMOTELY("mark", "load", "--ops", "5", "--run", "nightly", "--hosts", hosts));
    succeed(REMOTELY("stop", "nightly", "--hosts", hosts));
    json_object *result =
        parsed(succeed(REMOTELY("stat", "--run", "nightly", "--phase", "load", "--hosts", hosts, "--json"))->out);
    cr_expect_eq(json_sum(json_member(result, "hosts"), "ops"), 15);
    succeed(REMOTELY("save", "--run", "nightly", "--hosts", hosts, "-o", path_join(scratch, "all.ringside")));
    cr_expect_str_eq(shell("ls *-all.ringside | wc -l")->out, "3\n");
    succeed(ON_HOST("save", "--run", "nightly", "-o", path_join(scratch, "far")));
    succeed(RINGSIDE("save", "--run", "nightly", "-o", path_join(scratch, "near")));
    shell("cmp far near");
    json_object *sizes = ROWS("status", "--sizes");
    for (const char *const *type = ARGS("clock", "command", "answer", "rows", "data", "done", "tally"); *type; type++)
        cr_expect_gt(json_int(row_where(sizes, "type", *type), "count"), 0, "%s", *type);
}

static const char *script(const char *name, const char *body) {
    const char *path = write_file(name, text_of("#!/bin/sh\n%s\n", body));
    shell(text_of("chmod +x '%s'", name));
    return path;
}

Test(remote, hosts_that_fail_are_named_and_the_others_answer) {
    start_sshd();
    record("split", "0.1");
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
        {"exec sleep 3", "no answer within"},
        {"printf '\\nringside serve 2\\n'; exec cat", "version 2"},
        {"printf '\\nringside serve 1\\n\\177\\377\\377\\377'; exec cat", "too large"},
        {"printf '\\nringside serve 1\\n\\0\\0\\0\\3abc'; exec cat", "not CBOR"},
        {"printf '\\nringside serve 1\\n\\0\\0\\0\\77abc'; sleep 0.2", "cut short"},
        {"exec yes", "not ringside's greeting"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(peers); i++)
        expect_refusal(
            remotely(script("peer", peers[i][0]), ARGS("top", "--host", address, "--timeout", i ? "30s" : "2s")), 1,
            peers[i][1]);
    expect_refusal(remotely("no such; touch hit", ARGS("top", "--host", address)), 1, "ringside was not found there");
    succeed(remotely(script("chatty", text_of("echo Welcome; printf 'no newline'; exec '%s' \"$@\"", path_ringside())),
                     ARGS("top", "--host", address, "--store", store)));
    expect_refusal(ON_HOST("top", "--run", "absent"), 1, "there is no run 'absent'");
    expect_refusal(ON_HOST("top", "--by", "colour"), 2, "'colour' is not one of");
    for (const char *const *host = ARGS("-oProxyCommand=true", "a b", "$(true)", "-l@127.0.0.1", "127.0.0.1;true");
         *host; host++)
        expect_refusal(REMOTELY("top", "--host", *host), 2, "is not [ROLE=]");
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
    expect_refusal(ON_HOST("start", "x"), 1, "read-only");
    json_object *listing = parsed(succeed(ON_HOST("annotate", "burn_seventy", "--run", "split", "--json"))->out);
    cr_expect_eq(count_where(json_member(listing, "rows"), "source", ""), json_length(json_member(listing, "rows")));
    cr_expect_null(strstr(succeed(ON_HOST("status"))->out, "pid "));
}

Test(remote, server_refuses_bad_frames_at_once) {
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
