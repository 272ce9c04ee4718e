/* export --format prometheus, as node_exporter and Prometheus take it. */
#include "common/fixture.h"

SUITE(prometheus);

/* Starts a server on a loopback port of its own choice, and returns its address. */
static const char *serve(const char *const *argv) {
    struct child *server = own(child_start_joined(argv, ARGS("--web.listen-address=127.0.0.1:0")));
    cr_assert(child_await_message(server, "TLS is disabled"));
    const char *address = g_strrstr(read_file(text_of("/proc/self/fd/%d", server->err_fd)), "address=127.0.0.1:");
    cr_assert_not_null(address);
    address += strlen("address=");
    return text_of("%.*s", (int)strcspn(address, " \n"), address);
}

static void await_result(const char *address, const char *expression) {
    for (gint64 since_us = g_get_monotonic_time(); keep_waiting(since_us); g_usleep(G_USEC_PER_SEC / 5)) {
        g_autoptr(child) asked =
            child_run(ARGS("promtool", "query", "instant", text_of("http://%s", address), expression));
        if (asked->status == 0 && strstr(asked->out, "=>"))
            return;
    }
    cr_assert_fail("Prometheus has nothing for %s", expression);
}

Test(prometheus, a_server_scrapes_it_and_raises_an_alert) {
    need_recording();
    need_program("prometheus");
    need_program("prometheus-node-exporter");
    const char *rules = path_join(PROGRAM_SOURCES, "../../packaging/prometheus/ringside.rules.yml");
    succeed(own(child_start(ARGS("promtool", "check", "rules", rules), NULL)));
    struct child *daemon = start_daemon(NULL);
    run_workload("switcher", "2");
    const char *const *export = ARGS("export", "--format", "prometheus", "-o", path_join(scratch, "ringside.prom"));
    succeed(own(ringside_run(store, export)));
    const char *node = serve(ARGS("prometheus-node-exporter", "--collector.disable-defaults", "--collector.textfile",
                                  "--collector.textfile.directory", scratch));
    const char *config =
        write_file("prometheus.yml", text_of("global: {scrape_interval: 1s, evaluation_interval: 1s}\n"
                                             "rule_files: ['%s']\n"
                                             "scrape_configs:\n"
                                             "- {job_name: node, static_configs: [{targets: ['%s']}]}\n",
                                             rules, node));
    const char *server =
        serve(ARGS("prometheus", "--config.file", config, "--storage.tsdb.path", path_join(scratch, "db")));
    await_result(server, "ringside_daemon_up == 1 and node_textfile_scrape_error == 0");
    await_result(server, "sum(ringside_cpu_switches_per_second) > 500");

    /* An alert on a metric that does not exist would never fire. */
    g_auto(GStrv) words = g_regex_split_simple("\\W+", read_file(rules), 0, 0);
    for (char **word = words; *word; word++)
        if (g_str_has_prefix(*word, "ringside_"))
            await_result(server, *word);

    stop_daemon(daemon);
    succeed(own(ringside_run(store, export)));
    await_result(server, "ALERTS{alertname=\"RingsideDaemonDown\"}");
}
