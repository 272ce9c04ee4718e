/* bench: measures ringside beside perf, and prints each figure with its target as Markdown. */
#include <locale.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bench.h"
#include "machine.h"

enum {
    EXIT_USAGE = 2,
    EXIT_MISSED = 3,
    DEFAULT_RUNS = 10
};

static const struct benchmark *const benchmarks[] = {&operation_overhead,
                                                     &switch_overhead,
                                                     &switch_disk,
                                                     &redis_overhead,
                                                     &jvm_cost,
                                                     &runtime_cost,
                                                     &runtime_absence,
                                                     &java_agreement,
                                                     &python_agreement,
                                                     &sched_query,
                                                     &scale_query,
                                                     &thread_scale,
                                                     &explain_query,
                                                     &report_export,
                                                     &report_scale,
                                                     &marks_cost,
                                                     &remote_query,
                                                     &run_start,
                                                     &daemon_cost,
                                                     &idle_host,
                                                     &sample_disk,
                                                     &sample_cpu,
                                                     &contention_cpu,
                                                     &top_query,
                                                     &contention_table,
                                                     &contention_blind,
                                                     &planted_causes,
                                                     &compare_culprit,
                                                     &compare_quiet,
                                                     &compare_noisy,
                                                     &compare_executions,
                                                     &trend_steps,
                                                     &history_scale,
                                                     &ingest,
                                                     &host_limits,
                                                     &soak,
                                                     NULL};

struct options {
    gboolean is_quick, wants_list;
    int runs;
    GStrv names;
};

static bool is_benchmark(const char *name) {
    for (const struct benchmark *const *benchmark = benchmarks; *benchmark; benchmark++)
        if (g_str_equal(name, (*benchmark)->name))
            return true;
    return false;
}

static int parse_options(int argc, char **argv, struct options *options, GError **error) {
    const GOptionEntry entries[] = {
        {"quick", 0, 0, G_OPTION_ARG_NONE, &options->is_quick, "Only check that each benchmark works", NULL},
        {"list", 0, 0, G_OPTION_ARG_NONE, &options->wants_list, "List the benchmarks", NULL},
        {"runs", 0, 0, G_OPTION_ARG_INT, &options->runs,
         "Runs of each contention workload or planted cause (default: 10)", "N"},
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_STRING_ARRAY, (void *)&options->names, NULL, "[NAME...]"},
        {0},
    };
    g_autoptr(GOptionContext) parser = g_option_context_new(NULL);
    g_option_context_set_summary(parser, "Measures ringside beside perf. Run it as root on an idle machine.\n"
                                         "Exits with 1 if a benchmark failed, and with 3 if a target was missed.");
    g_option_context_add_main_entries(parser, entries, NULL);
    options->runs = G_MININT;
    if (!g_option_context_parse(parser, &argc, &argv, error))
        return -ERROR_USAGE;
    if (options->runs == G_MININT)
        options->runs = options->is_quick ? 1 : DEFAULT_RUNS;
    if (options->runs < 1)
        return error_set(error, ERROR_USAGE, "--runs must be at least 1");
    for (char **name = options->names; name && *name; name++)
        if (!is_benchmark(*name))
            return error_set(error, ERROR_USAGE, "there is no benchmark '%s'; see --list", *name);
    return 0;
}

static int check_host(const struct benchmark *benchmark, const char *scratch, GError **error) {
    for (size_t i = 0; i < G_N_ELEMENTS(benchmark->tools) && benchmark->tools[i]; i++) {
        g_autofree char *path = g_find_program_in_path(benchmark->tools[i]);
        if (!path)
            return error_set(error, ENOTSUP, "needs `%s`, which is not in PATH", benchmark->tools[i]);
    }
    if (access(path_ringside(), X_OK) < 0)
        return error_errno(error, "cannot run %s", path_ringside());
    /* Without the privilege to record, ringside's own message says which it is and how to get it. */
    int r = ringside_record(path_join(scratch, "probe"), ARGS("true"), NULL, error);
    return r < 0 && geteuid() != 0 ? error_prefix(error, -ENOTSUP, "cannot record as this user: ") : r;
}

/* False if it failed, rather than ran or could not run here. */
static bool run_one(const struct benchmark *benchmark, struct bench *bench, const char *scratch) {
    g_autoptr(GError) error = NULL;
    gint64 start_us = g_get_monotonic_time();
    g_printerr("%s: %s\n", benchmark->name, benchmark->summary);
    bench->report->benchmark = benchmark->name;
    bench->folder = path_join(scratch, benchmark->name);
    int r = g_mkdir_with_parents(bench->folder, 0700) < 0 ? error_errno(&error, "cannot make %s", bench->folder)
                                                          : check_host(benchmark, scratch, &error);
    if (r == 0)
        r = benchmark->measure(bench, &error);
    scratch_remove(bench->folder);
    if (r < 0) {
        const char *outcome = r == -ENOTSUP ? "not run" : "failed";
        report_absence(bench->report, outcome, error->message);
        g_printerr("  %s: %s\n", outcome, error->message);
    } else {
        g_printerr("  took %.0f s\n", (double)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC);
    }
    return r == 0 || r == -ENOTSUP;
}

static bool is_wanted(const struct options *options, const struct benchmark *benchmark) {
    if (options->names)
        return g_strv_contains(AS_ARGS(options->names), benchmark->name);
    return options->is_quick || !benchmark->is_long;
}

static int run_all(const struct options *options, const char *scratch) {
    struct bench bench = {.is_quick = options->is_quick, .runs = (unsigned)options->runs, .report = report_new()};
    bool all_worked = true;
    machine_print();
    if (options->is_quick)
        puts("**A quick run: it shows that the benchmarks work, and its figures mean nothing.**\n");
    (void)fflush(stdout);
    for (const struct benchmark *const *benchmark = benchmarks; *benchmark; benchmark++)
        if (is_wanted(options, *benchmark))
            all_worked &= run_one(*benchmark, &bench, scratch);
    report_print(bench.report);
    int status = bench.report->has_miss && !options->is_quick ? EXIT_MISSED : EXIT_SUCCESS;
    report_free(bench.report);
    return all_worked ? status : EXIT_FAILURE;
}

/* The work happens in a child, so that the recordings are removed even after Ctrl-C. */
static int run_and_clean_up(const struct options *options) {
    g_autofree char *scratch = scratch_new();
    pid_t worker = fork();
    if (worker == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        return run_all(options, scratch);
    }
    (void)signal(SIGINT, SIG_IGN);
    int status = 0;
    bool has_exited = worker > 0 && waitpid(worker, &status, 0) == worker && WIFEXITED(status);
    scratch_remove(scratch);
    if (!has_exited)
        g_printerr("bench: did not finish\n");
    return has_exited ? WEXITSTATUS(status) : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    (void)setlocale(LC_CTYPE, "");
    /* perf's output is parsed, and it must not spend its time asking a server for symbols. */
    g_setenv("LC_ALL", "C", TRUE);
    g_unsetenv("DEBUGINFOD_URLS");
    path_use_unpacked_tools();

    g_autoptr(GError) error = NULL;
    struct options options = {0};
    int status = EXIT_SUCCESS;
    if (parse_options(argc, argv, &options, &error) < 0) {
        g_printerr("bench: %s\n", error->message);
        status = EXIT_USAGE;
    } else if (options.wants_list) {
        for (const struct benchmark *const *benchmark = benchmarks; *benchmark; benchmark++)
            printf("%-20s%s\n", (*benchmark)->name, (*benchmark)->summary);
    } else {
        status = run_and_clean_up(&options);
    }
    g_strfreev(options.names);
    return status;
}
