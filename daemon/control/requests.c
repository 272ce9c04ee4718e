#include "daemon/control/requests.h"

#include <unistd.h>

#include "base/error.h"
#include "daemon/common/log.h"
#include "daemon/runs/timed_run.h"

/* How long a reply waits for the archiver. After that, the client continues even if symbols are missing. */
#define ARCHIVE_WAIT_NS (20 * NS_PER_S)
#define BEGIN_WAIT_NS (500 * NS_PER_MS)

struct request_type {
    const char *name;
    int (*handle)(struct session *session, json_object *request, json_object *reply, GError **error);
    int64_t archive_wait_ns;
    bool needs_run;
};

static const struct request_type request_types[REQUEST_TYPE_COUNT];

static int handle_begin(struct session *session, json_object *request, json_object *reply, GError **error) {
    if (session->run)
        return error_set(error, EALREADY, "this connection already has a run");
    session->has_had_run = true;
    int r = manager_begin_run(session->control->manager, &session->peer, request, false, &session->run, error);
    if (session->run)
        doc_set_int(reply, "run", session->run->run.id);
    return r;
}

static int handle_iteration(struct session *session, json_object *request, json_object *reply, GError **error) {
    (void)reply;
    return manager_add_iteration(session->control->manager, session->run, request, error);
}

static int handle_watch(struct session *session, json_object *request, json_object *reply, GError **error) {
    (void)reply;
    return manager_add_watchpoint_hits(session->control->manager, session->run, request, error);
}

static int handle_end(struct session *session, json_object *request, json_object *reply, GError **error) {
    (void)reply;
    if (doc_int(request, "warmup_exit_code"))
        doc_set_int(session->run->run.doc, "warmup_exit_code", doc_int(request, "warmup_exit_code"));
    return manager_end_run(session->control->manager, g_steal_pointer(&session->run), !doc_bool(request, "cut_short"),
                           error);
}

static int handle_start(struct session *session, json_object *request, json_object *reply, GError **error) {
    if (session->control->is_private && !doc_bool(request, "attended"))
        return error_set(
            error, ENOTSUP,
            "'start' needs ringsided or --wait, and this store has only the private daemon of a 'ringside run'");
    session->has_had_run = true;
    struct active_run *run = NULL;
    int r = manager_begin_run(session->control->manager, &session->peer, request, true, &run, error);
    if (r == 0)
        doc_set_int(reply, "run", run->run.id);
    return r;
}

static int find_timed_run(struct session *session, json_object *request, struct active_run **ret_run, GError **error) {
    return timed_run_find(manager_runs(session->control->manager), &session->peer, doc_string(request, "run") ?: "",
                          ret_run, error);
}

static int handle_stop(struct session *session, json_object *request, json_object *reply, GError **error) {
    struct active_run *run = NULL;
    int r = find_timed_run(session, request, &run, error);
    if (r != 0)
        return r;
    session->has_had_run = true;
    doc_set_int(reply, "run", run->run.id);
    return manager_end_run(session->control->manager, run, true, error);
}

static int handle_mark(struct session *session, json_object *request, json_object *reply, GError **error) {
    (void)reply;
    struct active_run *run = NULL;
    int r = find_timed_run(session, request, &run, error);
    if (r == 0)
        timed_run_mark(run, request);
    return r;
}

static int handle_summary(struct session *session, json_object *request, json_object *reply, GError **error) {
    (void)reply;
    return manager_keep_summary(session->control->manager, &session->peer, request, error);
}

static int handle_import(struct session *session, json_object *request, json_object *reply, GError **error) {
    (void)reply;
    if (session->receiver)
        return error_set(error, EALREADY, "this connection already has an import");
    return manager_begin_import(session->control->manager, &session->peer, request, &session->receiver, error);
}

static int handle_import_data(struct session *session, json_object *request, json_object *reply, GError **error) {
    if (!session->receiver)
        return error_set(error, ESRCH, "this connection has no import");
    size_t size = (size_t)json_object_get_string_len(doc_get(request, "bytes"));
    int r = import_receiver_append(session->receiver, span_of(doc_string(request, "bytes"), size), error);
    if (r > 0)
        doc_set_int(reply, "run", import_receiver_run_id(session->receiver));
    if (r != 0)
        g_clear_pointer(&session->receiver, import_receiver_free);
    return MIN(r, 0);
}

