/* Runs programs and keeps what they print. Failing to start one at all is fatal. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/resource.h>

/* A NULL-terminated list of arguments. */
#define ARGS(...) ((const char *const[]){__VA_ARGS__, NULL})

struct child {
    GPid pid;
    int out_fd, err_fd;
    bool has_ended;
    /* Set once it has ended: */
    int status; /* the exit code, or 128 plus the signal */
    char *out, *err;
    struct rusage usage;
};

/* Starts a program, found in PATH, that is killed if the calling thread ends. `input` is its stdin, or NULL for none.
 */
struct child *child_start(const char *const *argv, const char *input);

/* Starts the program whose arguments are `head` and then `tail`, which may be NULL. */
struct child *child_start_joined(const char *const *head, const char *const *tail);

/* Waits for the end, and returns the status. */
int child_wait(struct child *process);

/* Starts a program and waits for it. */
struct child *child_run(const char *const *argv);

bool child_is_running(struct child *process);

/* Does nothing once the child has ended, since its id may be another's by then. */
void child_signal(struct child *process, int signal_number);

/* Sends a signal, waits for the end, and returns the status. */
int child_stop(struct child *process, int signal_number);

/* Waits until stderr holds `text`. False if the child ends without printing it, or a long time passes. */
bool child_await_message(struct child *process, const char *text);

/* Kills the child if it is still running. Accepts NULL. */
void child_free(struct child *process);

typedef struct child child; /* g_autoptr needs a type of one word */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(child, child_free)

/* For polling loops: sleeps a moment, and returns false once far too long has passed since `since_us`, a monotonic
 * time. */
bool keep_waiting(gint64 since_us);
