/* Contention in programs that were written after its rules were fixed, without sight of them. */
#include <stdio.h>

#include "background.h"

enum {
    RUNS_MAX = 3
};

enum score {
    FOUND_IN_RUN,
    FOUND_BY_DAEMON,
    FALSE_ALARM,
    OPPOSITE_ADVICE,
    FIELD_NAMED,
    LOSS_IN_RANGE,
    SCORE_COUNT
};

static const struct {
    const char *name;
    int percent;
    bool is_most;
} scores[SCORE_COUNT] = {{"found with the right kind, in a run", 95},
                         {"the same by the daemon, in 10 s", 85},
                         {"false alarms", 1, true},
                         {"advice opposite to the truth", 0, true},
                         {"fields named", 80},
                         {"programs whose measured loss is in the range", 80}};

struct program {
    const char *source, *kind, *member, *path;
};

struct trial {
    const struct bench *bench;
    const char *store;
    unsigned hits[SCORE_COUNT], tries[SCORE_COUNT];
};

static void count(struct trial *trial, const struct program *program, enum score score, bool is_hit) {
    trial->hits[score] += is_hit;
    trial->tries[score]++;
    if (is_hit == scores[score].is_most)
        (void)fprintf(stderr, "  %s: %s %s\n", program->source, is_hit ? "counts as" : "missed:", scores[score].name);
}

/* -ENOTSUP without its compiler. */
static int build(const struct program *program, GError **error) {
    static const char *const scripts[][3] = {
        {".c", "cc", "cc -O2 -g -D_GNU_SOURCE -pthread -I.. -o \"$1\" \"$0\" ../harness.c"},
        {".cpp", "c++",
         "cc -O2 -g -D_GNU_SOURCE -c -o \"$1.o\" ../harness.c && c++ -O2 -g -pthread -I.. -o \"$1\" \"$0\" \"$1.o\""},
        {".rs", "rustc", "rustc --edition=2021 -g -Copt-level=2 -o \"$1\" \"$0\""},
        {".go", "go", "GOCACHE=\"$1.cache\" go build -o \"$1\" \"$0\""}};
    size_t at = 0;
    while (at + 1 < G_N_ELEMENTS(scripts) && !g_str_has_suffix(program->source, scripts[at][0]))
        at++;
    g_autofree char *compiler = g_find_program_in_path(scripts[at][1]),
                    *script = g_strconcat("cd \"$2\"/../workloads/blind && ", scripts[at][2], NULL);
    const char *sources = PROGRAM_SOURCES;
    return compiler ? command_run(ARGS("sh", "-c", script, program->source, program->path, sources), NULL, error)
                    : -ENOTSUP;
}

static bool names_member(json_object *row, const char *member) {
    g_autofree char *pattern = g_strdup_printf("\\b%s_?\\b", member);
    bool is_named = false;
    for (size_t i = 0; i < json_length(json_member(row, "accesses")); i++) {
        json_object *access = json_item(json_member(row, "accesses"), i);
        is_named |=
            g_regex_match_simple(pattern, json_text(access, json_member(access, "field") ? "field" : "symbol"), 0, 0);
    }
    return is_named;
}

/* The first row is what a user acts on. */
static void judge(struct trial *trial, const struct program *program, json_object *rows, enum score found) {
    json_object *first = json_item(rows, 0);
    const char *kind = json_text(first, "kind");
    count(trial, program, found, g_str_equal(kind, program->kind));
    count(trial, program, OPPOSITE_ADVICE, g_str_equal(kind, g_str_equal(program->kind, "true") ? "false" : "true"));
    if (first && found == FOUND_IN_RUN)
        count(trial, program, FIELD_NAMED, names_member(first, program->member));
}

/* Adds each thread's operations to `ops`. */
static int record(struct trial *trial, const struct program *program, bool is_padded, double *ops,
                  json_object **ret_answer, GError **error) {
    g_auto(GStrv) run = ringside_command(
        trial->store, ARGS("run"), ARGS(program->path, trial->bench->is_quick ? "0.2" : "2", is_padded ? "pad" : NULL));
    g_autofree char *output = NULL;
    double own[2] = {0};
    int r = command_run(AS_ARGS(run), &output, error) ?: text_find_number(output, "ops (\\d+)", &own[0], error) ?: text_find_number(output, "ops \\d+ (\\d+)", &own[1], error);
    ops[0] += own[0];
    ops[1] += own[1];
    return r ?: ringside_query(trial->store, ARGS("contention", "--run", "last"), ret_answer, error);
}

