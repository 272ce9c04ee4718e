/* How often contention is found where it is, and reported where it is not. */
#include <stdio.h>

#include "background.h"

enum {
    TARGET_FOUND_PERCENT = 90,
    TARGET_ALARM_PERCENT = 2,
    INPUT_LINES = 1000000,
    TIMEOUT_STATUS = 124
};

enum truth {
    FALSE_SHARING,
    TRUE_SHARING,
    NO_SHARING
};

enum group {
    TUNED,   /* the method's thresholds were chosen on these */
    UNTUNED, /* never used for that, and totalled apart */
    GROUP_COUNT
};

static const struct workload {
    const char *name;
    enum truth truth;
    bool has_twin;    /* takes "pad" */
    bool needs_watch; /* its writer never stalls */
    enum group group;
    bool is_tool; /* `name` is a shell command that reads a text file, not one of our programs */
    bool is_java; /* `name` is a class */
} workloads[] = {
    {"p_atomic", FALSE_SHARING, .has_twin = true},
    {"p_clobber", FALSE_SHARING, .has_twin = true},
    {"p_diffuse", FALSE_SHARING, .has_twin = true},
    {"p_hidden_writer", FALSE_SHARING, .has_twin = true, .needs_watch = true},
    {"p_light", FALSE_SHARING, .has_twin = true},
    {"p_linreg", FALSE_SHARING, .has_twin = true},
    {"p_linreg_O0", FALSE_SHARING, .has_twin = true},
    {"p_map_shared", FALSE_SHARING, .has_twin = true},
    {"p_mutex", FALSE_SHARING, .has_twin = true},
    {"p_plain", FALSE_SHARING, .has_twin = true},
    {"p_spsc", FALSE_SHARING, .has_twin = true},
    {"p_store_fence", FALSE_SHARING, .has_twin = true, .needs_watch = true},
    {"p_store_only", FALSE_SHARING, .has_twin = true, .needs_watch = true},
    {"p_tls", FALSE_SHARING, .has_twin = true},
    {"p_heap_fields_O0", FALSE_SHARING, .has_twin = true},
    {"p_heap_fields_O2", FALSE_SHARING, .has_twin = true},
    {"p_indirect_call", FALSE_SHARING, .has_twin = true},
    {"p_jit_code", FALSE_SHARING, .has_twin = true},
    {"p_rep_stos", FALSE_SHARING, .has_twin = true},
    {"p_role_swap", FALSE_SHARING, .has_twin = true},
    {"p_under_lock", FALSE_SHARING, .has_twin = true},
    {"n_chase", NO_SHARING},
    {"n_next_object", NO_SHARING},
    {"n_phantom_store", NO_SHARING},
    {"n_turns", NO_SHARING},
    {"n_batches_O0", NO_SHARING},
    {"n_batches_O2", NO_SHARING},
    {"n_fork_private", NO_SHARING},
    {"n_migrate", NO_SHARING},
    {"n_phases", NO_SHARING, .has_twin = true},
    {"n_pipeline", NO_SHARING},
    {"n_rare_write", NO_SHARING, .has_twin = true},
    {"n_readonly", NO_SHARING},
    {"xz -T2 --block-size=1MiB -c", NO_SHARING, .is_tool = true},
    {"sort --parallel=2 -S 256M", NO_SHARING, .is_tool = true},
    {"u_counters_O0", FALSE_SHARING, .has_twin = true, .group = UNTUNED},
    {"u_counters_O2", FALSE_SHARING, .has_twin = true, .group = UNTUNED},
    {"u_spinlocks_O0", FALSE_SHARING, .has_twin = true, .group = UNTUNED},
    {"u_spinlocks_O2", FALSE_SHARING, .has_twin = true, .group = UNTUNED},
    {"u_stats_O0", FALSE_SHARING, .has_twin = true, .group = UNTUNED},
    {"u_stats_O2", FALSE_SHARING, .has_twin = true, .group = UNTUNED},
    {"u_sums_O0", FALSE_SHARING, .has_twin = true, .group = UNTUNED},
    {"u_sums_O2", FALSE_SHARING, .has_twin = true, .group = UNTUNED},
    {"u_refcount_O0", TRUE_SHARING, .has_twin = true, .group = UNTUNED},
    {"u_refcount_O2", TRUE_SHARING, .has_twin = true, .group = UNTUNED},
    {"Volatiles", FALSE_SHARING, .has_twin = true, .group = UNTUNED, .is_java = true},
    {"u_buckets_O0", TRUE_SHARING, .has_twin = true, .group = UNTUNED},
    {"u_buckets_O2", TRUE_SHARING, .has_twin = true, .group = UNTUNED},
};

