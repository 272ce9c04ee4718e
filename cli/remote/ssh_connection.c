#include "cli/remote/ssh_connection.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"

#define TIMEOUT_MAX_NS (NS_PER_S * 3600 * 24)
#define EXIT_WAIT_NS NS_PER_S
#define CORRECTION_MIN_NS (100 * NS_PER_MS)
#define WALL_MAX_NS (INT64_C(1) << 62)
enum {
    CLOCK_READINGS = 2,
    EXIT_POLL_US = 200,
    EXIT_NOT_FOUND = 127,
    EXIT_SSH_FAILED = 255
};

int ssh_connection_check_flags(const struct options *options, GError **error) {
    for (const char *const *option = options->remote.ssh_options; option && *option; option++)
        if (!g_regex_match_simple("^[A-Za-z]\\w*=", *option, G_REGEX_RAW, 0))
            return error_set(error, ERROR_USAGE, "--ssh-option: '%s' is not KEY=VALUE", *option);
    if (options->remote.timeout_ns <= 0 || options->remote.timeout_ns > TIMEOUT_MAX_NS)
        return error_set(error, ERROR_USAGE, "--timeout: '%s' is not above 0 and within a day",
                         options_text(options, "timeout"));
    return 0;
}

bool ssh_connection_may_prompt(const struct options *options, unsigned host_count) {
    for (const char *const *option = options->remote.ssh_options; option && *option; option++)
        if (g_regex_match_simple("^BatchMode=", *option, G_REGEX_RAW | G_REGEX_CASELESS, 0))
            return g_ascii_strcasecmp(*option, "BatchMode=yes") != 0;
    return host_count == 1 && isatty(STDIN_FILENO);
}

/* The live view blocks signals, and a child would inherit that. */
static void unblock_signals(void *unused) {
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The remote shell sees only the program's path; all else travels in messages. ssh uses an option's first value. */
static GStrv ssh_arguments(const struct host *host, const struct options *options, bool may_prompt) {
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, "ssh", "-T", NULL);
    if (host->user)
        g_strv_builder_add_many(arguments, "-l", host->user, NULL);
    if (host->port)
        g_strv_builder_add_many(arguments, "-p", host->port, NULL);
    for (const char *const *option = options->remote.ssh_options; option && *option; option++)
        g_strv_builder_add_many(arguments, "-o", *option, NULL);
    if (options->remote.identity)
        g_strv_builder_add_many(arguments, "-i", options->remote.identity, "-o", "IdentitiesOnly=yes", NULL);
    if (!may_prompt)
        g_strv_builder_add_many(arguments, "-o", "BatchMode=yes", NULL);
    const char *path = options->remote.program;
    bool is_at_home = g_str_has_prefix(path, "~/");
    g_autofree char *quoted = g_shell_quote(path + (is_at_home ? 2 : 0));
    g_autofree char *command = g_strconcat(is_at_home ? "~/" : "", quoted, " serve", NULL);
    /* As for scp: what the user's config sets up for a login is not wanted here. */
    g_strv_builder_add_many(arguments, "-o", "RemoteCommand=none", "-o", "ClearAllForwardings=yes", "--", host->name,
                            command, NULL);
    return g_strv_builder_end(arguments);
}

static int start_ssh(struct ssh_connection *connection, const struct options *options, bool may_prompt) {
    g_auto(GStrv) arguments = ssh_arguments(connection->host, options, may_prompt);
    struct channel *channel = &connection->channel;
    g_autoptr(GError) cause = NULL;
    if (!g_spawn_async_with_pipes(
            NULL, arguments, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES,
            unblock_signals, NULL, &connection->ssh, &channel->out_fd, &channel->in_fd, &channel->log_fd, &cause))
        return error_set(&connection->failure, ENOEXEC, "cannot run ssh: %s", cause->message);
    return 0;
}

