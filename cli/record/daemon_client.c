#include "cli/record/daemon_client.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "wire/control.h"

#define START_WAIT_NS (60 * NS_PER_S)
#define DAEMON "ringsided"
enum {
    REPLY_WAIT_MS = 60000,
    START_POLL_US = 1000
};

struct recorder {
    int fd;
    uint32_t run;
    GPid daemon; /* a private one that we started; else 0 */
    int log_fd;  /* holds what it prints */
    bool last_client;
};

/* Beside this program once installed, in the next folder in a build tree, or else on PATH. */
static char *find_daemon(void) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL), *folder = g_path_get_dirname(self ?: "");
    for (const char *const *place = (const char *const[]){".", "../daemon", "../sbin", NULL}; self && *place; place++) {
        g_autofree char *path = g_build_filename(folder, *place, DAEMON, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
            return g_steal_pointer(&path);
    }
    return g_strdup(DAEMON);
}

/* Ctrl-C is for the command. The daemon leaves by itself when its last client does. */
static void leave_session(void *context) {
    (void)context;
    setsid();
}

static int start_daemon(struct recorder *recorder, const char *store, GError **error) {
    g_autofree char *program = find_daemon();
    const char *arguments[] = {program, "--private", "--mode", "runs", "--store", store, NULL};
    fd_close(&recorder->log_fd);
    recorder->log_fd = memfd_create("log", MFD_CLOEXEC);
    g_autoptr(GError) cause = NULL;
    if (!g_spawn_async_with_fds(NULL, (char **)arguments, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                                leave_session, NULL, &recorder->daemon, -1, recorder->log_fd, recorder->log_fd, &cause))
        return error_set(error, ENOEXEC, "cannot start " DAEMON ": %s", cause->message);
    return 0;
}

/* Fails with the last words of a private daemon that has given up. One that lost the store to another has not. */
static int check_daemon(struct recorder *recorder, GError **error) {
    int status = 0;
    if (waitpid(recorder->daemon, &status, WNOHANG) == 0)
        return 0;
    recorder->daemon = 0;
    if (WIFEXITED(status) && (WEXITSTATUS(status) == EXIT_STORE_BUSY || WEXITSTATUS(status) == EXIT_SUCCESS))
        return 0;
    g_autofree char *log = file_read_text("/proc/self/fd/%d", recorder->log_fd);
    const char *last = log ? g_strrstr(log, DAEMON ": ") : NULL;
    return error_set(error, ECHILD, "%s",
                     last          ? last + strlen(DAEMON ": ")
                     : log && *log ? log
                                   : DAEMON " died at its start");
}

static int call(struct recorder *recorder, json_object *request, GError **error) {
    g_autoptr(json_object) reply = NULL;
    int r = control_call(recorder->fd, request, REPLY_WAIT_MS, &reply, error);
    recorder->last_client = doc_bool(reply, "last_client");
    recorder->run = (uint32_t)doc_int(reply, "run") ?: recorder->run;
    return r;
}

int recorder_begin(const char *store, json_object *begin, struct recorder **ret_recorder, GError **error) {
    g_autoptr(recorder) recorder = g_new(struct recorder, 1);
    *recorder = (struct recorder){.fd = -1, .log_fd = -1};
    for (int64_t deadline_ns = clock_now_ns() + START_WAIT_NS;; g_usleep(START_POLL_US)) {
        fd_close(&recorder->fd);
        recorder->fd = control_connect(store, error);
        int r = recorder->fd < 0 ? recorder->fd : call(recorder, begin, error);
        if (r == 0)
            break;
        /* A reset is another run's private daemon on its way out. */
        if ((r != -ECONNREFUSED && r != -ECONNRESET) || clock_now_ns() > deadline_ns)
            return r;
        g_clear_error(error);
        r = recorder->daemon ? check_daemon(recorder, error) : start_daemon(recorder, store, error);
        if (r < 0)
            return r;
    }
    *ret_recorder = g_steal_pointer(&recorder);
    return 0;
}

uint32_t recorder_run_id(const struct recorder *recorder) {
    return recorder->run;
}

int recorder_call(struct recorder *recorder, json_object *request, GError **error) {
    return call(recorder, request, error);
}

void recorder_free(struct recorder *recorder) {
    if (!recorder)
        return;
    fd_close(&recorder->fd);
    fd_close(&recorder->log_fd);
    if (recorder->daemon && recorder->last_client)
        waitpid(recorder->daemon, NULL, 0);
    g_free(recorder);
}