struct detections {
    unsigned hits, runs, skipped;
};

struct trial {
    const struct bench *bench;
    const char *store, *input, *seconds;
    bool can_watch;
    struct detections found[GROUP_COUNT], alarms[GROUP_COUNT];
};

static int write_input(const char *path, GError **error) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) text = g_string_new("");
    for (unsigned i = 0; i < INPUT_LINES; i++)
        g_string_append_printf(text, "%08x item %u\n", g_rand_int(random), i);
    return g_file_set_contents(path, text->str, (gssize)text->len, error) ? 0 : -EIO;
}

static GStrv workload_command(const struct trial *trial, const struct workload *workload, bool is_padded) {
    if (workload->is_tool) {
        g_autofree char *loop = g_strdup_printf("while %s \"$0\" >/dev/null; do :; done", workload->name);
        return command_join(ARGS("timeout", trial->seconds), ARGS("sh", "-c", loop, trial->input), NULL);
    }
    const char *const *program = workload->is_java ? ARGS("java", "-cp", path_workload("."), workload->name)
                                                   : ARGS(path_workload(workload->name));
    return command_join(program, ARGS(trial->seconds, is_padded ? "pad" : NULL), NULL);
}

/* Where there is no sharing at all, any row is an alarm. The padded twin of false sharing may keep true sharing. */
static bool is_reported(const struct workload *workload, bool is_padded, json_object *rows) {
    if (workload->truth == NO_SHARING || (workload->truth == TRUE_SHARING && is_padded))
        return json_length(rows) > 0;
    return json_find(rows, "kind", workload->truth == FALSE_SHARING ? "false" : "true");
}

static int count_reports(const struct trial *trial, const struct workload *workload, bool is_padded,
                         unsigned *ret_count, GError **error) {
    g_auto(GStrv) command = workload_command(trial, workload, is_padded);
    g_auto(GStrv) run =
        ringside_command(trial->store, ARGS("run", workload->needs_watch ? "--watch" : NULL), AS_ARGS(command));
    unsigned count = 0;
    for (unsigned i = 0; i < trial->bench->runs; i++) {
        g_autoptr(json_object) answer = NULL;
        int r = command_expect(AS_ARGS(run), workload->is_tool ? TIMEOUT_STATUS : 0, NULL, error);
        if (r == 0)
            r = ringside_query(trial->store, ARGS("contention", "--run", "last"), &answer, error);
        if (r < 0)
            return r;
        count += is_reported(workload, is_padded, json_member(answer, "rows"));
    }
    *ret_count = count;
    return 0;
}

/* Runs a workload or its twin, adds the outcome to the totals and appends it to `line` as a cell. */
static int add_cell(struct trial *trial, const struct workload *workload, bool is_padded, GString *line,
                    GError **error) {
    bool is_shared = workload->truth != NO_SHARING && !is_padded;
    struct detections *counts = is_shared ? &trial->found[workload->group] : &trial->alarms[workload->group];
    unsigned runs = trial->bench->runs, hits = 0;
    g_autofree char *file = g_strconcat(workload->name, workload->is_java ? ".class" : NULL, NULL);
    bool is_built = workload->is_tool || g_file_test(path_workload(file), G_FILE_TEST_EXISTS);
    if (!is_built || (workload->needs_watch && !trial->can_watch)) {
        counts->skipped += runs;
        g_string_append(line, " not run |");
        return 0;
    }
    int r = count_reports(trial, workload, is_padded, &hits, error);
    if (r < 0)
        return r;
    counts->hits += hits;
    counts->runs += runs;
    g_string_append_printf(line, " %u of %u |", hits, runs);
    return 0;
}

