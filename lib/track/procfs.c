#include "track/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/units.h"
#include "format/dictionary_entry.h"

/* Positions in /proc/TID/stat, counted from the field after the name. */
enum {
    STAT_STATE = 0,
    STAT_PPID = 1,
    STAT_START_TIME = 19
};

/* Reads a number and steps over the character after it. */
static uint64_t take_number(char **text, unsigned base) {
    uint64_t value = g_ascii_strtoull(*text, text, base);
    *text += **text != '\0';
    return value;
}

/* How long the host has been suspended. /proc counts that time, and the recording clock does not. */
static int64_t suspended_ns(void) {
    int64_t ahead_ns = clock_read_ns(CLOCK_BOOTTIME) - clock_now_ns();
    return MAX(ahead_ns, 0) / NS_PER_MS * NS_PER_MS;
}

bool procfs_start_agrees(int64_t read_ns, int64_t known_ns) {
    return known_ns >= read_ns - START_TOLERANCE_NS && known_ns <= read_ns + suspended_ns() + START_TOLERANCE_NS;
}

int procfs_read_task(uint32_t tid, struct task_info *ret_info) {
    g_autofree char *stat = file_read_text("/proc/%u/task/%u/stat", tid, tid);
    g_autofree char *status = file_read_text("/proc/%u/status", tid);
    char *name = stat ? strchr(stat, '(') : NULL, *name_end = stat ? strrchr(stat, ')') : NULL;
    char *tgid = status ? strstr(status, "\nTgid:") : NULL;
    if (!name || !name_end || !name_end[1] || !tgid)
        return -ESRCH;
    g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", STAT_START_TIME + 2);
    if (g_strv_length(fields) <= STAT_START_TIME || strchr("ZX", *fields[STAT_STATE]))
        return -ESRCH;

    int64_t ticks = g_ascii_strtoll(fields[STAT_START_TIME], NULL, 10);
    tgid += strlen("\nTgid:");
    *ret_info = (struct task_info){
        .tid = tid,
        .pid = (uint32_t)take_number(&tgid, 10),
        .ppid = (uint32_t)g_ascii_strtoull(fields[STAT_PPID], NULL, 10),
        .start_ns = ticks * (NS_PER_S / sysconf(_SC_CLK_TCK)) - suspended_ns(),
        .inexact_start = true,
        .comm = g_strndup(name + 1, (size_t)(name_end - name - 1)),
        .cgroups = procfs_read_cgroups(tid),
    };
    return 0;
}

char *procfs_read_cgroups(uint32_t tid) {
    g_autofree char *text = file_read_text("/proc/%u/task/%u/cgroup", tid, tid);
    if (!text)
        return NULL;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (char **line = lines; *line; line++) {
        char *path = strstr(*line, ":/");
        if (path && !g_ptr_array_find_with_equal_func(paths, path + 1, g_str_equal, NULL))
            g_ptr_array_add(paths, path + 1);
    }
    g_ptr_array_add(paths, NULL);
    return g_strjoinv("\n", (char **)paths->pdata);
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_maps_line(char *line, struct perf_mapping *ret_mapping) {
    struct perf_mapping mapped = {.start = take_number(&line, 16)};
    mapped.size = take_number(&line, 16) - mapped.start;
    if (strlen(line) < strlen("rwxp "))
        return false;
    mapped.protection = (line[1] == 'w' ? PROT_WRITE : 0) | (line[2] == 'x' ? PROT_EXEC : 0);
    mapped.flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    line += strlen("rwxp ");
    mapped.file_offset = take_number(&line, 16);
    unsigned major = (unsigned)take_number(&line, 16), minor = (unsigned)take_number(&line, 16);
    mapped.device = makedev(major, minor);
    mapped.inode = take_number(&line, 10);
    mapped.path = g_strchug(line);
    *ret_mapping = mapped;
    return true;
}

void procfs_each_mapping(uint32_t tid, procfs_mapping_fn *callback, void *context) {
    g_autofree char *text = file_read_text("/proc/%u/maps", tid);
    int64_t now_ns = clock_now_ns();
    struct perf_mapping mapping;
    for (char *rest = text; rest;)
        if (parse_maps_line(strsep(&rest, "\n"), &mapping))
            callback(context, &mapping, now_ns);
}

GArray *procfs_list_threads(void) {
    GArray *tids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GPtrArray) processes = fd_list_folder(-1, "/proc");
    for (unsigned i = 0; processes && i < processes->len; i++) {
        if (!g_ascii_isdigit(*(const char *)processes->pdata[i]))
            continue;
        g_autofree char *folder = g_strdup_printf("/proc/%s/task", (const char *)processes->pdata[i]);
        g_autoptr(GPtrArray) threads = fd_list_folder(-1, folder);
        for (unsigned j = 0; threads && j < threads->len; j++) {
            uint64_t tid = 0;
            if (parse_number(threads->pdata[j], 1, UINT32_MAX, &tid, NULL) == 0)
                g_array_append_vals(tids, &(uint32_t){(uint32_t)tid}, 1);
        }
    }
    return tids;
}

bool procfs_is_ours(void) {
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    uint64_t pid = 0;
    return self && parse_number(self, 1, UINT32_MAX, &pid, NULL) == 0 && pid == (uint64_t)getpid();
}

uid_t procfs_read_owner(uint32_t tid) {
    char path[32];
    struct stat status;
    g_snprintf(path, sizeof path, "/proc/%u/mem", tid);
    return stat(path, &status) == 0 ? status.st_uid : 0;
}

int procfs_open_root(uint32_t tid) {
    char path[32];
    g_snprintf(path, sizeof path, "/proc/%u/root", tid);
    return open(tid ? path : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int procfs_read_view(uint32_t pid, int64_t start_ns, struct process_view *ret_view) {
    struct task_info info;
    if (procfs_read_task(pid, &info) < 0)
        return -ESRCH;
    entry_clear(ENTRY_TASK, &info.entry);
    g_autofree char *status = file_read_text("/proc/%u/status", pid);
    char *uids = status ? strstr(status, "\nUid:") : NULL, *pids = status ? strstr(status, "\nNSpid:") : NULL;
    if (!uids || !procfs_start_agrees(info.start_ns, start_ns))
        return -ESRCH;
    uids += strlen("\nUid:");
    take_number(&uids, 10); /* the real one; files get the effective one */
    *ret_view = (struct process_view){pid, (uid_t)take_number(&uids, 10)};
    for (pids = pids ? pids + strlen("\nNSpid:") : NULL; pids && *pids == '\t';)
        ret_view->own_pid = (uint32_t)g_ascii_strtoull(pids, &pids, 10);
    return 0;
}
