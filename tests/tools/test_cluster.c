/* Several hosts at once, each a store behind a real sshd on loopback. */
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "common/browser.h"
#include "common/simulated.h"
#include "common/ssh_fixture.h"

SUITE(cluster);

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

Test(cluster, three_stores_answer_as_they_do_locally) {
    start_sshd();
    const char *name = "-a 'b' $(touch hit)", *hosts = write_hosts(roles);
    static void (*const simulations[])(const char *, int) = {simulate_split, simulate_false_sharing, simulate_locks};
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        store = store_of(i);
        simulations[i](name, i ? 200 : 4);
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
    cr_expect_str_eq(succeed(ON_HOST("annotate", "--run", name, "work"))->out,
                     RINGSIDE("annotate", "--run", name, "work")->out);
    cr_expect(access(path_join(g_get_home_dir(), "hit"), F_OK) < 0 && access("hit", F_OK) < 0);
}

Test(cluster, roles_add_up_and_events_merge_in_time_order) {
    start_sshd();
    const char *hosts = write_hosts(ARGS("server", "client", "server"));
    int64_t samples[3], events = 0;
    double self_ns[3], all_ns[3];
    for (size_t i = 3; i-- > 0;) {
        store = store_of(i);
        simulate_split("split", 2);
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

Test(cluster, windows_marks_and_files_span_the_cluster) {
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

static json_object *rows_by(const char *command, const char *hosts, const char *keys) {
    return json_member(
        parsed(succeed(REMOTELY(command, "--hosts", hosts, "--run", "last", "--by", keys, "--json"))->out), "rows");
}

Test(cluster, a_role_has_one_row_a_line_and_says_what_only_some_hosts_counted) {
    start_sshd();
    const char *hosts = write_hosts(ARGS("server", "server", "server"));
    const char *line = text_of("%" PRId64, marked_line("hot.c", "hot"));
    int64_t samples = 0, clock_ns = 0, switches = 0, longest_ns = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(roles); i++) {
        store = store_of(i);
        compile(text_of("gcc -g -DHOT=hot_%zu", i), "hot.c", "hot");
        struct one_run recording = begin_one_run("hot");
        run_hot(recording.script, "hot", text_of("hot_%zu@line: hot", i), 100 + 10 * (int)i);
        json_object *counters = json_member(script_end_iteration(recording.run), "counters");
        if (i == 0)
            json_object_array_add(counters, json_parse("{\"event\": \"minor-faults\", \"source\": \"perf\", \"value\": "
                                                       "7, \"enabled_ns\": 1, \"running_ns\": 1}"));
        end_script(recording.script);
        samples += json_int(row_where(ROWS("top", "--run", "last", "--by", "line"), "line", line), "samples");
        clock_ns += json_int(row_where(ROWS("stat", "--run", "last"), "event", "task-clock"), "value");
        FOR_EACH_ROW(row, ROWS("sched", "--run", "last")) {
            switches += json_int(row, "switches");
            longest_ns = MAX(longest_ns, json_int(row, "slice_max_ns"));
        }
    }
    cr_expect_eq(json_int(row_where(rows_by("top", hosts, "role,line"), "line", line), "samples"), samples);
    json_object *counters = rows_by("stat", hosts, "role"), *sched = json_item(rows_by("sched", hosts, "role"), 0);
    cr_expect_eq(json_int(row_where(counters, "event", "task-clock"), "value"), clock_ns);
    cr_expect_null(strstr(json_text(row_where(counters, "event", "task-clock"), "note"), "hosts"));
    cr_expect_str_eq(json_text(row_where(counters, "event", "minor-faults"), "note"), "only on 1 of 3 hosts");
    cr_expect_eq(json_int(sched, "switches"), switches);
    cr_expect_eq(json_int(sched, "slice_max_ns"), longest_ns);
    cr_expect_not_null(
        strstr(succeed(REMOTELY("stat", "--hosts", hosts, "--by", "role", "--interval", "50ms"))->out, "start up to"));
    cr_expect_not_null(
        strstr(succeed(REMOTELY("sched", "--hosts", hosts, "--by", "role", "--histogram"))->out, "--json has"));
}

/* ssh is a script here, which tells how it was called. */
Test(cluster, hosts_files_are_read_as_people_type_them) {
    write_script("ssh", "echo \"$*\" >&2; exit 255");
    g_setenv("PATH", text_of("%s:%s", scratch, g_getenv("PATH")), TRUE);
    for (const char *const *text =
             ARGS("a = me@localhost:22", "# \u5140\u5151\na = me@localhost:22 # \u00c5 \u00c5",
                  "a =\u00a0me@localhost:22", "a = \"me@localhost:22\"", "[a]\r'me@localhost:22'");
         *text; text++)
        expect_refusal(RINGSIDE("top", "--hosts", write_file("hosts", *text)), 1, "localhost:22: -T -l me -p 22 ");
    for (const char *const *text = ARGS("localhost role=server", "localhost port = 22", "a ansible_host=localhost");
         *text; text++)
        expect_refusal(RINGSIDE("top", "--hosts", write_file("hosts", *text)), 2, "a setting after the host");
}

/* The second host's clock is an hour behind. Its run comes last, and so must its events. */
Test(cluster, a_clock_that_is_off_is_reported_and_allowed_for) {
    start_sshd();
    need_program("faketime");
    const char *shifted =
        write_script("shifted", text_of("exec faketime -m --exclude-monotonic -f -1h '%s' \"$@\"", path_ringside()));
    const char *late = path_join(scratch, "late"), *right = store;
    record("split", "0.1");
    const char *between = text_of("@%.6f", (double)g_get_real_time() / G_USEC_PER_SEC);
    succeed(own(child_run(ARGS(shifted, "run", "--store", late, "--", path_workload("split"), "0.1"))));

    struct child *since = succeed(remotely(
        shifted, ARGS("top", "--host", address, "--store", late, "--run", "last", "--since", between, "--json")));
    json_object *host = json_item(json_member(parsed(since->out), "hosts"), 0);
    cr_expect_not_null(strstr(since->err, "behind"), "%s", since->err);
    cr_expect_leq(ABS(json_int(host, "clock_offset_ns") + 3600 * NS_PER_S), json_int(host, "round_trip_ns"));
    store = late;
    cr_expect_gt(json_sum(json_member(parsed(since->out), "rows"), "samples"), 0);
    cr_expect_eq(json_sum(json_member(parsed(since->out), "rows"), "samples"),
                 json_sum(ROWS("top", "--run", "last"), "samples"));

    /* Its own sshd, which runs the shifted program whatever the client names. */
    const char *port = NULL, *other = path_join(scratch, "other");
    g_auto(GStrv) unused = NULL;
    shell("mkdir other");
    own(sshd_start(other, &port, &unused));
    shell(text_of(
        "cat other/known_hosts >>known_hosts; echo \"command=\\\"%s serve\\\" $(cat key.pub)\" >other/authorized_keys",
        shifted));
    const char *hosts =
        write_file("hosts", text_of("late=127.0.0.1:%s store=%s\nright=%s store=%s", port, late, address, right));
    g_auto(GStrv) lines =
        g_strsplit(succeed(REMOTELY("events", "--hosts", hosts, "--run", "last", "--json"))->out, "\n", -1);
    cr_expect_lt(json_int(json_member(parsed(lines[0]), "window"), "duration_ns"), 600 * NS_PER_S);
    cr_expect_str_eq(json_text(parsed(lines[1]), "role"), "right");
    cr_expect_str_eq(json_text(parsed(lines[g_strv_length(lines) - 2]), "role"), "late");
}

Test(cluster, lost_marks_add_up) {
    start_sshd();
    record_shell(NULL, text_of("for i in $(seq 258); do %s mark value$i --value 1; done", path_ringside()));
    int64_t lost = json_int(json_member(QUERY("stat", "--run", "last"), "quality"), "lost_marks");
    cr_assert_gt(lost, 0);
    const char *hosts = write_file("hosts", text_of("a=%s store=%s\nb=%s store=%s\n", address, store, address, store));
    json_object *both = parsed(succeed(REMOTELY("stat", "--hosts", hosts, "--run", "last", "--json"))->out);
    cr_expect_eq(json_int(json_member(both, "quality"), "lost_marks"), 2 * lost);
}

Test(cluster, several_hosts_make_one_report) {
    start_sshd();
    simulate_split("split", 3);
    const char *hosts = write_file("hosts", text_of("server=%s store=%s\nclient=%s store=%s\n%s store=%s/none\n",
                                                    address, store, address, store, address, scratch));
    cr_assert_eq(REMOTELY("export", "--format", "html", "-o", page_path(), "--hosts", hosts, "--run", "split")->status,
                 4);
    browse("hosts", REMOTELY("top", "--json", "--hosts", hosts, "--run", "split")->out);
    const char *errors =
        REMOTELY("export", "--format", "html", "-o", page_path(), "--hosts", hosts, "--run", "absent")->err;
    cr_expect(strstr(errors, "the older file"), "%s", errors);
}