static int add_line(struct trial *trial, const struct workload *workload, GString *table, GError **error) {
    g_autoptr(GString) line = g_string_new("");
    g_string_printf(line, "| `%s` | %s | %s |%s", workload->name, workload->group == TUNED ? "yes" : "no",
                    workload->needs_watch ? "yes" : "", workload->truth == NO_SHARING ? " |" : "");
    int r = add_cell(trial, workload, false, line, error);
    g_string_append(line, workload->truth != NO_SHARING ? " |" : "");
    if (r == 0 && workload->has_twin)
        r = add_cell(trial, workload, true, line, error);
    if (r < 0)
        return r;
    g_string_append_printf(table, "%s%s\n", line->str, workload->has_twin ? "" : " |");
    (void)fprintf(stderr, "  %s\n", line->str);
    return 0;
}

/* Runs that were left out could have gone either way, and the verdict allows for both. */
static void report_total(const struct bench *bench, const char *work, struct detections counts, bool wants_hits) {
    if (counts.runs + counts.skipped == 0)
        return;
    double planned = counts.runs + counts.skipped, percent = 100.0 * counts.hits / MAX(counts.runs, 1);
    struct estimate bounds = {percent, 100.0 * counts.hits / planned, 100.0 * (counts.hits + counts.skipped) / planned};
    g_autofree char *left_out = counts.skipped ? g_strdup_printf("; %u not run", counts.skipped) : g_strdup("");
    report_add(bench->report,
               (struct row){work, g_strdup_printf("%.1f%% (%u of %u%s)", percent, counts.hits, counts.runs, left_out),
                            .target = wants_hits ? g_strdup_printf("at least %d%%", TARGET_FOUND_PERCENT)
                                                 : g_strdup_printf("at most %d%%", TARGET_ALARM_PERCENT),
                            .verdict = wants_hits ? verdict_at_least(bounds, TARGET_FOUND_PERCENT)
                                                  : verdict_at_most(bounds, TARGET_ALARM_PERCENT)});
}

static bool probe_watch(const struct trial *trial) {
    g_auto(GStrv) run = ringside_command(trial->store, ARGS("run", "--watch"), ARGS("true"));
    g_autoptr(GError) refusal = NULL;
    if (command_run(AS_ARGS(run), NULL, &refusal) == 0)
        return true;
    report_note(trial->bench->report, "workloads that need `run --watch` were not run: %s", refusal->message);
    return false;
}

static int measure(const struct bench *bench, GError **error) {
    if (g_get_num_processors() < 2)
        return error_set(error, ENOTSUP, "contention takes two cores");
    g_autofree char *store = bench_path(bench, "store"), *input = bench_path(bench, "input.txt");
    struct trial trial = {bench, store, input, bench->is_quick ? "0.3" : "2"};
    g_autoptr(child) daemon = NULL;
    int r = write_input(input, error);
    if (r == 0)
        r = background_daemon(store, ARGS("--mode", "runs"), &daemon, error);
    if (r < 0)
        return r;
    trial.can_watch = probe_watch(&trial);

    GString *table = bench->report->appendix;
    g_string_append(table, "\n| Workload | Tuned on | `--watch` | Found | False alarms | False alarms, padded |\n"
                           "|---|---|---|---|---|---|\n");
    for (size_t i = 0; i < G_N_ELEMENTS(workloads); i++) {
        r = add_line(&trial, &workloads[i], table, error);
        if (r < 0)
            return r;
    }
    report_total(bench, "found with the right kind, workloads tuned on", trial.found[TUNED], true);
    report_total(bench, "false alarms, workloads tuned on", trial.alarms[TUNED], false);
    report_total(bench, "found with the right kind, untuned workloads", trial.found[UNTUNED], true);
    report_total(bench, "false alarms, untuned workloads", trial.alarms[UNTUNED], false);
    report_note(bench->report,
                "runs of %s s, %u for each workload. For the padded twin of false sharing only false sharing is an "
                "alarm; for a workload without sharing, any reported line is.",
                trial.seconds, bench->runs);
    return 0;
}

const struct benchmark contention_table = {"contention-table",
                                           "false sharing found, and false alarms (30 minutes at 10 runs)",
                                           {"xz", "sort", "timeout"},
                                           measure};
