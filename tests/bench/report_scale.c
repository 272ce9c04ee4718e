/* The time to open a report of 10,000 functions beside the demo's, and the memory that writing it takes. */
#include "bench.h"
#include "simulator/engine.h"
#include "simulator/simulator.h"

enum {
    TARGET_RATIO = 5,
    TARGET_MB = 256
};

static int time_opening(const struct bench *bench, const char *large, const char *demo, GArray *rounds,
                        GError **error) {
    g_autofree char *browser = g_find_program_in_path("chromium-headless-shell"), *output = NULL;
    const char *script = path_join(PROGRAM_SOURCES, "../browser/open_time.js");
    if (browser)
        g_setenv("CHROMIUM", browser, TRUE);
    int r = command_run(ARGS("node", script, bench->is_quick ? "3" : "16", large, demo), &output, error);
    g_auto(GStrv) lines = r == 0 ? g_strsplit(g_strstrip(output), "\n", -1) : NULL;
    for (unsigned i = 1; r == 0 && lines[i - 1] && lines[i]; i++) {
        char *rest = NULL;
        double large_ms = g_ascii_strtod(lines[i], &rest);
        g_array_append_vals(rounds, &(struct round){{large_ms, g_ascii_strtod(rest, NULL)}}, 1);
    }
    return r;
}

static int measure(const struct bench *bench, GError **error) {
    g_autofree char *store = bench_path(bench, "store"), *large = bench_path(bench, "large.html"),
                    *demo_store = bench_path(bench, "demo"), *demo = bench_path(bench, "demo.html");
    struct script *script = script_new(store, "0,1", SIMULATION_START_NS);
    engine_simulate(script, bench->folder, bench->is_quick ? 400 : 10000, 3);
    script_finish(script);
    g_auto(GStrv) write =
        ringside_command(store, ARGS("export", "--run", "last", "--format", "html", "-o", large), NULL);
    /* A child of this process would start with its peak. */
    g_autoptr(child) writer = child_start_joined(ARGS("time", "-f", "peak %M"), AS_ARGS(write));
    double peak_kib = 0;
    g_auto(GStrv) export =
        ringside_command(demo_store, ARGS("export", "--run", "last", "--format", "html", "-o", demo), NULL);
    g_autoptr(GArray) rounds = rounds_new();
    int r = child_wait(writer) ? error_set(error, EIO, "export failed: %s", writer->err)
                               : text_find_number(writer->err, "peak (\\d+)", &peak_kib, error);
    r = r ?: ringside_record(demo_store, ARGS(path_workload("demo")), NULL, error);
    r = r ?: command_run(AS_ARGS(export), NULL, error);
    r = r ?: time_opening(bench, large, demo, rounds, error);
    if (r != 0)
        return r;
    struct estimate ratio = estimate_from_rounds(rounds, statistic_ratio),
                    megabytes = estimate_exact(peak_kib * 1024 / 1e6);
    report_add(bench->report, (struct row){"opening it, against the demo's",
                                           estimate_format(estimate_from_rounds(rounds, statistic_first), " ms"), NULL,
                                           estimate_format(ratio, ""), g_strdup_printf("ratio under %d", TARGET_RATIO),
                                           verdict_at_most(ratio, TARGET_RATIO)});
    report_add(bench->report,
               (struct row){"memory to write it", g_strdup_printf("%.0f MB", megabytes.value), NULL, NULL,
                            g_strdup_printf("under %d MB", TARGET_MB), verdict_at_most(megabytes, TARGET_MB)});
    return 0;
}

const struct benchmark report_scale = {
    "report-scale", "a report of 10,000 functions", {"c++", "node", "chromedriver", "time"}, measure};
