#include "query/request/selection.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/typed_time.h"
#include "base/units.h"

#define CGROUP_MOUNT "/sys/fs/cgroup"

static const struct {
    const char *name;
    size_t offset;
} flag_fields[] = {
    {"run", offsetof(struct selection, run)},
    {"iteration", offsetof(struct selection, typed.iteration)},
    {"phase", offsetof(struct selection, phase)},
    {"since", offsetof(struct selection, typed.since)},
    {"until", offsetof(struct selection, typed.until)},
    {"cpu", offsetof(struct selection, typed.cpus)},
    {"only-shards", offsetof(struct selection, typed.shards)},
    {"only-threads", offsetof(struct selection, typed.tids)},
    {"pid", offsetof(struct selection, typed.pids)},
    {"comm", offsetof(struct selection, comm)},
    {"cgroup", offsetof(struct selection, typed.cgroup)},
    {"event", offsetof(struct selection, event)},
};

#define TEXT_AT(selection, index) G_STRUCT_MEMBER(const char *, selection, (long)flag_fields[index].offset)

static int prefix_flag(const char *flag, int r, GError **error) {
    return r < 0 ? error_prefix(error, r, "--%s: ", flag) : 0;
}

static int parse_set(const char *flag, const char *text, struct idset **ret_set, GError **error) {
    return text ? prefix_flag(flag, idset_parse(text, ret_set, error), error) : 0;
}

static int parse_range(struct selection *selection, GError **error) {
    const char *since = selection->typed.since, *until = selection->typed.until;
    int64_t now_ns = clock_read_ns(CLOCK_REALTIME);
    int r = since ? prefix_flag("since", parse_time(since, now_ns, &selection->since_ns, error), error) : 0;
    if (r == 0 && until)
        r = prefix_flag("until", parse_time(until, now_ns, &selection->until_ns, error), error);
    if (r != 0 || !since || !until)
        return r;
    align_time_range(since, until, now_ns, &selection->since_ns, &selection->until_ns);
    if (selection->since_ns > selection->until_ns)
        return error_set(error, ERROR_USAGE, "--since %s is later than --until %s", since, until);
    return 0;
}

/* Accepts a path as in /proc/PID/cgroup, or with the mount point in front, as shell completion gives it. */
static char *cgroup_path(const char *typed) {
    g_autofree char *path = g_canonicalize_filename(typed, "/");
    return g_strdup(g_str_has_prefix(path, CGROUP_MOUNT "/") ? path + strlen(CGROUP_MOUNT) : path);
}

int selection_parse(struct selection *selection, GError **error) {
    const char *cpus = g_strcmp0(selection->typed.cpus, "all") == 0 ? NULL : selection->typed.cpus;
    selection->cgroup = selection->typed.cgroup ? cgroup_path(selection->typed.cgroup) : NULL;
    int r = parse_set("cpu", cpus, &selection->cpus, error);
    r = r ?: parse_set("only-shards", selection->typed.shards, &selection->shards, error);
    r = r ?: parse_set("only-threads", selection->typed.tids, &selection->tids, error);
    r = r ?: parse_set("pid", selection->typed.pids, &selection->pids, error);
    if (r == 0 && selection->typed.iteration)
        r = prefix_flag("iteration",
                        parse_number(selection->typed.iteration, 1, UINT32_MAX, &selection->iteration, error), error);
    return r ?: parse_range(selection, error);
}

void selection_clear(struct selection *selection) {
    g_free(selection->cgroup);
    idset_free(selection->cpus);
    idset_free(selection->shards);
    idset_free(selection->tids);
    idset_free(selection->pids);
}

const char *selection_flag(const struct selection *selection, const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(flag_fields); i++)
        if (g_str_equal(name, flag_fields[i].name))
            return TEXT_AT(selection, i);
    g_assert_not_reached();
}

int selection_from_saved(json_object *flags, struct selection *selection, GError **error) {
    *selection =
        (struct selection){.all_tasks = doc_bool(flags, "all-tasks"), .since_ns = INT64_MIN, .until_ns = INT64_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(flag_fields); i++)
        TEXT_AT(selection, i) = doc_string(flags, flag_fields[i].name);
    return selection_parse(selection, error);
}

int selection_fill(struct selection *selection, const struct selection *defaults, GError **error) {
    bool has_since = selection->since_ns != INT64_MIN, has_until = selection->until_ns != INT64_MAX;
    bool has_one_end = !selection->typed.since != !selection->typed.until;
    selection->cgroup = selection->cgroup ?: defaults->cgroup;
    selection->all_tasks |= defaults->all_tasks;
    selection->iteration = selection->iteration ?: defaults->iteration;
    selection->since_ns = has_since ? selection->since_ns : defaults->since_ns;
    selection->until_ns = has_until ? selection->until_ns : defaults->until_ns;
    selection->cpus = selection->typed.cpus ? selection->cpus : defaults->cpus; /* "all" has no set */
    selection->shards = selection->shards ?: defaults->shards;
    selection->tids = selection->tids ?: defaults->tids;
    selection->pids = selection->pids ?: defaults->pids;
    for (size_t i = 0; i < G_N_ELEMENTS(flag_fields); i++)
        TEXT_AT(selection, i) = TEXT_AT(selection, i) ?: TEXT_AT(defaults, i);
    /* Parse both ends together, since a bare time of day takes its date from the other end. */
    return has_one_end && selection->typed.since && selection->typed.until ? parse_range(selection, error) : 0;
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
