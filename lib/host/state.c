#include "host/state.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/idset.h"
#include "base/units.h"

#define CPUS "%s/sys/devices/system/cpu/"

/* Version 1 of cgroups spells "no limit" as a number near 2^63. */
#define NO_LIMIT (UINT64_C(1) << 62)

/* set_text and take_number free `text`, which may be NULL. */
static void set_text(json_object *doc, const char *key, char *text) {
    doc_set_string(doc, key, text && *text && !g_str_equal(text, "(null)") ? text : NULL);
    g_free(text);
}

static int64_t take_number(char *text) {
    uint64_t number = 0;
    int r = text ? parse_number(text, 0, NO_LIMIT, &number, NULL) : -1;
    g_free(text);
    return r == 0 ? (int64_t)number : -1;
}

static void set_number(json_object *doc, const char *key, int64_t number) {
    doc_set(doc, key, number < 0 ? NULL : json_object_new_int64(number));
}

static void set_switch(json_object *doc, const char *key, int64_t number) {
    doc_set(doc, key, number < 0 ? NULL : json_object_new_boolean(number > 0));
}

/* The first group of the first line that matches, or NULL. */
static char *regex_capture(const char *text, const char *pattern) {
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return text && g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

/* Only the start of cpuinfo is read: for each CPU in it, the kernel may interrupt that CPU to learn its frequency. */
static void read_model(const char *root, json_object *state) {
    g_autofree char *path = g_strconcat(root, "/proc/cpuinfo", NULL);
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[2048] = {0};
    bool known = fd >= 0 && read(fd, text, sizeof text - 1) > 0;
    g_autofree char *flags = regex_capture(text, "^flags\\s*:(.*)");
    set_text(state, "cpu_model", known ? regex_capture(text, "^model name\\s*: (.*)") : NULL);
    set_switch(state, "virtual", flags ? strstr(flags, " hypervisor") != NULL : -1);
}

static char *read_governors(const char *root, const char *online) {
    g_autoptr(idset) cpus = NULL;
    if (!online || idset_parse(online, &cpus, NULL) < 0)
        return NULL;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = 0; i < cpus->count; i++) {
        g_autofree char *name = file_read_text(CPUS "cpu%u/cpufreq/scaling_governor", root, cpus->ids[i]);
        if (name && !g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    g_ptr_array_add(names, NULL);
    return g_strjoinv(",", (char **)names->pdata);
}

static int64_t read_turbo(const char *root) {
    int64_t no_turbo = take_number(file_read_text(CPUS "intel_pstate/no_turbo", root));
    return no_turbo >= 0 ? !no_turbo : take_number(file_read_text(CPUS "cpufreq/boost", root));
}

static double read_cpu_limit(const char *folder) {
    g_autofree char *cpu_max = file_read_text("%s/cpu.max", folder);
    int64_t quota =
        take_number(cpu_max ? regex_capture(cpu_max, "^(\\d+) ") : file_read_text("%s/cpu.cfs_quota_us", folder));
    int64_t period =
        take_number(cpu_max ? regex_capture(cpu_max, " (\\d+)$") : file_read_text("%s/cpu.cfs_period_us", folder));
    return quota > 0 && period > 0 ? (double)quota / (double)period : -1;
}

static double read_memory_limit(const char *folder) {
    return (double)take_number(file_read_text("%s/memory.max", folder)
                                   ?: file_read_text("%s/memory.limit_in_bytes", folder));
}

/* The lowest limit of a cgroup and its ancestors, in cgroup v1 or v2; negative for none. */
static double lowest_limit(const char *root, const char *memberships, const char *controller,
                           double (*read_limit)(const char *folder)) {
    g_autofree char *pattern = g_strdup_printf("^\\d+:(?:[^:]*,)?%s(?:,[^:]*)?:(.*)", controller);
    g_autofree char *path = regex_capture(memberships, pattern);
    const char *mount = path ? controller : "";
    path = path ?: regex_capture(memberships, "^0::(.*)");
    double lowest = -1;
    for (char *end = path ? strchr(path, '\0') : NULL; end; end = strrchr(path, '/')) {
        *end = '\0';
        g_autofree char *folder = g_strdup_printf("%s/sys/fs/cgroup/%s%s", root, mount, path);
        double limit = read_limit(folder);
        lowest = limit >= 0 && (lowest < 0 || limit < lowest) ? limit : lowest;
    }
    return lowest;
}

static void read_cgroup(const char *root, json_object *cgroup) {
    g_autofree char *memberships = file_read_text("%s/proc/self/cgroup", root);
    double cpus = lowest_limit(root, memberships, "cpu", read_cpu_limit);
    doc_set(cgroup, "cpu_limit", cpus < 0 ? NULL : doc_new_double(cpus));
    set_number(cgroup, "memory_limit_bytes", (int64_t)lowest_limit(root, memberships, "memory", read_memory_limit));
}

json_object *host_state_read(const char *root) {
    json_object *state = json_object_new_object();
    g_autofree char *huge_pages = file_read_text("%s/sys/kernel/mm/transparent_hugepage/enabled", root);
    g_autofree char *memory = file_read_text("%s/proc/meminfo", root),
                    *status = file_read_text("%s/proc/self/status", root);
    set_text(state, "name", file_read_text("%s/proc/sys/kernel/hostname", root));
    set_text(state, "kernel", file_read_text("%s/proc/sys/kernel/osrelease", root));
    read_model(root, state);
    set_text(state, "online_cpus", file_read_text(CPUS "online", root));
    set_text(state, "allowed_cpus", regex_capture(status, "^Cpus_allowed_list:\\s*(.*)"));
    set_text(state, "isolated_cpus", file_read_text(CPUS "isolated", root));
    set_text(state, "nohz_full_cpus", file_read_text(CPUS "nohz_full", root));
    set_text(state, "governor", read_governors(root, doc_string(state, "online_cpus")));
    set_switch(state, "turbo", read_turbo(root));
    set_switch(state, "smt", take_number(file_read_text(CPUS "smt/active", root)));
    set_text(state, "transparent_huge_pages", regex_capture(huge_pages, "\\[(.*)\\]"));
    set_switch(state, "aslr", take_number(file_read_text("%s/proc/sys/kernel/randomize_va_space", root)));
    set_switch(state, "numa_balancing", take_number(file_read_text("%s/proc/sys/kernel/numa_balancing", root)));
    set_switch(state, "swap", take_number(regex_capture(memory, "^SwapTotal:\\s*(\\d+)")));
    set_text(state, "clocksource",
             file_read_text("%s/sys/devices/system/clocksource/clocksource0/current_clocksource", root));
    read_cgroup(root, doc_add_map(state, "cgroup"));
    return state;
}
