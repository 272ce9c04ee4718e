#include "daemon/control/disk_state.h"

#include <errno.h>

#include "daemon/common/log.h"
#include "writer/run_writer.h"

enum {
    ENDED_RUNS_MAX = 64
};

void disk_state_update(struct disk_state *state, struct retention *retention, const struct store_writer *writer) {
    const struct store *store = retention_store(retention);
    /* On a full disk, small writes still succeed for some seconds, since they fit in their files' last blocks. */
    int failure = store_writer_failure(writer) ?: store_disk_is_full(store) ? -ENOSPC : 0;
    if (failure && !state->failure)
        log_line(LOG_ERR, "cannot write to %s, so events are being lost: %s", store->path, g_strerror(-failure));
    else if (!failure && state->failure)
        log_line(LOG_INFO, "writing to %s again", store->path);
    state->failure = failure;
    while (state->ended_runs && run_write(retention, state->ended_runs->data) == 0) {
        run_free(state->ended_runs->data);
        state->ended_runs = g_list_delete_link(state->ended_runs, state->ended_runs);
    }
}

void disk_state_keep_run(struct disk_state *state, const struct run *run) {
    if (g_list_length(state->ended_runs) == ENDED_RUNS_MAX)
        return;
    json_object_get(run->doc);
    state->ended_runs = g_list_append(state->ended_runs, g_memdup2(run, sizeof *run));
}

void disk_state_describe(const struct disk_state *state, const struct store_writer *writer, json_object *reply) {
    doc_set_string(reply, "write_error", state->failure ? g_strerror(-state->failure) : NULL);
    store_writer_describe_unwritten(writer, doc_add_list(reply, "unwritten"));
}

void disk_state_clear(struct disk_state *state) {
    g_clear_list(&state->ended_runs, (GDestroyNotify)run_free);
}
