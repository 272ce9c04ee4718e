/* Whether the first finding of `explain` is a cause that was planted. */
#include <stdio.h>
#include <unistd.h>

#include "background.h"
#include "base/idset.h"
#include "support/servers.h"

/* A cause that slows the work by less has not taken hold, and its trial is not counted. */
#define EFFECT_MIN 1.2

enum server {
    NO_SERVER,
    REDIS,
    POSTGRES,
    SERVER_COUNT
};

#define GET "redis-benchmark -p $REDIS_PORT -q -c 4 -n 20000 -t get"
#define SET "redis-benchmark -p $REDIS_PORT -q -c 1 -n 1500 -t set; " GET
#define REDIS_DO "redis-benchmark -p $REDIS_PORT -q -c 1 -n "
#define PGBENCH "pgbench -n -c 2 -t 400"

/* Commands are for the shell. The finding must have the kind, and a sentence that holds `words`. */
static const struct planted {
    const char *name, *kind, *words, *usual, *slow, *outsider;
    enum server server;
} causes[] = {
    {"new code", "code", "rebuild_index", "planted code", "planted code slow"},
    {"more work", "code", "decode", "planted work", "planted work slow"},
    {"a neighbour", "preempted", "outsider", "$ON_FIRST planted compute", NULL, "$ON_FIRST ./outsider outsider spin"},
    {"a lock", "lock", "serve_requests", "planted lock", "planted lock slow"},
    {"a convoy", "lock", "update_table", "planted convoy", "planted convoy slow"},
    {"syncs", "disk", "append_log", "planted syncs", "planted syncs slow"},
    {"a disk neighbour", "disk", "while ", "$ON_FIRST planted logging", NULL, "$ON_SECOND ./outsider outsider disk"},
    {"faults", "page faults", "fill_buffer", "planted faults", "planted faults slow"},
    {"a memory limit", "memory limit", "scan_table", "planted scan", "limit_memory.sh planted scan"},
    {"a CPU quota", "throttled", "quota", "planted compute", "throttle.sh planted compute"},
    {"false sharing", "contention", "count_hits", "planted sharing", "planted sharing slow"},
    {"a cache neighbour", "shared cache", "outsider", "$ON_FIRST planted lookups", NULL,
     "$ON_SECOND ./outsider outsider cache"},
    {"a collection", "gc", "System.gc", "java -XX:+UseSerialGC Stops again 0", "java -XX:+UseSerialGC Stops again 8"},
    {"redis: a scan", "code", "", GET, REDIS_DO "12 keys '*a*b*'; " GET, .server = REDIS},
    {"redis: syncs", "disk", "fsync", SET,
     REDIS_DO "1 config set appendfsync always; " SET "; " REDIS_DO "1 config set appendfsync no", .server = REDIS},
    {"redis: a neighbour", "preempted", "outsider", "$ON_FIRST " GET, NULL, "$ON_FIRST ./outsider outsider spin",
     REDIS},
    {"redis: a CPU quota", "throttled", "quota", GET, "throttle.sh " GET, .server = REDIS},
    {"PostgreSQL: a table lock", "lock", "postgres", PGBENCH,
     "psql -qc 'begin; lock pgbench_branches; select pg_sleep(0.4); commit' & " PGBENCH "; wait", .server = POSTGRES},
    {"PostgreSQL: syncs", "disk", "fsync", PGBENCH, "PGOPTIONS=--synchronous_commit=on " PGBENCH, .server = POSTGRES},
    {"PostgreSQL: no index", "code", "", "pgbench -n -S -t 30; " PGBENCH,
     "PGOPTIONS='--enable_indexscan=off --enable_bitmapscan=off' pgbench -n -S -t 30; " PGBENCH, .server = POSTGRES},
};

struct tally {
    unsigned trials, right, wrong, without_effect, clean_runs, alarms;
};

struct trials {
    const char *store;
    struct child *servers[SERVER_COUNT];
    unsigned count;
};

static int shell_run(const char *script, GError **error) {
    return command_run(ARGS("sh", "-ec", script), NULL, error);
}

static int record(const struct trials *trials, const struct planted *cause, const char *repeat, const char *first,
                  const char *last, json_object **ret_answer, GError **error) {
    g_autofree char *name = g_strdup_printf("trial-%u", trials->count),
                    *server =
                        cause->server ? g_strdup_printf("--also-pid=%d", trials->servers[cause->server]->pid) : NULL;
    g_auto(GStrv) run = ringside_command(trials->store, ARGS("run", "--name", name, "--repeat", repeat, server),
                                         ARGS("plant.sh", first, last, cause->usual, cause->slow ?: cause->usual));
    int r = command_run(AS_ARGS(run), NULL, error);
    g_clear_pointer(ret_answer, json_object_put);
    return r ?: ringside_query(trials->store, ARGS("explain", "--run", "last"), ret_answer, error);
}

