/* ringsided: reads its settings, builds one manager and runs one loop. */
#include <bpf/libbpf.h>
#include <glib-unix.h>
#include <locale.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "daemon/common/log.h"
#include "daemon/common/notify.h"
#include "daemon/common/priority.h"
#include "daemon/control/server.h"
#include "daemon/control/store_watch.h"
#include "track/inversion_guard.h"
#include "wire/control.h"

enum {
    EXIT_USAGE = 2,
    CANCEL_GRACE_S = 5,
    WATCHDOG_PINGS = 3 /* per watchdog interval */
};

struct daemon {
    char *config_path;
    GPtrArray *flags; /* alternating names and values */
    gboolean is_private, wants_version, wants_description, wants_check, is_verbose;
    GMainLoop *loop;
    struct manager *manager; /* NULL while it waits for a new store */
    bool is_stopping;
    uint64_t max_size; /* of the store that was deleted; else 0 */
};

static gboolean on_flag(const char *name, const char *value, void *context, GError **error) {
    (void)error;
    struct daemon *daemon = context;
    g_ptr_array_add(daemon->flags, g_strdup(name + strlen("--")));
    g_ptr_array_add(daemon->flags, g_strdup(value));
    return TRUE;
}

/* An argument such as "on|off" lists the flag's choices. */
static void describe_flag(const char *name, const char *argument, const char *help) {
    g_autofree char *choices = g_strdelimit(g_strdup(argument && strchr(argument, '|') ? argument : "-"), "|", ' ');
    const char *hint = g_strcmp0(argument, "FILE") == 0 ? "files" : g_strcmp0(argument, "DIR") == 0 ? "folders" : "-";
    printf("--%s\t-\t%s\t%s\t%s\t%s\n", name, argument ? "one" : "nothing", hint, choices, help);
}

/* For completion, in the form of `ringside --describe COMMAND`. */
static void describe_flags(const GOptionEntry *others) {
    puts("-\t-\t-");
    for (const struct config_key *key = config_keys(); key->name; key++)
        describe_flag(key->name, key->argument, key->help);
    for (; others->long_name; others++)
        if (others->description)
            describe_flag(others->long_name, others->arg_description, others->description);
}

static int parse_flags(struct daemon *daemon, int argc, char **argv, GError **error) {
    g_autoptr(GOptionContext) parser = g_option_context_new(NULL);
    g_option_context_set_summary(parser, "Records every CPU into a store, for 'ringside' to query. Stays in the "
                                         "foreground.\nSIGTERM stops it, and SIGHUP makes it read its config again.");
    g_option_context_set_description(parser, "Every setting is also a key in the config file."
                                             "\n\nExample:\n  sudo ringsided --store /var/lib/ringside --max-size 4G");
    GOptionGroup *group = g_option_group_new(NULL, NULL, NULL, daemon, NULL);
    g_option_context_set_main_group(parser, group);
    for (const struct config_key *key = config_keys(); key->name; key++)
        g_option_group_add_entries(group, (GOptionEntry[]){{key->name, 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK,
                                                            on_flag, key->help, key->argument},
                                                           {0}});
    const GOptionEntry others[] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &daemon->config_path, "The config (default: " CONFIG_DEFAULT_PATH ")",
         "FILE"},
        {"check-config", 0, 0, G_OPTION_ARG_NONE, &daemon->wants_check, "Only check the config and the flags", NULL},
        {"verbose", 0, 0, G_OPTION_ARG_NONE, &daemon->is_verbose, "Show libbpf's warnings", NULL},
        {"version", 0, 0, G_OPTION_ARG_NONE, &daemon->wants_version, "Print the version", NULL},
        /* For 'ringside run': exits when its last client has left. */
        {"private", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &daemon->is_private, NULL, NULL},
        {"describe", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &daemon->wants_description, NULL, NULL},
        {0},
    };
    g_option_group_add_entries(group, others);
    g_autoptr(GError) cause = NULL;
    if (!g_option_context_parse(parser, &argc, &argv, &cause))
        return error_set(error, ERROR_USAGE, "%s; see 'ringsided --help'", cause->message);
    if (daemon->wants_description)
        describe_flags(others);
    return argc > 1 ? error_set(error, ERROR_USAGE, "unexpected argument '%s'; see 'ringsided --help'", argv[1]) : 0;
}

static gboolean on_stop(void *context) {
    struct daemon *daemon = context;
    daemon->is_stopping = true;
    g_main_loop_quit(daemon->loop);
    return G_SOURCE_CONTINUE;
}

static gboolean on_retry(void *loop) {
    g_main_loop_quit(loop);
    return G_SOURCE_REMOVE;
}

/* Cancelling a job signals all its processes at once. The delay lets the client end its run first. */
static gboolean on_cancel(void *daemon) {
    g_timeout_add_seconds(CANCEL_GRACE_S, on_stop, daemon);
    return G_SOURCE_CONTINUE;
}

static void announce(const struct config *config) {
    g_autofree char *state =
        g_strdup_printf("%s %s", config->runs_only ? "waiting for runs to record in" : "recording to", config->store);
    g_autofree char *printable = text_printable(state);
    log_line(LOG_INFO, "%s", state);
    g_autofree char *ready = g_strconcat("READY=1\nSTATUS=", printable, NULL);
    notify_send(ready);
}

