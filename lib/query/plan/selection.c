#include "query/plan/selection.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/typed_time.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

static int parse_set(json_object *request, const char *key, struct idset **ret_set, GError **error) {
    int r = doc_string(request, key) ? idset_parse(doc_string(request, key), ret_set, error) : 0;
    return r < 0 ? error_prefix(error, r, "--%s: ", key) : 0;
}

static int parse_moment(json_object *request, const char *key, int64_t now_ns, int64_t *ret_ns, GError **error) {
    int r = doc_string(request, key) ? parse_time(doc_string(request, key), now_ns, ret_ns, error) : 0;
    return r < 0 ? error_prefix(error, r, "--%s: ", key) : 0;
}

/* Leaves alone an end that the request does not have. */
static int parse_range(json_object *request, int64_t *since_ns, int64_t *until_ns, GError **error) {
    const char *since = doc_string(request, "since"), *until = doc_string(request, "until");
    int64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    int r = parse_moment(request, "since", now_ns, since_ns, error)
                ?: parse_moment(request, "until", now_ns, until_ns, error);
    if (r != 0 || !since || !until)
        return r;
    align_time_range(since, until, now_ns, since_ns, until_ns);
    return *since_ns > *until_ns ? error_set(error, ERROR_USAGE, "--since %s is later than --until %s", since, until)
                                 : 0;
}

/* People copy the path from /proc/PID/cgroup, or complete it in the shell under its mount point. */
static char *cgroup_path(const char *typed) {
    g_autofree char *path = g_canonicalize_filename(typed, "/");
    return g_strdup(g_str_has_prefix(path, CGROUP_MOUNT "/") ? path + strlen(CGROUP_MOUNT) : path);
}

int selection_parse(json_object *request, struct selection *selection, GError **error) {
    *selection = (struct selection){
        .store = doc_string(request, "store"),
        .run = doc_string(request, "run"),
        .phase = doc_string(request, "phase"),
        .comm = doc_string(request, "comm"),
        .event = doc_string(request, "event"),
        .cgroup = doc_string(request, "cgroup") ? cgroup_path(doc_string(request, "cgroup")) : NULL,
        .all_tasks = doc_bool(request, "all-tasks"),
        .by_iteration = doc_bool(request, "by-iteration"),
        .buckets = time_buckets_requested(request),
        .since_ns = INT64_MIN,
        .until_ns = INT64_MAX,
    };
    int r = (doc_is(request, "cpu", "all") ? 0 : parse_set(request, "cpu", &selection->cpus, error))
                ?: parse_set(request, "only-shards", &selection->shards, error)
                ?: parse_set(request, "only-threads", &selection->tids, error)
                ?: parse_set(request, "pid", &selection->pids, error)
                ?: request_number(request, "iteration", 1, UINT32_MAX, &selection->iteration, error)
                ?: parse_range(request, &selection->since_ns, &selection->until_ns, error);
    return r;
}

void selection_clear(struct selection *selection) {
    g_free(selection->cgroup);
    idset_free(selection->cpus);
    idset_free(selection->shards);
    idset_free(selection->tids);
    idset_free(selection->pids);
}

int selection_pin(json_object *request, GError **error) {
    static const char *const keys[] = {"since", "until"};
    int64_t times_ns[2] = {0};
    int r = parse_range(request, &times_ns[0], &times_ns[1], error);
    for (size_t i = 0; r == 0 && i < G_N_ELEMENTS(keys); i++) {
        g_autofree char *text = clock_format_rfc3339(times_ns[i]);
        if (doc_string(request, keys[i]))
            doc_set_string(request, keys[i], text);
    }
    return r;
}

bool selection_names_tasks(const struct selection *selection) {
    return selection->tids || selection->pids || selection->comm || selection->cgroup;
}

static bool is_in_cgroup(const char *paths, const char *wanted) {
    size_t length = g_str_equal(wanted, "/") ? 0 : strlen(wanted);
    for (const char *line = paths; line; line = strchr(line, '\n') ? strchr(line, '\n') + 1 : NULL)
        if (strncmp(line, wanted, length) == 0 && strchr("/\n", line[length]))
            return true;
    return false;
}

bool selection_admits(const struct selection *selection, const struct task_info *task) {
    if (task->hidden && (selection->tids || selection->pids))
        return false;
    const char *comm = task->comm ?: "";
    return (!selection->tids || idset_contains(selection->tids, task->tid)) &&
           (!selection->pids || idset_contains(selection->pids, task->pid)) &&
           (!selection->comm || g_str_equal(selection->comm, comm) || fnmatch(selection->comm, comm, 0) == 0) &&
           (!selection->cgroup || is_in_cgroup(task->cgroups, selection->cgroup));
}