static double wall_of(json_object *answer, size_t row) {
    return json_double(json_item(json_member(answer, "rows"), row), "wall_ns");
}

/* Other work on the host is real, so a finding about that is neither right nor wrong. */
static bool is_about_the_host(json_object *finding) {
    return g_strv_contains(ARGS("steal", "ringside", "interrupt", "wake-up"), json_text(finding, "kind")) ||
           (g_str_equal(json_text(finding, "kind"), "preempted") && !strstr(json_text(finding, "text"), "outsider"));
}

static void judge_clean(const struct planted *cause, json_object *answer, struct tally *tally) {
    json_object *finding = json_item(json_member(answer, "findings"), 0);
    tally->clean_runs++;
    tally->alarms += finding != NULL;
    if (finding)
        (void)fprintf(stderr, "  %s, clean: %s\n", cause->name, json_text(finding, "text"));
}

static void judge(const struct planted *cause, json_object *answer, double slowdown, struct tally *tally) {
    json_object *finding = json_item(json_member(answer, "findings"), 0);
    bool is_of_kind = g_str_equal(json_text(finding, "kind"), cause->kind),
         is_right = is_of_kind && strstr(json_text(finding, "text"), cause->words);
    if (slowdown < EFFECT_MIN) {
        tally->without_effect++;
        return;
    }
    tally->trials++;
    tally->right += is_right;
    tally->wrong += finding && !is_right && !is_about_the_host(finding) &&
                    !g_str_equal(json_text(finding, "confidence"), "possible");
    if (!is_right)
        (void)fprintf(stderr, "  %s, %.1f times as slow: %s\n", cause->name, slowdown, json_text(finding, "text"));
}

/* Trials take turns: one slow iteration of five, and one slow run after two clean ones. */
static int try_once(struct trials *trials, const struct planted *cause, bool is_across_runs, struct tally *tally,
                    GError **error) {
    g_autoptr(json_object) answer = NULL;
    trials->count++;
    unlink("calls");
    if (!is_across_runs) {
        int r = record(trials, cause, "5", "3", "3", &answer, error);
        if (r == 0)
            judge(cause, answer, wall_of(answer, 2) / MAX(wall_of(answer, 1), wall_of(answer, 4)), tally);
        return r;
    }
    int r =
        record(trials, cause, "3", "7", "9", &answer, error) ?: record(trials, cause, "3", "7", "9", &answer, error);
    if (r != 0)
        return r;
    judge_clean(cause, answer, tally);
    double usual_ns = wall_of(answer, 1);
    r = record(trials, cause, "3", "7", "9", &answer, error);
    if (r == 0)
        judge(cause, answer, wall_of(answer, 1) / usual_ns, tally);
    return r;
}

static int start_redis(struct trials *trials, GError **error) {
    const char *port = NULL;
    trials->servers[REDIS] = redis_start(&port);
    if (!trials->servers[REDIS])
        return error_set(error, EIO, "redis-server did not start; its message is on stderr");
    g_setenv("REDIS_PORT", port, TRUE);
    return shell_run(REDIS_DO "1 config set appendfsync no; " REDIS_DO "1 config set appendonly yes; "
                              "redis-benchmark -p $REDIS_PORT -q -P 50 -n 200000 -r 1000000 -t set",
                     error);
}

static int start_postgres(struct trials *trials, GError **error) {
    g_autofree char *password = g_uuid_string_random();
    g_setenv("PGPASSWORD", password, TRUE);
    g_setenv("PGPORT", loopback_free_port(), TRUE);
    g_setenv("PGHOST", "127.0.0.1", TRUE);
    g_setenv("PGUSER", "postgres", TRUE);
    trials->servers[POSTGRES] = child_start(ARGS("postgres.sh"), NULL);
    if (!child_await_message(trials->servers[POSTGRES], "ready to accept connections"))
        return error_set(error, EIO, "PostgreSQL did not start: %s", trials->servers[POSTGRES]->err);
    return shell_run("pgbench -q -i -s 2; psql -qc checkpoint", error);
}

