/* Runs a run's command once, and counts what it used. */
#pragma once

#include "wire/marks_shm.h"

enum {
    EXIT_SIGNAL_BASE = 128
};

struct spawn_config {
    GStrv arguments, environment;
    GStrv events; /* to count exactly; each is known to encode */
    int64_t delay_ns;
    bool prints_to_stderr; /* in place of stdout, which is kept for an answer */
};

/* Runs the command with this process's streams, passing on the signals that would end it. Sets start_ns (after the
 * delay), end_ns, exit_code, counters and marks in `iteration`. Returns the signal that asked to stop or else 0, or a
 * negative errno if the command could not be started; the exit code is then set as a shell would. */
int spawn_iteration(const struct spawn_config *config, struct marks_shm *marks, json_object *iteration, GError **error);
