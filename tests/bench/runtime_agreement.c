/* The hottest functions of Java and Python, against those that Flight Recorder and py-spy find in the same execution.
 */
#include <math.h>

#include "bench.h"

#define TARGET_POINTS 3.0

enum {
    OURS,
    PEER
};

/* Each function's weight on both sides. */
struct shares {
    GHashTable *weights; /* double[2], by name */
    double totals[2];
};

static void add_weight(struct shares *shares, unsigned side, const char *name, double weight) {
    double *weights = g_hash_table_lookup(shares->weights, name);
    if (!weights)
        g_hash_table_insert(shares->weights, g_strdup(name), weights = g_new0(double, 2));
    weights[side] += weight;
    shares->totals[side] += weight;
}

/* The pattern captures a name, and may capture a count. */
static void add_peer(struct shares *shares, const char *text, const char *pattern) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(regex, text, 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *name = g_match_info_fetch(match, 1), *count = g_match_info_fetch(match, 2);
        add_weight(shares, PEER, name, count && *count ? g_ascii_strtod(count, NULL) : 1);
    }
}

/* Flight Recorder has no samples in stubs, and py-spy leaves out a method's class. */
static void add_ours(struct shares *shares, json_object *rows, const char *module) {
    for (size_t i = 0; i < json_length(rows); i++) {
        json_object *row = json_item(rows, i);
        const char *name = json_text(row, "function"), *dot = *module == '[' ? NULL : strrchr(name, '.');
        if (g_str_equal(json_text(row, "module"), module) && *name != '[')
            add_weight(shares, OURS, dot ? dot + 1 : name, json_double(row, "self_ns"));
    }
}

static int report_difference(const struct bench *bench, const char *work, const struct shares *shares, GError **error) {
    if (shares->totals[OURS] <= 0 || shares->totals[PEER] <= 0)
        return error_set(error, EIO, "one side has no samples");
    double worst[2] = {0};
    const char *worst_name = "";
    GHashTableIter all;
    g_hash_table_iter_init(&all, shares->weights);
    for (void *name = NULL, *weights = NULL; g_hash_table_iter_next(&all, &name, &weights);) {
        double ours = 100 * ((double *)weights)[OURS] / shares->totals[OURS],
               peer = 100 * ((double *)weights)[PEER] / shares->totals[PEER];
        if (fabs(ours - peer) <= fabs(worst[OURS] - worst[PEER]))
            continue;
        worst[OURS] = ours;
        worst[PEER] = peer;
        worst_name = name;
    }
    struct estimate points = estimate_exact(fabs(worst[OURS] - worst[PEER]));
    report_add(bench->report,
               (struct row){work, g_strdup_printf("%.1f%%", worst[OURS]), g_strdup_printf("%.1f%%", worst[PEER]),
                            estimate_format(points, " points"), g_strdup_printf("within %g points", TARGET_POINTS),
                            verdict_at_most(points, TARGET_POINTS)});
    report_note(bench->report, "that is `%s`. The peer has %.0f samples.", worst_name, shares->totals[PEER]);
    return 0;
}

struct comparison {
    const char *work, *module, *top_flag, *peer_pattern;
    const char *const *command, *const *print_peer;
};

static int compare(const struct bench *bench, struct comparison comparison, GError **error) {
    g_autofree char *store = bench_path(bench, "store"), *text = NULL;
    g_autoptr(json_object) top = NULL;
    int r = ringside_record(store, comparison.command, NULL, error) ?: command_run(comparison.print_peer, &text, error)
                ?: ringside_query(store, ARGS("top", "--run", "last", "--limit", "0", comparison.top_flag), &top, error);
    if (r != 0)
        return r;
    g_autoptr(GHashTable) weights = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct shares shares = {weights};
    add_ours(&shares, json_member(top, "rows"), comparison.module);
    add_peer(&shares, text, comparison.peer_pattern);
    return report_difference(bench, comparison.work, &shares, error);
}

/* The program is compiled apart. javac's own maps would keep HashMap's empty hooks from being inlined, and Flight
 * Recorder drops the samples of a method that has no frame yet. The heap is touched first, since it also counts page
 * faults as the method's own time. */
static int measure_java(const struct bench *bench, GError **error) {
    g_autofree char *file = bench_path(bench, "peer.jfr"),
                    *option = g_strconcat("-XX:StartFlightRecording=settings=profile,filename=", file, NULL);
    const char *source = PROGRAM_SOURCES "/Maps.java";
    int r = command_run(ARGS("javac", "-d", bench->folder, source), NULL, error);
    if (r != 0)
        return r;
    return compare(
        bench,
        (struct comparison){"the method furthest from Flight Recorder's share", "[java]", "--inline",
                            "stackTrace = \\[\\n\\s+([^(\\n]+)\\(",
                            ARGS("java", "-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch",
                                 "-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints", option, "-cp",
                                 bench->folder, "Maps", bench->is_quick ? "1" : "40"),
                            ARGS("jfr", "print", "--events", "jdk.ExecutionSample", "--stack-depth", "1", file)},
        error);
}

/* py-spy may fail after it has written its file, if it loses the race to reap its child. */
static int measure_python(const struct bench *bench, GError **error) {
    g_autofree char *file = bench_path(bench, "peer.txt");
    const char *source = PROGRAM_SOURCES "/calls.py";
    return compare(
        bench,
        (struct comparison){"the function furthest from py-spy's share", "calls.py", "--own-code",
                            "([^; \\n]+) \\([^;\\n]*calls\\.py:\\d+\\) (\\d+)$",
                            ARGS("sh", "-c", "py-spy record -f raw -r 250 -o \"$0\" -- \"$@\" || test -s \"$0\"", file,
                                 "/usr/bin/python3", source, bench->is_quick ? "1" : "30"),
                            ARGS("cat", file)},
        error);
}

const struct benchmark java_agreement = {
    "java-agreement", "Java's hottest methods, against Flight Recorder", {"java", "javac", "jfr"}, measure_java};
const struct benchmark python_agreement = {
    "python-agreement", "Python's hottest functions, against py-spy", {"/usr/bin/python3", "py-spy"}, measure_python};
