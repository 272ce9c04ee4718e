/* export --format prometheus, and what promtool says of it. */
#include "common/simulated.h"
#include <math.h>

SUITE(prometheus);

/* NaN if there is no such sample. */
static double metric(const char *text, const char *name) {
    const char *prefix = text_of("\nringside_%s ", name), *line = strstr(text, prefix);
    return line ? g_ascii_strtod(line + strlen(prefix), NULL) : NAN;
}

static double core_metric(const char *text, const char *name, int cpu, const char *more_labels) {
    return metric(text, text_of("cpu_%s{cpu=\"%d\"%s}", name, cpu, more_labels));
}

static void expect_promtool_accepts(const char *text) {
    need_program("promtool");
    succeed(own(child_start(ARGS("promtool", "check", "metrics"), text)));
}

Test(prometheus, rates_are_those_of_the_thread) {
    const char *sleeper = simulate_switcher("switcher", 200).sleeper;
    const char *text =
        succeed(RINGSIDE("export", "--format", "prometheus", "--run", "switcher", "--tid", sleeper))->out;
    expect_promtool_accepts(text);
    double seconds = core_metric(text, "recorded_seconds", 0, "");
    expect_int(llround(core_metric(text, "switches_per_second", 0, ",kind=\"voluntary\"") * seconds), 200);
    cr_expect_float_eq(core_metric(text, "runqueue_delay_seconds", 0, ",stat=\"max\""), 0.002, 1e-9);
    cr_expect_eq(core_metric(text, "steal_ratio", 0, ""), 0);
    cr_expect_eq(metric(text, "daemon_up"), 0);
}

Test(prometheus, false_sharing_shows_on_both_cores) {
    simulate_false_sharing("p_atomic", 1000);
    const char *text = succeed(RINGSIDE("export", "--format", "prometheus", "--run", "p_atomic"))->out;
    cr_expect_eq(metric(text, "contention_ratio{kind=\"false\"}"), 1, "%s", text);
    for (int cpu = 0; cpu < 2; cpu++)
        cr_expect_eq(core_metric(text, "contended_lines", cpu, ",kind=\"false\""), 1);
}

Test(prometheus, what_was_not_measured_has_no_sample) {
    simulate_split("split", 2);
    const char *text = succeed(RINGSIDE("export", "--format", "prometheus", "--until", "2001-01-01T00:00"))->out;
    expect_promtool_accepts(text);
    cr_expect_null(strstr(text, "ringside_cpu_"), "%s", text);
    cr_expect_null(strstr(text, "contention_ratio"));
    cr_expect_eq(metric(text, "contention_measured"), 0);
}

Test(prometheus, a_failure_leaves_the_old_file) {
    const char *path = write_file("ringside.prom", "old\n");
    expect_refusal(RINGSIDE("export", "--format", "prometheus", "-o", path), 1, "no store");
    expect_refusal(RINGSIDE("export", "--format", "graphite", "-o", path), 2, "prometheus");
    expect_refusal(RINGSIDE("export", "-o", path), 2, "--format");
    cr_expect_str_eq(read_file(path), "old\n");
}
