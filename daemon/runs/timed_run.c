#include "daemon/runs/timed_run.h"

#include "base/error.h"
#include "base/text.h"
#include "wire/marks_shm.h"
#include "writer/run_writer.h"

#define SPAN_MAX_NS (NS_PER_S * 3600 * 24 * 24) /* twice this, in ms, still fits a GLib timer */
enum {
    MARKS_PER_S_MAX = 2000
};

struct window {
    struct mark_page *marks;
    int64_t delay_ns, duration_ns;
    guint timer;
    void (*on_expiry)(void *context, struct active_run *run);
    void *context;
    int64_t second, marks_in_second;
};

static gboolean on_timer(void *pointer) {
    struct active_run *run = pointer;
    run->window->timer = 0;
    run->window->on_expiry(run->window->context, run);
    return G_SOURCE_REMOVE;
}

int window_open(struct active_run *run, json_object *description,
                void (*on_expiry)(void *context, struct active_run *run), void *context, GError **error) {
    struct window window = {.delay_ns = doc_int(description, "delay_ns"),
                            .duration_ns = doc_int(description, "duration_ns"),
                            .on_expiry = on_expiry,
                            .context = context};
    if (MIN(window.delay_ns, window.duration_ns) < 0 || MAX(window.delay_ns, window.duration_ns) > SPAN_MAX_NS)
        return error_set(error, ERANGE, "a delay or a duration is at most 24 days");
    int r = mark_page_new(1, &window.marks, error);
    if (r != 0)
        return r;
    if (window.duration_ns)
        window.timer = g_timeout_add((guint)((window.delay_ns + window.duration_ns) / NS_PER_MS + 1), on_timer, run);
    run->window = g_memdup2(&window, sizeof window);
    doc_set_bool(run->run.doc, "window", true);
    doc_set_int(run->run.doc, "duration_ns", window.duration_ns);
    return 0;
}

static json_object *describe_so_far(const struct active_run *run) {
    const struct window *window = run->window;
    int64_t start_ns = run->run.start_ns + window->delay_ns, now_ns = clock_now_ns();
    int64_t end_ns = window->duration_ns ? MIN(now_ns, start_ns + window->duration_ns) : now_ns;
    json_object *iteration = json_object_new_object();
    doc_set_int(iteration, "start_ns", MIN(start_ns, end_ns));
    doc_set_int(iteration, "end_ns", end_ns);
    if (window->delay_ns)
        doc_set_bool(iteration, "delayed", true);
    mark_page_collect(window->marks, iteration);
    return iteration;
}

void window_close(struct active_run *run) {
    g_autoptr(json_object) iteration = describe_so_far(run);
    active_run_add_iteration(run, iteration, NULL);
}

void window_store_marks(struct active_run *run, struct retention *retention) {
    g_autoptr(json_object) iteration = describe_so_far(run);
    if (!doc_get(iteration, "marks"))
        return;
    json_object_array_add(doc_get(run->run.doc, "iterations"), json_object_get(iteration));
    run_write(retention, &run->run);
    doc_add_list(run->run.doc, "iterations");
}

void window_free(struct window *window) {
    if (!window)
        return;
    g_clear_handle_id(&window->timer, g_source_remove);
    mark_page_free(window->marks);
    g_free(window);
}

void window_mark(struct active_run *run, json_object *mark) {
    struct window *window = run->window;
    int64_t now_ns = clock_now_ns();
    if (now_ns >= run->run.start_ns + window->delay_ns)
        mark_page_start_measuring(window->marks);
    window->marks_in_second = now_ns / NS_PER_S == window->second ? window->marks_in_second + 1 : 1;
    window->second = now_ns / NS_PER_S;
    if (window->marks_in_second > MARKS_PER_S_MAX)
        window->marks->shared->lost++;
    else
        mark_page_apply(window->marks->shared, mark);
}

int window_find(const GPtrArray *runs, const struct ucred *peer, const char *wanted, struct active_run **ret_run,
                GError **error) {
    g_autoptr(GPtrArray) others = g_ptr_array_new_with_free_func(g_free);
    for (unsigned i = runs->len; i-- > 0;) {
        struct active_run *run = runs->pdata[i];
        if (!run->window)
            continue;
        g_autofree char *id = g_strdup_printf("%u", run->run.id);
        const char *name = doc_string(run->run.doc, "name") ?: "";
        g_ptr_array_add(others, g_strdup_printf("%s (%s)", id, name));
        if (g_str_equal(wanted, "last") ? doc_int(run->run.doc, "uid") != peer->uid
                                        : !g_str_equal(wanted, id) && !g_str_equal(wanted, name))
            continue;
        if (!run_obeys(&run->run, peer))
            return error_set(error, EPERM, "run %s (%s) is another user's", id, name);
        *ret_run = run;
        return 0;
    }
    g_autofree char *list = text_join_some(others, others->len);
    return error_set(error, ESRCH, "no run '%s' that 'start' began is in progress; there are: %s", wanted, list);
}
