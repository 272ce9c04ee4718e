#include "cli/remote/remote.h"

#include <signal.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/common/command.h"
#include "cli/common/gate.h"
#include "cli/common/output_file.h"
#include "cli/common/progress_line.h"
#include "cli/common/run_tags.h"
#include "cli/remote/hosts_exit_status.h"
#include "cli/remote/merge_hosts.h"
#include "cli/remote/merge_roles.h"
#include "cli/render/render.h"
#include "cli/render/text_output.h"
#include "query/answer/quality_text.h"
#include "query/plan/selection.h"

enum {
    HOSTS_AT_ONCE = 64
};

struct tour {
    const struct command *command;
    json_object *request;
    struct output output;
    GStrv by;
    bool by_host, by_role;
    struct visit *visits;
    unsigned count;
    GArray *parts; /* descriptors of the nameless files that are to be joined; or NULL */
    bool may_prompt, shows_progress;
    _Atomic unsigned connected; /* or failed to */
    struct progress *progress;
};

static void tour_clear(struct tour *tour) {
    for (unsigned i = 0; i < tour->count; i++)
        visit_clear(&tour->visits[i]);
    g_clear_pointer(&tour->parts, g_array_unref);
    g_free(tour->visits);
    g_strfreev(tour->by);
}

static int parse_keys(struct tour *tour, GError **error) {
    g_autofree char *by = g_ascii_strdown(doc_string(tour->request, "by") ?: "", -1);
    const char *const *keys = (const char *const *)(tour->by = text_split_list(by));
    tour->by_host = g_strv_contains(keys, "host");
    tour->by_role = g_strv_contains(keys, "role") && !tour->by_host;
    for (const char *const *key = (const char *const[]){"thread", "process", "cpu", NULL}; tour->by_role && *key; key++)
        if (g_strv_contains(keys, *key))
            return error_set(error, ERROR_USAGE, "--by role cannot add up each %s across hosts; use --by host", *key);
    return 0;
}

/* Mistakes are found before any host is asked, and all hosts get the same moments. */
static int parse_flags(struct tour *tour, GError **error) {
    json_object *request = tour->request;
    struct selection selection = {0};
    int r = output_parse(request, &tour->output, error) ?: parse_keys(tour, error);
    if (r == 0 && tour->command->selects)
        r = selection_parse(request, &selection, error);
    doc_set_int(request, "since_ns", selection.since_ns);
    doc_set_int(request, "until_ns", selection.until_ns);
    selection_clear(&selection);
    if (r == 0 && doc_bool(request, "wait"))
        return error_set(error, ERROR_USAGE, "--wait is for this host; use --duration, and 'ringside stop' afterwards");
    if (r == 0 && g_str_equal(tour->command->name, "mark") && !doc_get(request, "run"))
        return error_set(error, ERROR_USAGE, "a mark on another host needs --run");
    if (r == 0 && g_str_equal(tour->command->name, "start"))
        r = label_forward_job(request, error);
    return r == 0 && tour->command->prepare_file ? tour->command->prepare_file(request, error) : r;
}

/* With several hosts, each one's name goes before the file's. */
static int choose_paths(struct tour *tour, GError **error) {
    const char *path = doc_string(tour->request, "output");
    if (g_str_equal(path, "-") && tour->count > 1)
        return error_set(error, ERROR_USAGE, "stdout takes one host's file; with -o FILE, each gets its own");
    g_autofree char *folder = g_path_get_dirname(path), *base = g_path_get_basename(path);
    g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < tour->count; i++) {
        const char *label = tour->visits[i].link.host->label;
        g_autofree char *name = g_hash_table_add(taken, (char *)label)
                                    ? g_strdup_printf("%s-%s", label, base)
                                    : g_strdup_printf("%s-%u-%s", label, i + 1, base);
        tour->visits[i].path =
            tour->count == 1 ? g_strdup(path) : g_build_filename(folder, g_strdelimit(name, ":", '_'), NULL);
        int r = output_file_check(tour->visits[i].path, error);
        if (r != 0)
            return r;
    }
    return 0;
}

