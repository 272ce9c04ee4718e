#include "writer/upkeep.h"

#include "base/fd.h"
#include "base/units.h"
#include "store/object.h"
#include "writer/run_writer.h"

static const char *const kind_names[] = {"summary", "bundle", "rollups"};

void upkeep_describe_file(struct derived_file file, json_object *request) {
    doc_set_string(request, "kind", kind_names[file.kind]);
    doc_set_int(request, "run", file.run);
    doc_set_int(request, "tier", file.rollups.tier);
    doc_set_int(request, "start_ns", file.rollups.start_ns);
    doc_set_int(request, "end_ns", file.rollups.end_ns);
    doc_set_int(request, "era", (int64_t)file.rollups.era);
}

/* A damaged run belongs to nobody, so only root and the store's owner may change it. */
static int check_run(const struct upkeep *upkeep, uint32_t id, bool is_allowed, GError **error) {
    g_autoptr(run) run = NULL;
    int r = run_read(retention_store(upkeep->retention), id, &run);
    if (r == -ENOENT)
        return error_set(error, ESRCH, "there is no run %u", id);
    if (run && !run->end_ns)
        return error_set(error, EBUSY, "run %u is in progress", id);
    if (!is_allowed && upkeep->uid != 0 && upkeep->uid != geteuid() &&
        (!run || upkeep->uid != doc_int(run->doc, "uid")))
        return error_set(error, EPERM, "run %u is another user's", id);
    return 0;
}

static int write_error(const struct upkeep *upkeep, int r, GError **error) {
    return error_set(error, -r, "cannot write to %s: %s", retention_store(upkeep->retention)->path,
                     r == -ENOSPC ? "there is no room in its budget, or on its disk" : g_strerror(-r));
}

static int begin_file(struct upkeep *upkeep, json_object *request, GError **error) {
    struct derived_file file = {0,
                                (uint32_t)doc_int(request, "run"),
                                {(uint32_t)doc_int(request, "tier"), doc_int(request, "start_ns"),
                                 doc_int(request, "end_ns"), (uint64_t)doc_int(request, "era")}};
    while (file.kind <= DERIVED_ROLLUPS && !doc_is(request, "kind", kind_names[file.kind]))
        file.kind++;
    int64_t size = doc_int(request, "size");
    if (upkeep->left || file.kind > DERIVED_ROLLUPS || size <= 0 ||
        (file.kind == DERIVED_ROLLUPS && !rollup_file_is_valid(file.rollups)))
        return error_set(error, EINVAL, "the file's description is invalid, or another file is being sent");
    if (file.kind == DERIVED_ROLLUPS && !upkeep->may_compact)
        return error_set(error, EPERM, "this connection may not compact the store, or a run has begun");
    int r = file.kind == DERIVED_ROLLUPS ? 0 : check_run(upkeep, file.run, upkeep->may_compact, error);
    if (r != 0)
        return r;

    /* Two clients may send the same file. The scratch file is the lock. */
    const struct store *store = retention_store(upkeep->retention);
    g_autofree char *name = derived_file_name(file), *scratch = g_strconcat(name, OBJECT_SCRATCH_SUFFIX, NULL);
    r = file.kind == DERIVED_ROLLUPS ? store_make_folder(store, STORE_ROLLUPS) : 0;
    auto_fd int fd = r ?: store_create_file(store, scratch);
    r = fd < 0 ? fd : retention_begin_derived(upkeep->retention, file, (uint64_t)size);
    if (r != 0 && fd >= 0)
        unlinkat(store->fd, scratch, 0);
    if (r != 0)
        return write_error(upkeep, r, error);
    upkeep->file = file;
    upkeep->size = upkeep->left = (uint64_t)size;
    upkeep->fd = g_steal_fd(&fd);
    return 0;
}

/* A pack hides the files that it replaces, so it is on the disk before it has its name. */
static int end_file(struct upkeep *upkeep, bool is_complete) {
    is_complete = is_complete && (upkeep->file.kind != DERIVED_ROLLUPS || fdatasync(upkeep->fd) == 0);
    fd_close(&upkeep->fd);
    upkeep->left = 0;
    return retention_end_derived(upkeep->retention, upkeep->file, upkeep->size, is_complete);
}

static int append(struct upkeep *upkeep, json_object *request, GError **error) {
    size_t size = doc_string(request, "bytes") ? (size_t)json_object_get_string_len(doc_get(request, "bytes")) : 0;
    if (!upkeep->left)
        return error_set(error, ESRCH, "this connection is sending no file");
    int r = size > upkeep->left ? -EMSGSIZE : fd_write_all(upkeep->fd, doc_string(request, "bytes"), size);
    if (r != 0)
        end_file(upkeep, false);
    else if ((upkeep->left -= size) == 0)
        r = end_file(upkeep, true);
    return r != 0 ? write_error(upkeep, r, error) : 0;
}

static int keep(struct upkeep *upkeep, uint32_t id, json_object *request, GError **error) {
    uint64_t size = (uint64_t)CLAMP(doc_int(request, "size"), 0, INT64_MAX / 2);
    int r = check_run(upkeep, id, false, error);
    if (r != 0 || (r = retention_keep_run(upkeep->retention, id, size)) == 0)
        return r;
    if (r != -ENOSPC)
        return write_error(upkeep, r, error);
    const struct store *store = retention_store(upkeep->retention);
    g_autofree char *budget = format_size(store_budget(store));
    return error_set(error, ENOSPC,
                     "run %u does not fit: kept and imported runs may use %d%% of the budget of %s; forget some, raise "
                     "max-size, or use 'ringside save'",
                     id, RETENTION_BUNDLES_CAP, budget);
}

static int forget(struct upkeep *upkeep, uint32_t id, GError **error) {
    int r = check_run(upkeep, id, false, error);
    return r != 0 || (r = run_forget(upkeep->retention, id)) == 0 ? r : write_error(upkeep, r, error);
}

int upkeep_request(struct upkeep *upkeep, json_object *request, GError **error) {
    uint32_t run = (uint32_t)doc_int(request, "run");
    if (doc_is(request, "type", "put"))
        return begin_file(upkeep, request, error);
    if (doc_is(request, "type", "data"))
        return append(upkeep, request, error);
    if (doc_is(request, "type", "keep"))
        return keep(upkeep, run, request, error);
    if (doc_is(request, "type", "forget"))
        return forget(upkeep, run, error);
    if (!doc_is(request, "type", "prune") || !upkeep->may_compact)
        return error_set(error, EPROTO, "this connection may not make that request");
    retention_delete_packed(upkeep->retention);
    return 0;
}

void upkeep_clear(struct upkeep *upkeep) {
    if (upkeep->left)
        end_file(upkeep, false);
}