/* The same loop drains the rings, so the pings stop if the daemon hangs. */
static gboolean on_watchdog(void *context) {
    (void)context;
    notify_send("WATCHDOG=1");
    return G_SOURCE_CONTINUE;
}

static gboolean on_reload(void *context) {
    struct daemon *daemon = context;
    g_autoptr(GError) error = NULL;
    struct config *config = NULL;
    if (!daemon->manager)
        return G_SOURCE_CONTINUE;
    int r = config_load(daemon->config_path, daemon->flags, &config, &error)
                ?: manager_reconfigure(daemon->manager, config, &error);
    if (r < 0) {
        log_line(LOG_ERR, "keeping the old settings: %s", error->message);
    } else if (r > 0) {
        log_line(LOG_INFO, "the new settings take effect when the runs in progress have ended");
    } else {
        log_line(LOG_INFO, "reloaded the settings");
        announce(config);
    }
    return G_SOURCE_CONTINUE;
}

static void on_store_gone(void *context) {
    struct daemon *daemon = context;
    struct store *store = manager_store(daemon->manager);
    log_line(LOG_ERR, "the store %s was deleted or moved%s", store->path,
             daemon->is_private ? "" : "; starting a new one");
    daemon->max_size = store->max_size;
    daemon->is_stopping |= daemon->is_private;
    store_restore_marker(store);
    g_main_loop_quit(daemon->loop);
}

static void prepare_process(const struct daemon *daemon) {
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (daemon->is_private) /* the socket is inherited from another service */
        g_unsetenv("NOTIFY_SOCKET");
    umask(S_IRWXO);
    if (!daemon->is_verbose)
        libbpf_set_print(NULL);
    fd_raise_limit();
    priority_raise();
    g_main_context_set_poll_func(NULL, inversion_guard_poll);
}

/* Takes over `config`. Returns when the daemon is to stop, or the store is gone. */
static int serve_store(struct daemon *daemon, struct config *config, GError **error) {
    config->is_private = daemon->is_private;
    config->max_size = config->max_size ?: daemon->max_size;
    g_autoptr(manager) manager = NULL;
    g_autoptr(server) server = NULL;
    int r = manager_new(config, &manager, error);
    if (r == 0)
        r = server_new(manager, daemon->is_private ? on_stop : NULL, daemon, &server, error);
    if (r < 0)
        return r;
    g_autoptr(store_watch) watch = store_watch_new(manager_store(manager), on_store_gone, daemon);
    if (!daemon->is_private)
        announce(config);
    daemon->manager = manager;
    g_main_loop_run(daemon->loop);
    daemon->manager = NULL;
    if (daemon->is_stopping)
        notify_send("STOPPING=1");
    return 0;
}

/* A run may have started a private daemon at the path meanwhile. */
static int serve_new_store(struct daemon *daemon, GError **error) {
    struct config *config = NULL;
    int r = config_load(daemon->config_path, daemon->flags, &config, error) ?: serve_store(daemon, config, error);
    if (r != -EBUSY)
        return r;
    g_clear_error(error);
    g_timeout_add_seconds(1, on_retry, daemon->loop);
    g_main_loop_run(daemon->loop);
    return 0;
}

static int serve(struct daemon *daemon, GError **error) {
    struct config *config = NULL;
    int r = config_load(daemon->config_path, daemon->flags, &config, error);
    if (r < 0)
        return r;
    if (daemon->wants_check) {
        r = config_check_host(config, error);
        config_free(config);
        return r;
    }
    prepare_process(daemon);
    g_autoptr(GMainLoop) loop = g_main_loop_new(NULL, FALSE);
    daemon->loop = loop;
    g_unix_signal_add(SIGTERM, daemon->is_private ? on_cancel : on_stop, daemon);
    g_unix_signal_add(SIGINT, daemon->is_private ? on_cancel : on_stop, daemon);
    g_unix_signal_add(SIGHUP, daemon->is_private ? on_cancel : on_reload, daemon);
    uint64_t watchdog_us = notify_watchdog_us();
    if (watchdog_us)
        g_timeout_add((unsigned)(watchdog_us / 1000 / WATCHDOG_PINGS), on_watchdog, NULL);
    r = serve_store(daemon, config, error);
    while (r == 0 && !daemon->is_stopping)
        r = serve_new_store(daemon, error);
    return r;
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8");
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) flags = g_ptr_array_new_with_free_func(g_free);
    struct daemon daemon = {.flags = flags};
    int r = parse_flags(&daemon, argc, argv, &error);
    if (r == 0 && daemon.wants_version)
        puts("ringsided " RINGSIDE_VERSION);
    else if (r == 0 && !daemon.wants_description)
        r = serve(&daemon, &error);
    g_free(daemon.config_path);
    if (r == 0)
        return EXIT_SUCCESS;
    log_line(LOG_ERR, "%s", error->message);
    return r == -ERROR_USAGE ? EXIT_USAGE : r == -EBUSY && daemon.is_private ? EXIT_STORE_BUSY : EXIT_FAILURE;
}
