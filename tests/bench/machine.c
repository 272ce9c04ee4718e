#include "machine.h"

#include <stdio.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "programs.h"

/* The first group of `pattern` in a file, or NULL. */
static char *find_in_file(const char *path, const char *pattern) {
    g_autofree char *text = NULL;
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL) || !g_regex_match(regex, text, 0, &match))
        return NULL;
    return g_match_info_fetch(match, 1);
}

static char *perf_version(void) {
    g_autofree char *path = g_find_program_in_path("perf");
    char *output = NULL;
    if (!path || command_run(ARGS(path, "--version"), &output, NULL) < 0)
        return g_strdup("no perf");
    return g_strstrip(output);
}

void machine_print(void) {
    struct utsname kernel = {0};
    struct sysinfo system = {0};
    uname(&kernel);
    sysinfo(&system);
    g_autofree char *model = find_in_file("/proc/cpuinfo", "^model name\\s*: (.*)$");
    g_autofree char *hypervisor = find_in_file("/proc/cpuinfo", "^flags.* (hypervisor)\\b");
    g_autofree char *load = find_in_file("/proc/loadavg", "^(\\S+)");
    g_autofree char *distribution = g_get_os_info(G_OS_INFO_KEY_PRETTY_NAME), *perf = perf_version();
    printf("- Machine: %s%s, %u CPUs, %.1f GiB of memory\n", model ?: kernel.machine, hypervisor ? " (virtual)" : "",
           g_get_num_processors(), (double)system.totalram * system.mem_unit / (1 << 30));
    printf("- Software: Linux %s, %s, %s, ringside " RINGSIDE_VERSION "\n", kernel.release,
           distribution ?: "unknown distribution", perf);
    printf("- Load average at the start: %s\n\n", load ?: "unknown");
}
