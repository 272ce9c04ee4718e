#include "cli/record/jit_files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "arch/registers.h"
#include "base/fd.h"
#include "query/plan/plan_open.h"
#include "query/plan/selection_validate.h"

#define MAP_FOLDER "/tmp"
enum {
    MAP_HEAD_SIZE = 4096,
    MAPS_MAX = 100000
};

/* Only on x86-64 does the daemon unwind Java's frames by their sizes. */
#define JAVA_OPTIONS "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints -XX:+DumpPerfMapAtExit"
#define JAVA_OPTIONS_ELSEWHERE JAVA_OPTIONS " -XX:+PreserveFramePointer"

static const struct runtime {
    const char *variable, *options;
    const char *map_option;  /* shows that the user asked for a map */
    const char *map_pattern; /* matches the start of its maps */
} runtimes[] = {
    {"JAVA_TOOL_OPTIONS", REGISTERS_MACHINE == EM_X86_64 ? JAVA_OPTIONS : JAVA_OPTIONS_ELSEWHERE, "DumpPerfMapAtExit",
     "^0x[0-9a-f]{16} 0x[0-9a-f]{16} "},
    {"NODE_OPTIONS", "--perf-basic-prof --interpreted-frames-native-stack", "perf-basic-prof", "^\\w+ \\w+ Builtin:"},
};

struct jit_files {
    bool is_wanted[G_N_ELEMENTS(runtimes)]; /* the user asked for that runtime's maps too */
    int inotify_fd, stop_fd;
    GThread *thread;
    GHashTable *folders; /* pid of each new map -> its working folder, or NULL. Owned by the thread while it runs */
};

static void note_new_files(struct jit_files *files) {
    _Alignas(struct inotify_event) char events[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
    for (ssize_t size; (size = read(files->inotify_fd, events, sizeof events)) > 0;) {
        for (const char *at = events; at < events + size;) {
            const struct inotify_event *event = (const void *)at;
            at += sizeof *event + event->len;
            int64_t pid = event->len ? store_number_in_name(event->name, "perf-", ".map") : -1;
            if (pid <= 0 || pid > IDSET_ID_MAX || g_hash_table_size(files->folders) >= MAPS_MAX ||
                g_hash_table_contains(files->folders, GSIZE_TO_POINTER(pid)))
                continue;
            g_autofree char *link = g_strdup_printf("/proc/%d/cwd", (int)pid);
            g_hash_table_insert(files->folders, GSIZE_TO_POINTER(pid), g_file_read_link(link, NULL));
        }
    }
}

/* node creates its log in its working folder, just before its map. The folder can only be read while node runs. */
static void *watch(void *context) {
    struct jit_files *files = context;
    struct pollfd fds[] = {{files->inotify_fd, POLLIN}, {files->stop_fd, POLLIN}};
    while (!fds[1].revents && TEMP_FAILURE_RETRY(poll(fds, G_N_ELEMENTS(fds), -1)) > 0)
        note_new_files(files);
    return NULL;
}

struct jit_files *jit_files_new(GStrv *environment, GStrv arguments) {
    struct jit_files *files = g_new(struct jit_files, 1);
    *files = (struct jit_files){.inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK),
                                .stop_fd = eventfd(0, EFD_CLOEXEC),
                                .folders = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_autofree char *command = g_strjoinv(" ", arguments);
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
        const char *own = g_environ_getenv(*environment, runtimes[i].variable);
        files->is_wanted[i] = strstr(own ?: "", runtimes[i].map_option) || strstr(command, runtimes[i].map_option);
        /* Ours come first, so that where the user has set the same option, theirs wins. */
        g_autofree char *all = g_strjoin(" ", runtimes[i].options, own, NULL);
        *environment = g_environ_setenv(*environment, runtimes[i].variable, all, TRUE);
    }
    inotify_add_watch(files->inotify_fd, MAP_FOLDER, IN_CREATE | IN_OPEN);
    /* Only the thread that waits for the command may receive signals. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    files->thread = files->stop_fd >= 0 ? g_thread_new("jit-files", watch, files) : NULL;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return files;
}

static void stop_watching(struct jit_files *files) {
    if (files->thread && eventfd_write(files->stop_fd, 1) == 0)
        g_thread_join(g_steal_pointer(&files->thread));
}

/* Whether the map exists only because of --jit. Other runtimes write maps by default. */
static bool is_ours(const struct jit_files *files, const char *map) {
    char head[MAP_HEAD_SIZE] = {0};
    auto_fd int fd = open_regular_file(map);
    if (fd < 0 || read(fd, head, sizeof head - 1) < 0)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++)
        if (g_regex_match_simple(runtimes[i].map_pattern, head, G_REGEX_RAW | G_REGEX_MULTILINE, 0))
            return !files->is_wanted[i];
    return false;
}

static void remove_logs(const char *folder, uint32_t pid) {
    g_autofree char *pattern = g_strdup_printf("isolate-0x*-%u-v8.log", pid);
    auto_fd int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    g_autoptr(GPtrArray) names = fd < 0 ? NULL : fd_list_folder(fd, ".");
    for (unsigned i = 0; names && i < names->len; i++)
        if (g_pattern_match_simple(pattern, names->pdata[i]))
            unlinkat(fd, names->pdata[i], 0);
}

static bool has_ended(uint32_t pid) {
    g_autofree char *status = file_read_text("/proc/%u/status", pid);
    return !status || strstr(status, "\nState:\tZ");
}

void jit_files_remove(struct jit_files *files, const char *store, uint32_t run) {
    struct request request = request_of_run(store, run);
    g_autoptr(answer) answer = answer_new();
    g_autoptr(query_plan) plan = NULL;
    stop_watching(files);
    if (!g_hash_table_size(files->folders) || plan_open(&request, RING_BIT(RING_SCHED), answer, &plan, NULL) != 0)
        return;
    g_autoptr(idset) pids = plan_list_processes(plan);
    for (const uint32_t *pid = pids->ids; pid < pids->ids + pids->count; pid++) {
        g_autofree char *map = g_strdup_printf(MAP_FOLDER "/perf-%u.map", *pid);
        void *folder = NULL;
        if (!g_hash_table_lookup_extended(files->folders, GUINT_TO_POINTER(*pid), NULL, &folder) || !has_ended(*pid) ||
            !is_ours(files, map))
            continue;
        unlink(map);
        remove_logs(folder ?: ".", *pid);
    }
}

void jit_files_free(struct jit_files *files) {
    if (!files)
        return;
    stop_watching(files);
    fd_close(&files->inotify_fd);
    fd_close(&files->stop_fd);
    g_hash_table_unref(files->folders);
    g_free(files);
}