static int try_in_runs(struct trial *trial, const struct program *program, GError **error) {
    bool is_contended = !g_str_equal(program->kind, "none");
    unsigned runs = MIN(trial->bench->runs, RUNS_MAX);
    double ops[2][2] = {0}, low = 0, high = 0;
    for (unsigned i = 0; i < 2 * runs; i++) {
        g_autoptr(json_object) answer = NULL;
        int r = record(trial, program, i % 2, ops[i % 2], &answer, error);
        if (r != 0)
            return r;
        if (is_contended && i % 2 == 0) {
            judge(trial, program, json_member(answer, "rows"), FOUND_IN_RUN);
            low += json_double(answer, "loss_low") / runs;
            high += json_double(answer, "loss_high") / runs;
        } else {
            count(trial, program, FALSE_ALARM, json_length(json_member(answer, "rows")));
        }
    }
    double loss = 1 - (ratio_of(ops[0][0], ops[1][0]) + ratio_of(ops[0][1], ops[1][1])) / 2;
    if (is_contended) {
        count(trial, program, LOSS_IN_RANGE, low <= loss && loss <= high);
        g_string_append_printf(trial->bench->report->appendix, "| `%s` | %.0f%% | %.0f%% to %.0f%% |\n",
                               program->source, 100 * loss, 100 * low, 100 * high);
    }
    return 0;
}

static int try_beside_daemon(struct trial *trial, const struct program *program, GError **error) {
    g_autoptr(child) process = child_run(ARGS(program->path, trial->bench->is_quick ? "0.2" : "10"));
    g_autofree char *pid = g_strdup_printf("%d", process->pid);
    g_autoptr(json_object) answer = NULL;
    int r = ringside_query(trial->store, ARGS("contention", "--pid", pid, "--since", "-20s"), &answer, error);
    if (r == 0 && g_str_equal(program->kind, "none"))
        count(trial, program, FALSE_ALARM, json_length(json_member(answer, "rows")));
    else if (r == 0)
        judge(trial, program, json_member(answer, "rows"), FOUND_BY_DAEMON);
    return r;
}

static int measure(const struct bench *bench, GError **error) {
    g_autofree char *store = bench_path(bench, "store"), *truth = NULL;
    g_autoptr(child) daemon = NULL;
    struct trial trial = {bench, store};
    if (!g_file_get_contents(PROGRAM_SOURCES "/../workloads/blind/truth.txt", &truth, NULL, error))
        return -EIO;
    int r = background_daemon(store, NULL, &daemon, error);
    g_auto(GStrv) lines = g_strsplit(g_strstrip(truth), "\n", -1);
    g_string_append(bench->report->appendix, "\n| Program | Measured loss | Stated loss |\n|---|---|---|\n");
    for (char **line = lines + 1; r == 0 && *line && !(bench->is_quick && line > lines + 1); line++) {
        g_auto(GStrv) words = g_regex_split_simple("\\s+", *line, 0, 0);
        g_autofree char *path = bench_path(bench, words[0]);
        *strrchr(path, '.') = 0;
        struct program program = {words[0], words[1], words[2], path};
        r = build(&program, error) ?: try_in_runs(&trial, &program, error) ?: try_beside_daemon(&trial, &program, error);
        if (r == -ENOTSUP)
            report_note(bench->report, "%s was left out, for lack of its compiler.", program.source);
        r = r == -ENOTSUP ? 0 : r;
    }
    for (enum score score = 0; r == 0 && score < SCORE_COUNT; score++) {
        struct estimate percent = estimate_exact(100.0 * trial.hits[score] / MAX(trial.tries[score], 1));
        report_add(
            bench->report,
            (struct row){scores[score].name,
                         g_strdup_printf("%.1f%% (%u of %u)", percent.value, trial.hits[score], trial.tries[score]),
                         .target = g_strdup_printf("at %s %d%%", scores[score].is_most ? "most" : "least",
                                                   scores[score].percent),
                         .verdict = (scores[score].is_most ? verdict_at_most
                                                           : verdict_at_least)(percent, scores[score].percent)});
    }
    return r;
}

const struct benchmark contention_blind = {
    "contention-blind", "kinds, names and losses in programs that nothing was tuned on", {"cc"}, measure};