static int try_cause(const struct bench *bench, struct trials *trials, const struct planted *cause, struct tally *all,
                     GError **error) {
    g_autofree char *initdb = g_find_program_in_path("initdb");
    if (cause->server == POSTGRES && !initdb) {
        report_note(bench->report, "\"%s\" was left out, since PostgreSQL's initdb is not in PATH.", cause->name);
        return 0;
    }
    int r = !cause->server || trials->servers[cause->server] ? 0
            : cause->server == REDIS                         ? start_redis(trials, error)
                                                             : start_postgres(trials, error);
    g_autofree char *script = g_strconcat("exec ", cause->outsider, NULL);
    g_autoptr(child) outsider = cause->outsider ? child_start(ARGS("sh", "-c", script), NULL) : NULL;
    struct tally tally = {0};
    for (unsigned i = 0; r == 0 && i < (bench->is_quick ? 1 : bench->runs); i++)
        r = try_once(trials, cause, i % 2, &tally, error);
    g_string_append_printf(bench->report->appendix, "| %s | %u of %u | %u | %u | %u of %u |\n", cause->name,
                           tally.right, tally.trials, tally.wrong, tally.without_effect, tally.alarms,
                           tally.clean_runs);
    *all = (struct tally){all->trials + tally.trials,         all->right + tally.right,  all->wrong + tally.wrong, 0,
                          all->clean_runs + tally.clean_runs, all->alarms + tally.alarms};
    return r;
}

static void add_rate(const struct bench *bench, const char *work, unsigned hits, unsigned tries, int percent) {
    struct estimate rate = estimate_exact(100.0 * hits / MAX(tries, 1));
    report_add(bench->report,
               (struct row){work, g_strdup_printf("%.1f%% (%u of %u)", rate.value, hits, tries),
                            .target = g_strdup_printf("at %s %d%%", percent > 50 ? "least" : "most", percent),
                            .verdict = (percent > 50 ? verdict_at_least : verdict_at_most)(rate, percent)});
}

static int try_all(const struct bench *bench, struct trials *trials, GError **error) {
    g_auto(GStrv) two = command_on_cores(2, ARGS("true"));
    g_autoptr(idset) cpus = NULL;
    if (!two || idset_parse(two[2], &cpus, NULL) < 0)
        return error_set(error, ENOTSUP, "it needs two cores");
    for (unsigned i = 0; i < 2; i++) {
        g_autofree char *taskset = g_strdup_printf("taskset -c %u", cpus->ids[i]);
        g_setenv(i ? "ON_SECOND" : "ON_FIRST", taskset, TRUE);
    }
    int r = shell_run("cp \"$(command -v planted)\" outsider; javac -d . \"" PROGRAM_SOURCES "/Stops.java\"", error);
    struct tally all = {0};
    const char *only = g_getenv("RINGSIDE_BENCH_CAUSE") ?: "";
    g_string_append(bench->report->appendix,
                    "\n| Planted | Found first | Confidently wrong | Without effect | Clean runs with a finding |\n"
                    "|---|---|---|---|---|\n");
    for (size_t i = 0; r == 0 && i < (bench->is_quick ? 1 : G_N_ELEMENTS(causes)); i++)
        r = g_regex_match_simple(only, causes[i].name, 0, 0) ? try_cause(bench, trials, &causes[i], &all, error) : 0;
    if (r != 0)
        return r;
    add_rate(bench, "the first finding is the planted cause", all.right, all.trials, 90);
    add_rate(bench, "it is a confident wrong one", all.wrong, all.trials, 2);
    add_rate(bench, "clean runs with a finding", all.alarms, all.clean_runs, 0);
    return 0;
}

static int measure(const struct bench *bench, GError **error) {
    g_autofree char *store = bench_path(bench, "store"), *before = g_get_current_dir(),
                    *path = g_strjoin(":", PROGRAM_SOURCES, path_workload(""), g_getenv("PATH"), NULL);
    g_autoptr(child) daemon = NULL;
    struct trials trials = {store};
    g_setenv("PATH", path, TRUE);
    if (chdir(bench->folder) < 0)
        return error_set(error, errno, "cannot enter %s", bench->folder);
    int r = background_daemon(store, NULL, &daemon, error) ?: try_all(bench, &trials, error);
    for (enum server server = REDIS; server < SERVER_COUNT; server++) {
        background_stop(trials.servers[server]);
        child_free(trials.servers[server]);
    }
    return chdir(before) < 0 && r == 0 ? error_set(error, errno, "cannot return to %s", before) : r;
}

const struct benchmark planted_causes = {
    "planted-causes", "whether explain's first finding is the cause", {"javac", "redis-benchmark"}, measure};