/* Rollups are everyone's history, so only root and the daemon's own user may write them. */
static int handle_compact(struct session *session, json_object *request, json_object *reply, GError **error) {
    (void)request, (void)reply;
    struct control_state *control = session->control;
    if (session->peer.uid != 0 && session->peer.uid != geteuid())
        return error_set(error, EPERM, "only root and the daemon's user may compact its store");
    if (manager_runs(control->manager)->len)
        return error_set(error, EBUSY, "a run is in progress, which compaction would disturb");
    if (control->compacting && control->compacting != session)
        return error_set(error, EBUSY, "the store is being compacted already");
    control->compacting = session;
    return 0;
}

static int handle_upkeep(struct session *session, json_object *request, json_object *reply, GError **error) {
    (void)reply;
    struct manager *manager = session->control->manager;
    session->upkeep.retention = manager_retention(manager);
    session->upkeep.uid = session->peer.uid;
    session->upkeep.may_compact = session->control->compacting == session && !manager_runs(manager)->len;
    return upkeep_request(&session->upkeep, request, error);
}

static int handle_flush(struct session *session, json_object *request, json_object *reply, GError **error) {
    (void)request, (void)error;
    manager_flush(session->control->manager);
    manager_describe_disk(session->control->manager, reply);
    return 0;
}

static int handle_remote_sizes(struct session *session, json_object *request, json_object *reply, GError **error) {
    (void)reply, (void)error;
    message_sizes_merge(session->control->remote_sizes, doc_get(request, "sizes"));
    return 0;
}

static int handle_status(struct session *session, json_object *request, json_object *reply, GError **error) {
    (void)request, (void)error;
    manager_describe(session->control->manager, reply);
    json_object *sizes = doc_add_map(reply, "message_sizes");
    for (size_t i = 0; i < REQUEST_TYPE_COUNT; i++)
        running_stats_describe_whole(session->control->request_sizes[i], doc_add_map(sizes, request_types[i].name));
    running_stats_describe_whole(session->control->reply_sizes, doc_add_map(sizes, "reply"));
    message_sizes_describe(session->control->remote_sizes, doc_add_map(reply, "remote_sizes"));
    return 0;
}

static const struct request_type request_types[REQUEST_TYPE_COUNT] = {
    {"begin", handle_begin, BEGIN_WAIT_NS},
    {"iteration", handle_iteration, 0, .needs_run = true},
    {"end", handle_end, ARCHIVE_WAIT_NS, .needs_run = true},
    {"flush", handle_flush, ARCHIVE_WAIT_NS},
    {"status", handle_status, 0},
    {"import", handle_import, 0},
    {"piece", handle_import_data, 0},
    {"watch", handle_watch, 0, .needs_run = true},
    {"start", handle_start, BEGIN_WAIT_NS},
    {"stop", handle_stop, ARCHIVE_WAIT_NS},
    {"mark", handle_mark, 0},
    {"summary", handle_summary, 0},
    {"tally", handle_remote_sizes, 0},
    {"compact", handle_compact, 0},
    {"put", handle_upkeep, 0},
    {"data", handle_upkeep, 0},
    {"prune", handle_upkeep, 0},
    {"keep", handle_upkeep, 0},
    {"forget", handle_upkeep, 0},
};

int session_request(struct session *session, json_object *request, size_t size, json_object *reply,
                    int64_t *ret_wait_ns, GError **error) {
    if (doc_int(request, "version") > WIRE_VERSION)
        return error_set(error, EPROTO, "this daemon is older than its client; restart ringsided");
    for (size_t i = 0; i < REQUEST_TYPE_COUNT; i++) {
        if (doc_is(request, "type", request_types[i].name)) {
            running_stats_add(&session->control->request_sizes[i], size);
            if (request_types[i].needs_run && !session->run)
                return error_set(error, ESRCH, "this connection has no run");
            int r = request_types[i].handle(session, request, reply, error);
            if (r >= 0)
                *ret_wait_ns = request_types[i].archive_wait_ns;
            return r;
        }
    }
    return error_set(error, EPROTO, "the daemon does not know this type of request");
}

void session_clear(struct session *session) {
    g_autoptr(GError) error = NULL;
    if (session->run && manager_end_run(session->control->manager, g_steal_pointer(&session->run), false, &error) < 0)
        log_line(LOG_ERR, "%s", error->message);
    g_clear_pointer(&session->receiver, import_receiver_free);
    upkeep_clear(&session->upkeep);
    if (session->control->compacting == session)
        session->control->compacting = NULL;
}
