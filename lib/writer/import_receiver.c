#include "writer/import_receiver.h"

#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/units.h"
#include "writer/run_writer.h"

/* Sums of two such times do not overflow. */
#define TIME_MAX_NS (INT64_C(1) << 62)

struct import_receiver {
    const struct store *store;
    struct retention *retention;
    struct run *run;
    int fd;
    uint64_t size, written;
    bool committed;
};

struct run *import_receiver_describe_run(json_object *description, uint32_t uid) {
    struct run run = {.wall_offset_ns = doc_int(description, "wall_offset_ns"),
                      .start_ns = doc_int(description, "start_ns"),
                      .end_ns = doc_int(description, "end_ns")};
    if (run.start_ns <= 0 || run.end_ns < run.start_ns || run.end_ns >= TIME_MAX_NS ||
        run.wall_offset_ns < -run.start_ns || run.wall_offset_ns >= TIME_MAX_NS - run.end_ns)
        return NULL;
    run.doc = json_object_new_object();
    static const char *const keys[] = {"name", "command", "tags", "freq_hz", "notes", "sched_notes", "import"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        doc_set(run.doc, keys[i], json_object_get(doc_get(description, keys[i])));
    doc_set_int(run.doc, "uid", uid);
    doc_set_bool(run.doc, "finished", true);
    json_object *iteration = doc_append_map(doc_add_list(run.doc, "iterations"));
    doc_set_int(iteration, "start_ns", run.start_ns);
    doc_set_int(iteration, "end_ns", run.end_ns);
    return g_memdup2(&run, sizeof run);
}

static int write_error(const struct store *store, int r, GError **error) {
    return error_set(error, -r, "cannot write the import to %s: %s", store->path, g_strerror(-r));
}

int import_receiver_new(const struct store *store, struct retention *retention, json_object *description, uint32_t uid,
                        uint64_t size, struct import_receiver **ret_receiver, GError **error) {
    g_autoptr(run) run = import_receiver_describe_run(description, uid);
    if (!run || size == 0 || size > INT64_MAX)
        return error_set(error, EINVAL, "the import's times or size are invalid");
    if (retention_begin_bundle(retention, size) < 0) {
        g_autofree char *needed = format_size(size), *budget = format_size(store_budget(store));
        return error_set(error, ENOSPC,
                         "the import takes %s and does not fit in %s, where imports may use %d%% of %s; raise the "
                         "daemon's max-size, or use another --store",
                         needed, store->path, RETENTION_BUNDLES_CAP, budget);
    }
    run->id = retention_next_run(retention);
    doc_set_bool(run->doc, "bundle", true);
    g_autofree char *name = store_bundle_name(run->id);
    g_autoptr(import_receiver) receiver = g_new(struct import_receiver, 1);
    *receiver = (struct import_receiver){store, retention, g_steal_pointer(&run), store_create_file(store, name), size};
    if (receiver->fd < 0)
        return write_error(store, receiver->fd, error);
    *ret_receiver = g_steal_pointer(&receiver);
    return 0;
}

int import_receiver_append(struct import_receiver *receiver, struct span chunk, GError **error) {
    if (receiver->committed || span_left(&chunk) > receiver->size - receiver->written)
        return error_set(error, EMSGSIZE, "the import is larger than was announced");
    int r = fd_write_all(receiver->fd, chunk.at, span_left(&chunk));
    receiver->written += span_left(&chunk);
    if (r == 0 && receiver->written < receiver->size)
        return 0;
    g_autofree char *name = store_bundle_name(receiver->run->id);
    syncer_add(receiver->store->syncer, name);
    r = r ?: run_write(receiver->retention, receiver->run);
    if (r < 0)
        return write_error(receiver->store, r, error);
    receiver->committed = true;
    return 1;
}

uint32_t import_receiver_run_id(const struct import_receiver *receiver) {
    return receiver->run->id;
}

void import_receiver_free(struct import_receiver *receiver) {
    if (!receiver)
        return;
    fd_close(&receiver->fd);
    retention_end_bundle(receiver->retention, receiver->run->id, receiver->size, receiver->committed);
    run_free(receiver->run);
    g_free(receiver);
}
