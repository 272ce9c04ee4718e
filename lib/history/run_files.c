#include "history/run_files.h"

#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "export/save.h"
#include "history/run_summary.h"
#include "query/plan/plan_sources.h"
#include "wire/control.h"
#include "writer/retention.h"

static bool has_file(const struct store *store, struct derived_file file) {
    g_autofree char *name = derived_file_name(file);
    return store_file_size(store, name) >= 0;
}

int run_files_summarize(struct store_client *client, uint32_t run, GError **error) {
    g_autoptr(store) store = NULL;
    struct derived_file file = {DERIVED_SUMMARY, run};
    auto_bytes struct bytes contents = {0};
    int r = store_open(client->path, &store, error);
    if (r != 0 || has_file(store, file))
        return r;
    r = run_summary_encode(client->path, run, &contents, error) ?: store_client_put(client, file, &contents, error);

    /* The run's client and the daemon's compaction may both have made it. */
    if (r != 0 && has_file(store, file))
        g_clear_error(error);
    return has_file(store, file) ? 0 : r;
}

/* Returns a descriptor. Other tasks are in it too, since `explain` names them. */
static int make_bundle(const char *store, uint32_t run, GError **error) {
    struct request request = request_of_run(store, run);
    request.selection.all_tasks = request.is_raw_only = request.export.omits_private_code = true;
    g_autoptr(answer) unused = answer_new();
    auto_fd int fd = open_scratch_file();
    int r = fd < 0 ? scratch_explain(fd, error) : save_selection(&request, fd, unused, error);
    return r < 0 ? r : g_steal_fd(&fd);
}

/* A bundle that would take the room of most others is made only for `keep`. */
static int add_bundle(struct store_client *client, const struct store *store, uint32_t run, GError **error) {
    auto_fd int fd = make_bundle(client->path, run, error);
    uint64_t size_max = store_budget(store) / 100 * RETENTION_BUNDLES_CAP / 2;
    if (fd < 0 || (uint64_t)lseek(fd, 0, SEEK_END) > size_max)
        return MIN(fd, 0);
    return store_client_put_fd(client, (struct derived_file){DERIVED_BUNDLE, run}, fd, error);
}

static int update_run(struct store_client *client, const struct store *store, const struct run *run,
                      const struct ring_indexes *indexes, int64_t since_ns, GError **error) {
    if (!run->end_ns || doc_get(run->doc, "import") ||
        !run_is_in_rings(run, (GPtrArray *[RING_COUNT]){[RING_SAMPLES] = indexes->segments[RING_SAMPLES]}))
        return 0;
    int r = run_files_summarize(client, run->id, error);
    if (r != 0 || run->end_ns + run->wall_offset_ns <= since_ns || !run_is_in_rings(run, indexes->segments))
        return r;

    /* Without room for the bundle, the run still has its summary. */
    add_bundle(client, store, run->id, NULL);
    return 0;
}

int run_files_update(struct store_client *client, int64_t since_ns, GError **error) {
    g_autoptr(store) store = NULL;
    int r = store_open(client->path, &store, error);
    if (r != 0)
        return r;
    auto_ring_indexes struct ring_indexes indexes = ring_indexes_read(store, RING_BIT(RING_COUNT) - 1);
    g_autoptr(GArray) ids = run_list(store);
    for (unsigned i = 0; i < ids->len; i++) {
        g_autoptr(run) run = NULL;
        uint32_t id = g_array_index(ids, uint32_t, i);
        if (has_file(store, (struct derived_file){DERIVED_BUNDLE, id}) || run_read(store, id, &run) != 0)
            continue;
        int refusal = store_client_ask(client, "compact", 0, r ? NULL : error);
        if (refusal)
            return r ?: refusal;
        int failure = update_run(client, store, run, &indexes, since_ns, r ? NULL : error);
        r = r ?: failure;
    }
    return r;
}

int run_files_keep(struct store_client *client, const struct run *run, GError **error) {
    g_autoptr(store) store = NULL;
    int r = store_open(client->path, &store, error);
    if (r != 0)
        return r;
    auto_ring_indexes struct ring_indexes indexes = ring_indexes_read(store, RING_BIT(RING_COUNT) - 1);
    struct derived_file bundle = {DERIVED_BUNDLE, run->id};
    bool is_raw = run->end_ns && !doc_get(run->doc, "import") && !has_file(store, bundle);
    if (is_raw && run_is_in_rings(run, (GPtrArray *[RING_COUNT]){[RING_SAMPLES] = indexes.segments[RING_SAMPLES]}))
        r = run_files_summarize(client, run->id, error);
    auto_fd int fd = -1;
    if (r == 0 && is_raw && run_is_in_rings(run, indexes.segments)) {
        fd = make_bundle(client->path, run->id, error);
        r = MIN(fd, 0);
    }
    g_autoptr(json_object) request = control_request("keep");
    doc_set_int(request, "run", run->id);
    doc_set_int(request, "size", fd < 0 ? 0 : lseek(fd, 0, SEEK_END));
    r = r ?: client->call(client, request, error);
    return r != 0 || fd < 0 || has_file(store, bundle) ? r : store_client_put_fd(client, bundle, fd, error);
}
