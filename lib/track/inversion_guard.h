/* A thread at idle priority may be preempted while it holds a lock, the program's or the kernel's, and on a busy host
 * not run again for seconds. So while the main loop is stalled, this gives such threads the normal priority. */
#pragma once

#include <glib.h>
#include <sys/types.h>

enum {
    INVERSION_GUARD_SLOTS = 4
};

struct inversion_guard;

struct inversion_guard *inversion_guard_new(void);
void inversion_guard_free(struct inversion_guard *guard);

/* Says which thread at idle priority is at work in a slot, or with 0 that none is. Takes no lock. */
void inversion_guard_watch(struct inversion_guard *guard, unsigned slot, pid_t tid);

/* For g_main_context_set_poll_func. The loop is stalled when it stays out of this for long. */
gint inversion_guard_poll(GPollFD *fds, guint count, gint timeout_ms);
