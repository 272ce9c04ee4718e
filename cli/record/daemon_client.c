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

struct daemon_client {
    int fd;
    uint32_t run;
    GPid daemon; /* a private one that we started; else 0 */
    int log_fd;  /* captures its stdout and stderr */
    bool last_client;
};

/* Looks beside this program, in the build tree's daemon folder, in ../sbin, and then on PATH. */
static char *find_daemon(void) {
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL), *folder = g_path_get_dirname(self ?: "");
    for (const char *const *place = (const char *const[]){".", "../daemon", "../sbin", NULL}; self && *place; place++) {
        g_autofree char *path = g_build_filename(folder, *place, DAEMON, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE))
            return g_steal_pointer(&path);
    }
    return g_strdup(DAEMON);
}

/* Keeps Ctrl-C from reaching the daemon, which exits when its last client disconnects. */
static void detach_from_terminal(void *context) {
    (void)context;
    setsid();
}

static int start_daemon(struct daemon_client *client, const char *store, GError **error) {
    g_autofree char *program = find_daemon();
    const char *arguments[] = {program, "--private", "--mode", "runs", "--store", store, NULL};
    fd_close(&client->log_fd);
    client->log_fd = memfd_create("log", MFD_CLOEXEC);
    g_autoptr(GError) cause = NULL;
    if (!g_spawn_async_with_fds(NULL, (char **)arguments, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                                detach_from_terminal, NULL, &client->daemon, -1, client->log_fd, client->log_fd,
                                &cause))
        return error_set(error, ENOEXEC, "cannot start " DAEMON ": %s", cause->message);
    return 0;
}

/* If the private daemon has failed, returns its last message as the error. Losing the store's lock to another daemon is
 * not a failure. */
static int check_daemon(struct daemon_client *client, GError **error) {
    int status = 0;
    if (waitpid(client->daemon, &status, WNOHANG) == 0)
        return 0;
    client->daemon = 0;
    if (WIFEXITED(status) && (WEXITSTATUS(status) == EXIT_STORE_BUSY || WEXITSTATUS(status) == EXIT_SUCCESS))
        return 0;
    g_autofree char *log = file_read_text("/proc/self/fd/%d", client->log_fd);
    const char *last = log ? g_strrstr(log, DAEMON ": ") : NULL;
    return error_set(error, ECHILD, "%s",
                     last          ? last + strlen(DAEMON ": ")
                     : log && *log ? log
                                   : DAEMON " died at its start");
}

int daemon_client_call(struct daemon_client *client, json_object *request, GError **error) {
    g_autoptr(json_object) reply = NULL;
    int r = control_call(client->fd, request, REPLY_WAIT_MS, &reply, error);
    client->last_client = doc_bool(reply, "last_client");
    client->run = (uint32_t)doc_int(reply, "run") ?: client->run;
    return r;
}

int daemon_client_begin(const char *store, json_object *begin, struct daemon_client **ret_client, GError **error) {
    g_autoptr(daemon_client) client = g_new(struct daemon_client, 1);
    *client = (struct daemon_client){.fd = -1, .log_fd = -1};
    for (int64_t deadline_ns = clock_now_ns() + START_WAIT_NS;; g_usleep(START_POLL_US)) {
        fd_close(&client->fd);
        client->fd = control_connect(store, error);
        int r = client->fd < 0 ? client->fd : daemon_client_call(client, begin, error);
        if (r == 0)
            break;
        /* ECONNRESET comes from another run's private daemon that is exiting. */
        if ((r != -ECONNREFUSED && r != -ECONNRESET) || clock_now_ns() > deadline_ns)
            return r;
        g_clear_error(error);
        r = client->daemon ? check_daemon(client, error) : start_daemon(client, store, error);
        if (r < 0)
            return r;
    }
    *ret_client = g_steal_pointer(&client);
    return 0;
}

uint32_t daemon_client_run_id(const struct daemon_client *client) {
    return client->run;
}

void daemon_client_free(struct daemon_client *client) {
    if (!client)
        return;
    fd_close(&client->fd);
    fd_close(&client->log_fd);
    if (client->daemon && client->last_client)
        waitpid(client->daemon, NULL, 0);
    g_free(client);
}
