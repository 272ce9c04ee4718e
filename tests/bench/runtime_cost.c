/* What a run takes from a JVM and from Python, beyond what it takes from native code; and what it sets up without them.
 */
#include <bpf/bpf.h>
#include <fcntl.h>

#include "background.h"
#include "base/fd.h"

enum {
    ROUNDS = 15
};

enum {
    NATIVE,
    NATIVE_RECORDED,
    RUNTIME,
    RUNTIME_RECORDED,
    ARM_COUNT
};

#define TARGET_POINTS 0.5

struct trial {
    const char *store;
    const char *const *native, *const *runtime;
};

static int measure_arm(void *context, unsigned arm, struct round *round, GError **error) {
    const struct trial *trial = context;
    const char *const *command = arm < RUNTIME ? trial->native : trial->runtime;
    g_auto(GStrv) run = ringside_command(trial->store, ARGS("run", "--freq", "999"), command);
    g_autofree char *output = NULL;
    return command_run(arm == NATIVE || arm == RUNTIME ? command : AS_ARGS(run), &output, error)
               ?: text_find_number(output, "lost ([\\d.]+)", &round->arm[arm], error);
}

static double taken_from_native(const double *arm) {
    return arm[NATIVE_RECORDED] - arm[NATIVE];
}

static double taken_from_runtime(const double *arm) {
    return arm[RUNTIME_RECORDED] - arm[RUNTIME];
}

static double excess(const double *arm) {
    return taken_from_runtime(arm) - taken_from_native(arm);
}

static int compare_with_native(const struct bench *bench, const char *work, const char *const *command,
                               GError **error) {
    g_autofree char *store = bench_path(bench, "store");
    const char *seconds = bench->is_quick ? "0.1" : "2";
    g_auto(GStrv) runtime = command_join(command, ARGS(seconds), NULL);
    g_autoptr(GArray) rounds = NULL;
    int r = bench_interleave(bench, ROUNDS, ARM_COUNT, measure_arm,
                             &(struct trial){store, ARGS(STALLS_PROGRAM, seconds), AS_ARGS(runtime)}, &rounds, error);
    if (r != 0)
        return r;
    struct estimate points = estimate_from_rounds(rounds, excess);
    report_add(bench->report, (struct row){work, estimate_format(estimate_from_rounds(rounds, taken_from_runtime), "%"),
                                           estimate_format(estimate_from_rounds(rounds, taken_from_native), "%"),
                                           estimate_format(points, " points more"),
                                           g_strdup_printf("at most %g points more", TARGET_POINTS),
                                           verdict_at_most(points, TARGET_POINTS)});
    return 0;
}

static int measure_cost(const struct bench *bench, GError **error) {
    const char *java = PROGRAM_SOURCES "/Stalls.java", *python = PROGRAM_SOURCES "/stalls.py";
    report_note(bench->report, "the time that a loop loses in gaps, at 999 Hz. The peer is the same loop in C.");
    return command_run(ARGS("javac", "-d", bench->folder, java), NULL, error)
               ?: compare_with_native(bench, "time taken from a JVM", ARGS("java", "-cp", bench->folder, "Stalls"), error)
               ?: compare_with_native(bench, "time taken from Python", ARGS("/usr/bin/python3", python), error);
}

const struct benchmark runtime_cost = {"runtime-cost",
                                       "what a run takes from Java and Python, against native code",
                                       {"java", "javac", "/usr/bin/python3"},
                                       measure_cost};

static bool is_for_runtime(int pid, const char *fd) {
    g_autofree char *link = g_strdup_printf("/proc/%d/fd/%s", pid, fd), *path = g_file_read_link(link, NULL);
    g_autofree char *facts = file_read_text("/proc/%d/fdinfo/%s", pid, fd);
    const char *id = facts ? strstr(facts, "prog_id:") : NULL;
    auto_fd int program = id ? bpf_prog_get_fd_by_id((uint32_t)strtoul(id + strlen("prog_id:"), NULL, 10)) : -1;
    struct bpf_prog_info info = {0};
    if (program >= 0)
        bpf_obj_get_info_by_fd(program, &info, &(uint32_t){sizeof info});
    return g_str_equal(info.name, "ringside_python") || (path && g_str_has_suffix(path, "/mem"));
}

/* All that a runtime costs follows from one of these descriptors. */
static int measure_absence(const struct bench *bench, GError **error) {
    g_autofree char *store = bench_path(bench, "store");
    g_autoptr(child) daemon = NULL;
    g_autoptr(json_object) top = NULL;
    int r = background_daemon(store, NULL, &daemon, error)
                ?: command_run(ARGS(STALLS_PROGRAM, bench->is_quick ? "0.1" : "5"), NULL, error);
    if (r != 0)
        return r;
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", daemon->pid);
    g_autoptr(GPtrArray) fds = fd_list_folder(AT_FDCWD, folder);
    unsigned count = 0;
    for (unsigned i = 0; fds && i < fds->len; i++)
        count += is_for_runtime(daemon->pid, fds->pdata[i]);
    r = ringside_query(store, ARGS("top", "--by", "module", "--limit", "0"), &top, error);
    if (r != 0)
        return r;
    bool had_runtime = g_regex_match_simple("python|libjvm|\\[jit", json_object_to_json_string(top), 0, 0);
    report_add(bench->report, (struct row){"BPF programs and open memories for runtimes, beside native code",
                                           g_strdup_printf("%u", count), .target = g_strdup("none"),
                                           .verdict = !count        ? VERDICT_MET
                                                      : had_runtime ? VERDICT_CANNOT_TELL
                                                                    : VERDICT_MISSED});
    return 0;
}

const struct benchmark runtime_absence = {
    "runtime-absence", "that a host without Java or Python pays nothing for them", {0}, measure_absence};