static int choose_parts(struct tour *tour, GError **error) {
    int r = output_file_check(doc_string(tour->request, "output"), error);
    if (r != 0)
        return r;
    tour->parts = g_array_new(FALSE, FALSE, sizeof(int));
    g_array_set_clear_func(tour->parts, (GDestroyNotify)fd_close);
    for (unsigned i = 0; i < tour->count; i++) {
        int fd = open_scratch_file();
        if (fd < 0)
            return scratch_explain(fd, error);
        g_array_append_val(tour->parts, fd);
        tour->visits[i].path = g_strdup_printf("/proc/self/fd/%d", fd);
    }
    return 0;
}

static int join_parts(const struct tour *tour, GError **error) {
    g_autoptr(json_object) parts = json_object_new_array();
    for (const struct visit *visit = tour->visits; visit < tour->visits + tour->count; visit++) {
        json_object *part = doc_append_map(parts);
        const struct link *link = &visit->link;
        doc_set_string(part, "label", link->host->label);
        doc_set_string(part, "role", link->host->role);
        doc_set_int(part, "clock_offset_ns", link_correction_ns(link));
        doc_set_string(part, link->failure ? "failure" : "path", link->failure ? link->failure->message : visit->path);
    }
    return tour->command->join_files(tour->request, parts, error);
}

static struct progress *show_progress(const struct tour *tour) {
    return tour->shows_progress ? progress_line_show(tour->count > 1 ? "waiting for the hosts" : "waiting for the host")
                                : NULL;
}

static void make_visit(void *pointer, void *context) {
    static GMutex copying;
    struct tour *tour = context;
    struct visit *visit = pointer;
    g_mutex_lock(&copying);
    g_autoptr(json_object) request = doc_copy(tour->request);
    g_mutex_unlock(&copying);
    link_open(&visit->link, request, tour->may_prompt);
    if (++tour->connected == tour->count && tour->may_prompt)
        show_progress(tour);
    visit_make(visit, tour->command, request);
    progress_advance(tour->progress, 1);
}

static void print_host(const struct visit *visit, bool is_first) {
    const struct host *host = visit->link.host;
    if (!is_first)
        putchar('\n');
    text_print_line(true, "== %s%s%s%s", host->label, host->role ? " (" : "", host->role ?: "", host->role ? ")" : "");
}

static void print_one_table(const struct tour *tour) {
    g_autoptr(answer) all = cluster_answer(tour->visits, tour->count);
    bool is_plain = tour->by_host || tour->by_role;
    if (tour->by_role)
        roles_merge(all, tour->visits, tour->count, (const char *const *)tour->by);
    if (tour->command->ranked_by && (tour->count > 1 || tour->by_role))
        rows_sort(all->rows, tour->command->ranked_by);
    if (is_plain && tour->output.format != OUTPUT_JSON &&
        (doc_bool(tour->request, "histogram") || doc_bool(tour->request, "timeline")))
        answer_note(all, "histograms and timelines are of one host each; --json has them under 'hosts'");
    render(all, tour->output, is_plain ? &(struct command){.shows_all = tour->command->shows_all} : tour->command);
}

static void print_each(const struct tour *tour) {
    for (unsigned i = 0, printed = 0; i < tour->count; i++) {
        if (tour->visits[i].link.failure)
            continue;
        if (tour->count > 1)
            print_host(&tour->visits[i], printed++ == 0);
        render(tour->visits[i].answer, tour->output, tour->command);
    }
}

static void print_answers(const struct tour *tour) {
    bool has_answer = false, streams = false;
    for (const struct visit *visit = tour->visits; visit < tour->visits + tour->count; visit++) {
        has_answer |= !visit->link.failure;
        streams |= visit->streams;
    }
    if (has_answer && (tour->by_host || tour->by_role || streams || tour->output.format != OUTPUT_TEXT))
        print_one_table(tour);
    else
        print_each(tour);
}

