/* What asking over ssh adds to a query, beside the query itself and ssh's own start. */

#include "background.h"
#include "support/servers.h"

#define TARGET_RATIO 1.5
enum {
    ROUNDS = 15,
    TARGET_KB = 100
};

static int measure_arm(void *commands, unsigned arm, struct round *round, GError **error) {
    return command_time(AS_ARGS(((GStrv *)commands)[arm]), &round->arm[arm], error);
}

static double remote_ratio(const double *arm) {
    return ratio_of(arm[0], arm[1] + arm[2]);
}

/* ssh counts what it moved, its own handshake included, when it logs. */
static int report_bytes(const struct bench *bench, const char *const *remote, GError **error) {
    g_autofree char *log_path = bench_path(bench, "ssh.log"), *folder = bench_path(bench, "."), *log = NULL;
    g_autofree char *real = g_find_program_in_path("ssh"), *wrapper = bench_path(bench, "ssh");
    g_autofree char *script = g_strdup_printf("#!/bin/sh\nexec '%s' -v -E '%s' \"$@\"\n", real, log_path);
    g_autofree char *path = g_strconcat("PATH=", folder, ":", g_getenv("PATH"), NULL);
    g_auto(GStrv) command = command_join(ARGS("env", path), remote, NULL);
    double sent = 0, received = 0;
    if (!g_file_set_contents_full(wrapper, script, -1, G_FILE_SET_CONTENTS_NONE, 0700, error))
        return -EIO;
    int r = command_run(AS_ARGS(command), NULL, error);
    if (r == 0 && !g_file_get_contents(log_path, &log, NULL, error))
        return -EIO;
    if (r == 0)
        r = text_find_number(log, "Transferred: sent (\\d+)", &sent, error)
                ?: text_find_number(log, "Transferred: .*received (\\d+)", &received, error);
    struct estimate kb = estimate_exact((sent + received) / 1000);
    if (r == 0)
        report_add(bench->report, (struct row){"what it moves, both ways", estimate_format(kb, " KB"),
                                               .target = g_strdup_printf("under %d KB", TARGET_KB),
                                               .verdict = verdict_at_most(kb, TARGET_KB)});
    return r;
}

static int measure(const struct bench *bench, GError **error) {
    g_autofree char *store = bench_path(bench, "store");
    const char *program = NULL, *port = NULL;
    int r = inlined_program(&program, error);
    if (r == 0)
        r = ringside_record(store, ARGS(program, bench->is_quick ? "0.5" : "6"), NULL, error);
    if (r != 0)
        return r;
    g_auto(GStrv) flags = NULL;
    g_autoptr(child) server = sshd_start(bench->folder, &port, &flags);
    if (!server)
        return error_set(error, EIO, "sshd did not start");
    g_autofree char *host = g_strconcat("127.0.0.1:", port, NULL);
    g_auto(GStrv) local = ringside_command(store, ARGS("top", "--run", "last", "--json"), NULL);
    g_auto(GStrv) reaching = command_join(AS_ARGS(local), AS_ARGS(flags), NULL);
    g_auto(GStrv) remote =
        command_join(AS_ARGS(reaching), ARGS("--host", host, "--remote-path", path_ringside()), NULL);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "ssh", "-p", port, NULL);
    for (char **flag = flags; *flag; flag += 2)
        g_strv_builder_add_many(builder, g_str_equal(*flag, "--identity") ? "-i" : "-o", flag[1], NULL);
    g_strv_builder_add_many(builder, "127.0.0.1", "true", NULL);
    g_auto(GStrv) bare = g_strv_builder_end(builder);
    g_autoptr(GArray) rounds = NULL;
    r = bench_interleave(bench, ROUNDS, 3, measure_arm, (GStrv[]){remote, local, bare}, &rounds, error);
    if (r != 0)
        return r;
    struct estimate ratio = estimate_from_rounds(rounds, remote_ratio);
    report_add(bench->report,
               (struct row){"a remote `top` against a local one plus `ssh HOST true`",
                            estimate_format(estimate_from_rounds(rounds, statistic_first), " ms"), NULL,
                            estimate_format(ratio, ""), g_strdup_printf("ratio at most %g", TARGET_RATIO),
                            verdict_at_most(ratio, TARGET_RATIO)});
    report_note(bench->report, "%u rounds over an sshd on loopback, with all rows of a 6 s run of a C++ program.",
                rounds->len);
    return report_bytes(bench, AS_ARGS(remote), error);
}

const struct benchmark remote_query = {
    "remote-query", "what asking over ssh adds to a query", {"ssh", "sshd"}, measure};
