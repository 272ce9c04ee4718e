#include "child.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_US = 30 * G_USEC_PER_SEC,
    POLL_US = 5000
};

bool keep_waiting(gint64 since_us) {
    g_usleep(POLL_US);
    return g_get_monotonic_time() - since_us < PATIENCE_US;
}

/* Unlike a pipe, it never blocks a program whose output nobody is reading yet. */
static int memory_file_new(const char *text) {
    int fd = memfd_create("stream", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, text, strlen(text), 0) != (ssize_t)strlen(text))
        g_error("cannot make a memory file: %s", g_strerror(errno));
    return fd;
}

static char *memory_file_read(int fd) {
    GString *text = g_string_new(NULL);
    char buffer[16384];
    for (ssize_t size; (size = pread(fd, buffer, sizeof buffer, (off_t)text->len)) > 0;)
        g_string_append_len(text, buffer, size);
    return g_string_free(text, FALSE);
}

static void die_with_parent(void *unused) {
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

struct child *child_start(const char *const *argv, const char *input) {
    struct child *started = g_new(struct child, 1);
    *started = (struct child){.out_fd = memory_file_new(""), .err_fd = memory_file_new("")};
    int in_fd = memory_file_new(input ?: "");
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async_with_fds(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                                die_with_parent, NULL, &started->pid, in_fd, started->out_fd, started->err_fd, &error))
        g_error("%s", error->message);
    close(in_fd);
    return started;
}

struct child *child_start_joined(const char *const *head, const char *const *tail) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)head);
    if (tail)
        g_strv_builder_addv(builder, (const char **)tail);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    return child_start((const char *const *)argv, NULL);
}

static void reap(struct child *process, int flags) {
    int status = 0;
    if (process->has_ended || TEMP_FAILURE_RETRY(wait4(process->pid, &status, flags, &process->usage)) <= 0)
        return;
    process->has_ended = true;
    process->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    process->out = memory_file_read(process->out_fd);
    process->err = memory_file_read(process->err_fd);
}

int child_wait(struct child *process) {
    reap(process, 0);
    return process->status;
}

struct child *child_run(const char *const *argv) {
    struct child *process = child_start(argv, NULL);
    child_wait(process);
    return process;
}

bool child_is_running(struct child *process) {
    reap(process, WNOHANG);
    return !process->has_ended;
}

void child_signal(struct child *process, int signal_number) {
    if (!process->has_ended)
        kill(process->pid, signal_number);
}

int child_stop(struct child *process, int signal_number) {
    child_signal(process, signal_number);
    return child_wait(process);
}

bool child_await_message(struct child *process, const char *text) {
    for (gint64 since_us = g_get_monotonic_time();;) {
        bool was_running = child_is_running(process);
        g_autofree char *so_far = memory_file_read(process->err_fd);
        if (strstr(so_far, text))
            return true;
        if (!was_running || !keep_waiting(since_us))
            return false;
    }
}

void child_free(struct child *process) {
    if (!process)
        return;
    child_stop(process, SIGKILL);
    close(process->out_fd);
    close(process->err_fd);
    g_free(process->out);
    g_free(process->err);
    g_free(process);
}