static void report(const struct tour *tour, const struct visit *visit) {
    const struct link *link = &visit->link;
    const char *label = link->host->label;
    g_auto(GStrv) said = text_split_lines(doc_string(visit->done, "said") ?: "");
    for (char **line = said; *line && **line; line++)
        say("%s: %s", label, g_str_has_prefix(*line, "ringside: ") ? *line + strlen("ringside: ") : *line);
    if (visit->path && !link->failure && !tour->parts && !g_str_equal(visit->path, "-"))
        say("%s: saved in %s", label, visit->path);
    g_autoptr(GPtrArray) caveats = caveats_of(visit->path && !link->failure ? visit->answer->quality : NULL);
    for (unsigned i = 0; i < caveats->len; i++)
        fprintf(stderr, "note: %s%s%s\n", tour->count > 1 ? label : "", tour->count > 1 ? ": " : "",
                (const char *)caveats->pdata[i]);
    g_autofree char *offset = format_duration(ABS(link->offset_ns));
    if (link_correction_ns(link))
        say("%s: its clock is %s %s; --since, --until and the order of events allow for that", label, offset,
            link->offset_ns > 0 ? "ahead" : "behind");
    if (link->failure)
        say("%s: %s", label, link->failure->message);
}

/* A gate that failed anywhere comes first. */
static int conclude(const struct tour *tour) {
    struct turnout turnout = {0};
    int worst = EXIT_SUCCESS;
    fflush(stdout);
    for (const struct visit *visit = tour->visits; visit < tour->visits + tour->count; visit++) {
        report(tour, visit);
        turnout_add(&turnout, visit->link.failure);
        int status = !visit->link.failure && tour->command->exit_status ? tour->command->exit_status(visit->answer) : 0;
        worst = gate_worse_status(worst, status);
    }
    return worst == EXIT_GATE ? worst : turnout_status(turnout) ?: worst;
}

int remote_execute(const struct command *command, json_object *request, GError **error) {
    g_autoptr(GPtrArray) hosts = NULL;
    __attribute__((cleanup(tour_clear))) struct tour tour = {command, request};
    int64_t timeout_ns = 0;
    int r = parse_flags(&tour, error) ?: link_check_flags(request, &timeout_ns, error);
    if (r == 0)
        r = hosts_parse(request, &hosts, error);
    if (r != 0)
        return r;
    tour.visits = g_new(struct visit, tour.count = hosts->len);
    for (unsigned i = 0; i < tour.count; i++)
        tour.visits[i] = (struct visit){{hosts->pdata[i], {-1, -1, -1}, .timeout_ns = timeout_ns}};
    if (command->remote == REMOTE_FILE)
        r = (doc_bool(request, "joins") ? choose_parts : choose_paths)(&tour, error);
    if (r != 0)
        return r;
    tour.may_prompt = link_may_prompt(request, tour.count);
    tour.shows_progress = command->remote != REMOTE_FILE || tour.parts || !doc_is(request, "output", "-") ||
                          progress_line_suits(STDOUT_FILENO);
    tour.progress = tour.may_prompt ? NULL : show_progress(&tour);
    progress_expect(tour.progress, tour.count > 1 ? tour.count : 0);
    sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_IGN);
    GThreadPool *pool = g_thread_pool_new(make_visit, &tour, HOSTS_AT_ONCE, FALSE, NULL);
    for (unsigned i = 0; i < tour.count; i++)
        g_thread_pool_push(pool, &tour.visits[i], NULL);
    g_thread_pool_free(pool, FALSE, TRUE);
    progress_line_hide();
    signal(SIGPIPE, on_broken_pipe);
    if (command->analyse)
        print_answers(&tour);
    int status = conclude(&tour);
    r = tour.parts && (status == EXIT_SUCCESS || status == EXIT_SOME_HOSTS) ? join_parts(&tour, error) : 0;
    return r ?: status;
}
