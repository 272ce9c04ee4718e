/* A library to preload, which makes the disk under $BAD_DISK_STORE misbehave. While the link $BAD_DISK_ORDER exists, it
 * reads "ACTION PATTERN", and the action befalls each call whose "CALL PATH" matches the pattern.
 *
 *   fail   fails with EROFS, as after the kernel has met a disk error; a mount with open files cannot be made read-only
 *   stall  waits for as long as the order stands
 *   kill   dies by SIGKILL; in the middle of the data, if it is a write
 *
 * Each time it prints "disk: ACTION at UNIX_NS", and whether the thread is "at idle priority". */
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum action {
    ACTION_NONE,
    ACTION_FAIL,
    ACTION_STALL,
    ACTION_KILL
};

static const char *const action_names[] = {"", "fail ", "stall ", "kill "};

static enum action ordered_action(const char *call, int fd, const char *name) {
    char order[256] = "", link[64], path[PATH_MAX] = "", subject[2 * PATH_MAX];
    const char *store = getenv("BAD_DISK_STORE"), *order_path = getenv("BAD_DISK_ORDER");
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (!store || !order_path || readlink(order_path, order, sizeof order - 1) < 0 ||
        readlink(link, path, sizeof path - 1) < 0 || strncmp(path, store, strlen(store)) != 0)
        return ACTION_NONE;
    (void)snprintf(subject, sizeof subject, "%s %s%s%s", call, path + strlen(store), name ? "/" : "", name ?: "");
    for (enum action action = ACTION_FAIL; action <= ACTION_KILL; action++) {
        size_t length = strlen(action_names[action]);
        if (strncmp(order, action_names[action], length) == 0 && fnmatch(order + length, subject, 0) == 0)
            return action;
    }
    return ACTION_NONE;
}

/* Whether the call may go ahead. `data` is what it is about to write, or NULL. */
static bool passes(const char *call, int fd, const char *name, const void *data, size_t size) {
    enum action action = ordered_action(call, fd, name);
    if (action == ACTION_NONE)
        return true;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    dprintf(STDERR_FILENO, "disk: %sat %lld%09ld%s\n", action_names[action], (long long)now.tv_sec, now.tv_nsec,
            sched_getscheduler(0) == SCHED_IDLE ? ", at idle priority" : "");
    if (action == ACTION_KILL && data)
        syscall(SYS_write, fd, data, size / 2);
    if (action == ACTION_KILL)
        kill(getpid(), SIGKILL);
    while (ordered_action(call, fd, name) == ACTION_STALL)
        usleep(10000);
    errno = EROFS;
    return action == ACTION_STALL;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved. */

ssize_t write(int fd, const void *data, size_t size) {
    return passes("write", fd, NULL, data, size) ? syscall(SYS_write, fd, data, size) : -1;
}

int openat64(int fd, const char *name, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    return !(flags & O_CREAT) || passes("create", fd, name, NULL, 0) ? (int)syscall(SYS_openat, fd, name, flags, mode)
                                                                     : -1;
}

int unlinkat(int fd, const char *name, int flags) {
    return passes("delete", fd, name, NULL, 0) ? (int)syscall(SYS_unlinkat, fd, name, flags) : -1;
}

int renameat(int fd, const char *name, int new_fd, const char *new_name) {
    return passes("rename", fd, name, NULL, 0) ? (int)syscall(SYS_renameat2, fd, name, new_fd, new_name, 0) : -1;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
