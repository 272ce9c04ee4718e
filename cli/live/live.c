#include "cli/live/live.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "cli/live/live_feed.h"
#include "cli/live/live_snapshot.h"
#include "cli/live/live_view.h"
#include "cli/remote/hosts_exit_status.h"
#include "cli/render/render.h"

#define INTERVAL_MIN_NS (100 * NS_PER_MS)
#define INTERVAL_MAX_NS (3600 * NS_PER_S)
#define LATE_NS (3 * NS_PER_S)
enum {
    HOSTS_MAX = 64,
    REDRAW_MS = 1000, /* even without an update, to show the data's age */
    COALESCE_MS = 50  /* the wait for other hosts' updates */
};

struct live {
    struct output output;
    GPtrArray *hosts; /* or NULL */
    struct live_feed *feeds;
    unsigned count;
    unsigned focus; /* the one feed that is shown, from 1; 0 for all */
    int update_fd, stop_fd, signal_fd;
    struct screen screen;
    int fatal_signal;
};

static void live_clear(struct live *live) {
    screen_leave(&live->screen);
    eventfd_write(live->stop_fd, 1);
    for (unsigned i = 0; i < live->count; i++)
        live_feed_clear(&live->feeds[i]);
    g_free(live->feeds);
    g_clear_pointer(&live->hosts, g_ptr_array_unref);
    fd_close(&live->update_fd);
    fd_close(&live->stop_fd);
    fd_close(&live->signal_fd);
}

static int make_feeds(struct live *live, const struct options *options, GError **error) {
    int64_t interval_ns = options->live.interval_ns;
    int r = output_parse(options, &live->output, error) ?: live_snapshot_check_window(options, error);
    if (r == 0 && options_name_hosts(options))
        r = ssh_connection_check_flags(options, error)
                ?: hosts_parse(options->remote.hosts, options->remote.hosts_file, &live->hosts, error);
    if (r != 0)
        return r;
    if (interval_ns < INTERVAL_MIN_NS || interval_ns > INTERVAL_MAX_NS)
        return error_set(error, ERROR_USAGE, "--interval: '%s' is not from 100ms to 1h",
                         options_text(options, "interval"));
    if (live->hosts && live->hosts->len > HOSTS_MAX)
        return error_set(error, ERROR_USAGE, "--live shows at most %d hosts", HOSTS_MAX);
    if (!screen_is_available())
        return error_set(error, ERROR_USAGE, "--live needs a terminal; in a script, use 'ringside top --since -5s'");
    live->update_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    live->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (live->update_fd < 0 || live->stop_fd < 0)
        return error_errno(error, "cannot start the view");
    live->feeds = g_new(struct live_feed, live->count = live->hosts ? live->hosts->len : 1);
    for (unsigned i = 0; i < live->count; i++) {
        live->feeds[i] =
            (struct live_feed){live->hosts ? live->hosts->pdata[i] : NULL, options, live->update_fd, live->stop_fd};
        g_mutex_init(&live->feeds[i].mutex);
    }
    return 0;
}

static void draw_feed(struct live *live, struct live_feed *feed, int height) {
    g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&feed->mutex);
    g_autoptr(GString) title =
        g_string_new(feed->host ? feed->host->label : doc_string(feed->snapshot, "host") ?: g_get_host_name());
    if (feed->host && feed->host->role)
        g_string_append_printf(title, " (%s)", feed->host->role);
    int64_t age_ns = clock_now_ns() - feed->taken_ns;
    if (feed->snapshot && age_ns > feed->options->live.interval_ns + LATE_NS)
        g_string_append_printf(title, ", AS OF %" PRId64 " s AGO", age_ns / NS_PER_S);
    if (feed->snapshot)
        live_view_draw(&live->screen, title->str, feed->snapshot, height, live->output.limit);
    else
        screen_add(&live->screen, true, "%s: %s%s", title->str, feed->has_answered ? "trying again after: " : "",
                   feed->failure ? feed->failure->message : "waiting for the first figures");
}

static void draw(struct live *live) {
    struct screen *screen = &live->screen;
    screen_begin(screen);
    int room = MAX(screen->height - 1, 1), wanted = live->focus ? 1 : (int)live->count, shown = MIN(wanted, room);
    for (int i = 0; i < shown; i++) {
        int end = room * (i + 1) / shown;
        draw_feed(live, &live->feeds[live->focus ? (int)live->focus - 1 : i], end - screen->lines);
        while (screen->lines < end)
            screen_add(screen, false, " ");
    }
    g_autofree char *hidden = g_strdup_printf("%d more hosts do not fit; ", wanted - shown);
    screen_add(screen, false, "%sq quits%s", wanted > shown ? hidden : "",
               live->count > 1 ? "; n shows the next host alone, a shows all" : "");
    screen_show(screen);
}

