/* Whether the store can be written, and what has been lost while it could not. */
#pragma once

#include "store/run.h"
#include "writer/writer.h"

struct disk_state {
    int failure;       /* a negative errno, or 0 */
    GList *ended_runs; /* struct run: ended, but not yet written */
};

/* Logs when writes start or stop failing, and retries writing the ended runs. */
void disk_state_update(struct disk_state *state, struct retention *retention, const struct store_writer *writer);

/* Keeps a run that has ended until it can be written. */
void disk_state_keep_run(struct disk_state *state, const struct run *run);

/* Adds `write_error` and `unwritten` to a reply. */
void disk_state_describe(const struct disk_state *state, const struct store_writer *writer, json_object *reply);

void disk_state_clear(struct disk_state *state);