/* Returns ssh's exit status, or -1 if it had to be killed. */
static int end_ssh(struct ssh_connection *connection, int64_t wait_ns) {
    int status = -1;
    fd_close(&connection->channel.out_fd);
    fd_close(&connection->channel.in_fd);
    for (int64_t end_ns = clock_now_ns() + wait_ns; connection->ssh && waitpid(connection->ssh, &status, WNOHANG) == 0;
         g_usleep(EXIT_POLL_US))
        if (clock_now_ns() >= end_ns)
            kill(connection->ssh, SIGKILL);
    connection->ssh = 0;
    remote_read_log(&connection->channel);
    fd_close(&connection->channel.log_fd);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* Ends ssh. If the remote end closed the connection, the last line of ssh's stderr gives the reason. */
static int diagnose_failure(struct ssh_connection *connection, int r) {
    int status = end_ssh(connection, r == -EPIPE ? EXIT_WAIT_NS : 0);
    if (r != -EPIPE && r != -ETIMEDOUT)
        return r;
    g_clear_error(&connection->failure);
    g_autofree char *timeout = format_duration(connection->timeout_ns);
    if (r == -ETIMEDOUT)
        return error_set(&connection->failure, ETIMEDOUT, "no answer within %s; --timeout waits longer", timeout);
    g_auto(GStrv) lines = text_split_lines(g_strstrip(connection->channel.log));
    const char *last = lines[0] ? lines[g_strv_length(lines) - 1] : "";
    if (status == EXIT_NOT_FOUND)
        return error_set(&connection->failure, ENOENT,
                         "ringside was not found there (%s); install it, or use --remote-path", last);
    if (strstr(last, "unknown command 'serve'"))
        return error_set(&connection->failure, EPROTO,
                         "its ringside is of an older version, without 'serve'; upgrade it");
    if (status == EXIT_SSH_FAILED && *last)
        return error_set(&connection->failure, EPIPE, "%s", last);
    return error_set(&connection->failure, EPIPE, "%s%s%s",
                     connection->has_greeted ? "the connection ended before the answer did"
                                             : "what ssh ran there ended without ringside's greeting",
                     *last ? "; the last line on its stderr was: " : "", last);
}

int ssh_connection_send(struct ssh_connection *connection, enum message_type type, json_object *message) {
    if (connection->failure)
        return -connection->failure->code;
    int r = remote_send(&connection->channel, type, message, &connection->failure);
    return r < 0 ? diagnose_failure(connection, r) : 0;
}

int ssh_connection_receive(struct ssh_connection *connection, json_object **ret_message) {
    if (connection->failure)
        return -connection->failure->code;
    g_autoptr(json_object) message = NULL;
    int type = remote_receive(&connection->channel, &message, &connection->failure);
    if (type < 0)
        return diagnose_failure(connection, type);
    if (type == MESSAGE_DONE && doc_string(message, "error"))
        return error_set(&connection->failure, doc_bool(message, "usage") ? ERROR_USAGE : EREMOTEIO, "%s",
                         doc_string(message, "error"));
    *ret_message = g_steal_pointer(&message);
    return type;
}

/* The reading with the shortest round trip is the most accurate. */
static int read_clock(struct ssh_connection *connection) {
    g_autoptr(json_object) question = json_object_new_object(), reply = NULL;
    int64_t sent_ns = clock_read_ns(CLOCK_REALTIME);
    int r = ssh_connection_send(connection, MESSAGE_CLOCK, question) ?: ssh_connection_receive(connection, &reply);
    if (r < 0)
        return r;
    if (r != MESSAGE_CLOCK)
        return error_set(&connection->failure, EPROTO, "it did not tell its time when asked");
    int64_t round_trip_ns = clock_read_ns(CLOCK_REALTIME) - sent_ns;
    if (connection->clock_reply && round_trip_ns >= connection->round_trip_ns)
        return 0;
    connection->round_trip_ns = round_trip_ns;
    connection->offset_ns = CLAMP(doc_int(reply, "time_ns"), 0, WALL_MAX_NS) - (sent_ns + round_trip_ns / 2);
    json_object_put(connection->clock_reply);
    connection->clock_reply = g_steal_pointer(&reply);
    return 0;
}

int ssh_connection_open(struct ssh_connection *connection, const struct options *options, bool may_prompt) {
    connection->channel =
        (struct channel){-1, -1, -1, clock_now_ns() + connection->timeout_ns, .stop_fd = connection->stop_fd};
    int r = start_ssh(connection, options, may_prompt);
    if (r != 0)
        return r;
    r = remote_await_greeting(&connection->channel, &connection->failure);
    if (r != 0)
        return diagnose_failure(connection, r);
    connection->has_greeted = true;
    /* A banner is not the cause of a later failure. */
    remote_read_log(&connection->channel);
    *connection->channel.log = '\0';
    for (int i = 0; r == 0 && i < CLOCK_READINGS; i++)
        r = read_clock(connection);
    return r;
}

int64_t ssh_connection_correction_ns(const struct ssh_connection *connection) {
    return ABS(connection->offset_ns) > MAX(CORRECTION_MIN_NS, connection->round_trip_ns) ? connection->offset_ns : 0;
}

void ssh_connection_close(struct ssh_connection *connection) {
    end_ssh(connection, EXIT_WAIT_NS);
    bytes_clear(&connection->channel.received);
}
