/* A thread of low priority may be preempted while it holds a lock, the program's or the kernel's, and on a busy host
 * not run again for seconds. So while the main loop is stalled, this gives such threads the main loop's priority. */
#pragma once

#include <glib.h>
#include <sys/types.h>

enum {
    INVERSION_GUARD_SLOTS = 4
};

enum thread_priority {
    PRIORITY_NORMAL,
    PRIORITY_IDLE,
    PRIORITY_MAIN_LOOP
};

struct inversion_guard;

/* Called from the main loop's thread, which must be allowed to raise priorities. */
struct inversion_guard *inversion_guard_new(void);
void inversion_guard_free(struct inversion_guard *guard);

/* Sets the priority of the thread in a slot. Below PRIORITY_MAIN_LOOP, the guard watches it. Takes no lock. */
void inversion_guard_set(struct inversion_guard *guard, unsigned slot, pid_t tid, enum thread_priority priority);

/* For g_main_context_set_poll_func. The loop counts as stalled when it has not polled for a while. */
gint inversion_guard_poll(GPollFD *fds, guint count, gint timeout_ms);
