#include "cli/common/progress_line.h"

#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#define ERASE "\r\033[K"
enum {
    FIRST_DRAW_US = 1000000,
    REDRAW_US = 200000
};

/* Global, since any code that prints must be able to erase the line. */
static struct {
    GMutex mutex;
    GCond hidden;
    GThread *thread;
    const char *activity; /* NULL once hidden */
    struct progress progress;
} line;

/* False in a background job, and while a pager or a password prompt has turned off the echo. */
static bool may_draw(void) {
    struct termios modes;
    pid_t owner = tcgetpgrp(STDERR_FILENO);
    return (owner < 0 || owner == getpgrp()) && tcgetattr(STDERR_FILENO, &modes) == 0 && modes.c_lflag & ECHO;
}

static void draw(gint64 elapsed_us) {
    g_autoptr(GString) text = g_string_new("ringside: ");
    double share = progress_share(&line.progress);
    unsigned pass = line.progress.pass;
    g_string_append(text, line.activity);
    if (share >= 0 && pass > 1)
        g_string_append_printf(text, ", pass %u", pass);
    if (share >= 0)
        g_string_append_printf(text, ", %d%%", (int)(100 * share));
    g_string_append_printf(text, " (%d s)", (int)(elapsed_us / G_USEC_PER_SEC));
    struct winsize size = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col)
        g_string_truncate(text, size.ws_col - 1U);
    dprintf(STDERR_FILENO, ERASE "%s", text->str);
}

static void *draw_loop(void *unused) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&line.mutex);
    bool has_drawn = false;
    for (gint64 start_us = g_get_monotonic_time(), due_us = start_us + FIRST_DRAW_US; line.activity;) {
        if (g_cond_wait_until(&line.hidden, &line.mutex, due_us) || !line.activity)
            continue;
        due_us = g_get_monotonic_time() + REDRAW_US;
        if (!may_draw())
            continue;
        draw(g_get_monotonic_time() - start_us);
        has_drawn = true;
    }
    if (has_drawn)
        dprintf(STDERR_FILENO, ERASE);
    return unused;
}

struct progress *progress_line_show(const char *activity) {
    if (!isatty(STDERR_FILENO) || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return NULL;
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&line.mutex);
    line.activity = activity;
    line.progress = (struct progress){0};
    if (!line.thread) {
        /* The new thread must not receive signals. */
        sigset_t all, before;
        sigfillset(&all);
        pthread_sigmask(SIG_SETMASK, &all, &before);
        line.thread = g_thread_try_new("progress", draw_loop, NULL, NULL);
        pthread_sigmask(SIG_SETMASK, &before, NULL);
    }
    return &line.progress;
}

void progress_line_hide(void) {
    g_mutex_lock(&line.mutex);
    GThread *thread = g_steal_pointer(&line.thread);
    line.activity = NULL;
    g_cond_signal(&line.hidden);
    g_mutex_unlock(&line.mutex);
    if (thread)
        g_thread_join(thread);
}

bool progress_line_can_overlap(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && !S_ISFIFO(status.st_mode) && !S_ISSOCK(status.st_mode) && !isatty(fd);
}
