#include "daemon/runs/timed_run.h"

#include "base/error.h"
#include "base/text.h"
#include "wire/marks_shm.h"
#include "writer/run_writer.h"

#define SPAN_MAX_NS (NS_PER_S * 3600 * 24 * 24) /* twice this, in ms, still fits a GLib timer */
enum {
    MARKS_PER_S_MAX = 2000
};

struct timed_run {
    struct marks_shm *marks;
    int64_t delay_ns, duration_ns;
    guint timer;
    void (*on_expiry)(void *context, struct active_run *run);
    void *context;
    int64_t second, marks_in_second;
};

static gboolean on_timer(void *pointer) {
    struct active_run *run = pointer;
    run->timed_run->timer = 0;
    run->timed_run->on_expiry(run->timed_run->context, run);
    return G_SOURCE_REMOVE;
}

int timed_run_open(struct active_run *run, json_object *description,
                   void (*on_expiry)(void *context, struct active_run *run), void *context, GError **error) {
    struct timed_run timed_run = {.delay_ns = doc_int(description, "delay_ns"),
                                  .duration_ns = doc_int(description, "duration_ns"),
                                  .on_expiry = on_expiry,
                                  .context = context};
    if (MIN(timed_run.delay_ns, timed_run.duration_ns) < 0 ||
        MAX(timed_run.delay_ns, timed_run.duration_ns) > SPAN_MAX_NS)
        return error_set(error, ERANGE, "a delay or a duration is at most 24 days");
    int r = marks_shm_new(1, &timed_run.marks, error);
    if (r != 0)
        return r;
    if (timed_run.duration_ns)
        timed_run.timer =
            g_timeout_add((guint)((timed_run.delay_ns + timed_run.duration_ns) / NS_PER_MS + 1), on_timer, run);
    run->timed_run = g_memdup2(&timed_run, sizeof timed_run);
    doc_set_bool(run->run.doc, "window", true);
    doc_set_int(run->run.doc, "duration_ns", timed_run.duration_ns);
    return 0;
}

static json_object *describe_so_far(const struct active_run *run) {
    const struct timed_run *timed_run = run->timed_run;
    int64_t start_ns = run->run.start_ns + timed_run->delay_ns, now_ns = clock_now_ns();
    int64_t end_ns = timed_run->duration_ns ? MIN(now_ns, start_ns + timed_run->duration_ns) : now_ns;
    json_object *iteration = json_object_new_object();
    doc_set_int(iteration, "start_ns", MIN(start_ns, end_ns));
    doc_set_int(iteration, "end_ns", end_ns);
    if (timed_run->delay_ns)
        doc_set_bool(iteration, "delayed", true);
    marks_shm_collect(timed_run->marks, iteration);
    return iteration;
}

void timed_run_close(struct active_run *run) {
    g_autoptr(json_object) iteration = describe_so_far(run);
    active_run_add_iteration(run, iteration, NULL);
}

void timed_run_store_marks(struct active_run *run, struct retention *retention) {
    g_autoptr(json_object) iteration = describe_so_far(run);
    if (!doc_get(iteration, "marks"))
        return;
    json_object_array_add(doc_get(run->run.doc, "iterations"), json_object_get(iteration));
    run_write(retention, &run->run);
    doc_add_list(run->run.doc, "iterations");
}

void timed_run_free(struct timed_run *timed_run) {
    if (!timed_run)
        return;
    g_clear_handle_id(&timed_run->timer, g_source_remove);
    marks_shm_free(timed_run->marks);
    g_free(timed_run);
}

void timed_run_mark(struct active_run *run, json_object *mark) {
    struct timed_run *timed_run = run->timed_run;
    int64_t now_ns = clock_now_ns();
    if (now_ns >= run->run.start_ns + timed_run->delay_ns)
        marks_shm_start_measuring(timed_run->marks);
    timed_run->marks_in_second = now_ns / NS_PER_S == timed_run->second ? timed_run->marks_in_second + 1 : 1;
    timed_run->second = now_ns / NS_PER_S;
    if (timed_run->marks_in_second > MARKS_PER_S_MAX)
        timed_run->marks->shared->lost++;
    else
        marks_shm_apply(timed_run->marks->shared, mark);
}

int timed_run_find(const GPtrArray *runs, const struct ucred *peer, const char *wanted, struct active_run **ret_run,
                   GError **error) {
    g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = runs->len; i-- > 0;) {
        struct active_run *run = runs->pdata[i];
        if (!run->timed_run)
            continue;
        g_autofree char *id = g_strdup_printf("%u", run->run.id);
        const char *name = doc_string(run->run.doc, "name") ?: "";
        g_ptr_array_add(others, g_strdup_printf("%s (%s)", id, name));
        if (g_str_equal(wanted, "last") ? doc_int(run->run.doc, "uid") != peer->uid
                                        : !g_str_equal(wanted, id) && !g_str_equal(wanted, name))
            continue;
        if (!run_allows_peer(&run->run, peer))
            return error_set(error, EPERM, "run %s (%s) is another user's", id, name);
        *ret_run = run;
        return 0;
    }
    g_autofree char *list = text_join_some(others, others->len);
    return error_set(error, ESRCH, "no run '%s' that 'start' began is in progress; there are: %s", wanted, list);
}