/* Triggers the default action of a blocked signal. */
static void raise_default(int number) {
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    raise(number);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
}

/* These two return whether the view goes on. */
static bool handle_signal(struct live *live) {
    struct signalfd_siginfo info;
    if (read(live->signal_fd, &info, sizeof info) != sizeof info || info.ssi_signo == SIGWINCH)
        return true;
    if (info.ssi_signo == SIGTSTP) {
        screen_leave(&live->screen);
        raise_default(SIGTSTP);
    } else if (info.ssi_signo != SIGCONT) {
        live->fatal_signal = info.ssi_signo == SIGINT ? 0 : (int)info.ssi_signo;
        return false;
    }
    return true;
}

static bool handle_key(struct live *live) {
    char key = 0;
    if (read(STDIN_FILENO, &key, 1) != 1)
        return false;
    if (key == 'n' || key == 'a')
        live->focus = key == 'a' ? 0 : live->focus % live->count + 1;
    return key != 'q' && key != 'Q';
}

/* The feeds that failed before any answer. Their threads have ended. */
static unsigned count_failed(struct live *live) {
    unsigned failed = 0;
    for (struct live_feed *feed = live->feeds; feed < live->feeds + live->count; feed++) {
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&feed->mutex);
        failed += feed->failure && !feed->has_answered;
    }
    return failed;
}

/* A shell kills a stopped job with a signal and then SIGCONT, so pending signals are handled before drawing. */
static void event_loop(struct live *live) {
    for (bool is_running = true, has_signal = false; is_running && count_failed(live) < live->count;) {
        struct pollfd watched[] = {{live->signal_fd, POLLIN}, {STDIN_FILENO, POLLIN}, {live->update_fd, POLLIN}};
        if (poll(watched, 1, 0) > 0) {
            is_running = handle_signal(live);
            has_signal = true;
            continue;
        }
        if (screen_is_in_background()) {
            raise(SIGTTOU);
            poll(watched, 1, REDRAW_MS);
            continue;
        }
        if (has_signal || !live->screen.is_entered)
            screen_enter(&live->screen);
        has_signal = false;
        draw(live);
        poll(watched, G_N_ELEMENTS(watched), REDRAW_MS);
        if (watched[1].revents && !watched[0].revents)
            is_running = handle_key(live);
        if (watched[2].revents && live->count > 1)
            poll(watched, 2, COALESCE_MS);
        eventfd_read(live->update_fd, &(eventfd_t){0});
    }
}

static int report_failures(struct live *live) {
    struct host_counts counts = {0};
    for (struct live_feed *feed = live->feeds; feed < live->feeds + live->count; feed++) {
        g_autoptr(GMutexLocker) lock = g_mutex_locker_new(&feed->mutex);
        const GError *failure = feed->has_answered ? NULL : feed->failure;
        host_counts_add(&counts, failure);
        if (failure)
            log_message("%s%s%s", feed->host ? feed->host->label : "", feed->host ? ": " : "", failure->message);
    }
    return host_counts_status(counts);
}

static int show(const struct options *options, int *ret_signal, GError **error) {
    __attribute__((cleanup(live_clear))) struct live live = {.update_fd = -1, .stop_fd = -1, .signal_fd = -1};
    int r = make_feeds(&live, options, error);
    if (r != 0)
        return r;
    signal(SIGPIPE, SIG_IGN);
    bool may_prompt = live.hosts && ssh_connection_may_prompt(options, live.count);
    for (unsigned i = 0; may_prompt && i < live.count; i++)
        live_feed_connect(&live.feeds[i], true);
    sigset_t signals;
    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH, 0}; *number;
         number++)
        sigaddset(&signals, *number);
    live.signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    if (live.signal_fd < 0)
        return error_errno(error, "cannot start the view");
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    for (unsigned i = 0; i < live.count; i++)
        live_feed_start(&live.feeds[i]);
    event_loop(&live);
    screen_leave(&live.screen);
    *ret_signal = live.fatal_signal;
    return report_failures(&live);
}

int live_execute(const struct options *options, GError **error) {
    int fatal_signal = 0, r = show(options, &fatal_signal, error);
    if (fatal_signal)
        raise_default(fatal_signal);
    return r;
}
