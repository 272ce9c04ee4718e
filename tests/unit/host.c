/* The host's state and its noise, from made-up /proc and /sys. */
#include <criterion/criterion.h>
#include <ftw.h>
#include <stdio.h>

#include "host/noise.h"
#include "host/state.h"

#define CPU "sys/devices/system/cpu/"

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
    (void)status, (void)type, (void)place;
    return remove(path);
}

/* `files` has paths and contents in turn. */
static json_object *state_of(const char *const *files) {
    g_autofree char *root = g_dir_make_tmp("ringside-host-XXXXXX", NULL);
    for (; *files; files += 2) {
        g_autofree char *path = g_build_filename(root, files[0], NULL), *folder = g_path_get_dirname(path);
        g_mkdir_with_parents(folder, 0700);
        cr_assert(g_file_set_contents_full(path, files[1], -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    }
    json_object *state = host_state_read(root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return state;
}

#define STATE_OF(...) state_of((const char *const[]){__VA_ARGS__, NULL})

static void expect_noise(json_object *state, const char *expected) {
    g_autoptr(json_object) rows = json_object_new_array();
    g_autoptr(GString) noisy = g_string_new(NULL);
    host_check_noise(state, rows);
    for (size_t i = 0; i < doc_length(rows); i++) {
        json_object *row = doc_at(rows, i);
        cr_expect_eq(doc_bool(row, "ok"), !doc_string(row, "remedy"));
        if (!doc_bool(row, "ok"))
            g_string_append_printf(noisy, "%s;", doc_string(row, "check"));
    }
    cr_expect_str_eq(noisy->str, expected);
}

Test(host, laptop_is_noisy) {
    g_autoptr(json_object) state = STATE_OF(
        "proc/cpuinfo", "model\t\t: 1\nmodel name\t: Fast 9\nflags\t\t: fpu sse\n", CPU "online", "0-1\n",
        CPU "isolated", "\n", CPU "cpu0/cpufreq/scaling_governor", "performance\n", CPU "cpu1/cpufreq/scaling_governor",
        "powersave\n", CPU "intel_pstate/no_turbo", "0\n", CPU "smt/active", "1\n", "proc/meminfo",
        "SwapTotal:   100 kB\n", "sys/kernel/mm/transparent_hugepage/enabled", "[always] madvise never\n");
    cr_expect_str_eq(doc_string(state, "cpu_model"), "Fast 9");
    cr_expect_str_eq(doc_string(state, "governor"), "performance,powersave");
    expect_noise(state, "governor;transparent huge pages;turbo;SMT;swap;isolated cores;");
}

Test(host, tuned_server_is_quiet) {
    g_autoptr(json_object) state =
        STATE_OF(CPU "online", "0-3\n", CPU "isolated", "2-3\n", CPU "cpu0/cpufreq/scaling_governor", "performance\n",
                 CPU "cpufreq/boost", "0\n", CPU "smt/active", "0\n", "proc/meminfo", "SwapTotal:   0 kB\n",
                 "sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never\n");
    cr_expect_not_null(doc_get(state, "turbo"));
    expect_noise(state, "");
}

Test(host, what_is_not_told_is_unknown) {
    g_autoptr(json_object) state = STATE_OF(CPU "smt/active", "maybe\n");
    cr_expect(!doc_get(state, "smt") && !doc_get(state, "turbo") && !doc_get(state, "governor"));
    expect_noise(state, "");
}

Test(host, tightest_cgroup_above_sets_the_limit) {
    g_autoptr(json_object) state = STATE_OF(
        "proc/self/cgroup", "0::/a/b\n", "sys/fs/cgroup/a/b/cpu.max", "max 100000\n", "sys/fs/cgroup/a/cpu.max",
        "50000 100000\n", "sys/fs/cgroup/a/b/memory.max", "4096\n", "sys/fs/cgroup/a/memory.max", "8192\n");
    cr_expect_float_eq(doc_double(doc_get(state, "cgroup"), "cpu_limit"), 0.5, 1e-9);
    cr_expect_eq(doc_int(doc_get(state, "cgroup"), "memory_limit_bytes"), 4096);
    expect_noise(state, "CPU quota;");
}

Test(host, first_version_of_cgroups_is_read) {
    g_autoptr(json_object) state =
        STATE_OF("proc/self/cgroup", "5:cpuset:/x\n4:memory:/\n3:cpu,cpuacct:/a\n0::/\n",
                 "sys/fs/cgroup/cpu/a/cpu.cfs_quota_us", "200000\n", "sys/fs/cgroup/cpu/a/cpu.cfs_period_us",
                 "100000\n", "sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    cr_expect_float_eq(doc_double(doc_get(state, "cgroup"), "cpu_limit"), 2, 1e-9);
    cr_expect_null(doc_get(doc_get(state, "cgroup"), "memory_limit_bytes"));
}
