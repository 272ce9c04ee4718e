#include "cli/remote/ssh_connection.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "query/answer/request.h"

#define DEFAULT_TIMEOUT_NS (60 * NS_PER_S)
#define TIMEOUT_MAX_NS (NS_PER_S * 3600 * 24)
#define EXIT_WAIT_NS NS_PER_S
#define CORRECTED_FROM_NS (100 * NS_PER_MS)
#define WALL_MAX_NS (INT64_C(1) << 62)
enum {
    CLOCK_READINGS = 2,
    EXIT_POLL_US = 200,
    EXIT_NOT_FOUND = 127,
    EXIT_SSH_FAILED = 255
};

int link_check_flags(json_object *request, int64_t *ret_timeout_ns, GError **error) {
    json_object *options = doc_get(request, "ssh-option");
    for (size_t i = 0; i < doc_length(options); i++)
        if (!g_regex_match_simple("^[A-Za-z]\\w*=", json_object_get_string(doc_at(options, i)), G_REGEX_RAW, 0))
            return error_set(error, ERROR_USAGE, "--ssh-option: '%s' is not KEY=VALUE",
                             json_object_get_string(doc_at(options, i)));
    *ret_timeout_ns = DEFAULT_TIMEOUT_NS;
    int r = request_duration(request, "timeout", ret_timeout_ns, error);
    if (r == 0 && (*ret_timeout_ns <= 0 || *ret_timeout_ns > TIMEOUT_MAX_NS))
        return error_set(error, ERROR_USAGE, "--timeout: '%s' is not above 0 and within a day",
                         doc_string(request, "timeout"));
    return r;
}

bool link_may_prompt(json_object *request, unsigned host_count) {
    json_object *options = doc_get(request, "ssh-option");
    for (size_t i = 0; i < doc_length(options); i++)
        if (g_regex_match_simple("^BatchMode=", json_object_get_string(doc_at(options, i)),
                                 G_REGEX_RAW | G_REGEX_CASELESS, 0))
            return g_ascii_strcasecmp(json_object_get_string(doc_at(options, i)), "BatchMode=yes") != 0;
    return host_count == 1 && isatty(STDIN_FILENO);
}

/* The live view blocks signals, and a child would inherit that. */
static void unblock_signals(void *unused) {
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* Only the program's path meets the remote shell. All else travels in messages. ssh takes an option's first value. */
static GStrv ssh_arguments(const struct host *host, json_object *request, bool may_prompt) {
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_add_many(arguments, "ssh", "-T", NULL);
    if (host->user)
        g_strv_builder_add_many(arguments, "-l", host->user, NULL);
    if (host->port)
        g_strv_builder_add_many(arguments, "-p", host->port, NULL);
    json_object *options = doc_get(request, "ssh-option");
    for (size_t i = 0; i < doc_length(options); i++)
        g_strv_builder_add_many(arguments, "-o", json_object_get_string(doc_at(options, i)), NULL);
    if (doc_string(request, "identity"))
        g_strv_builder_add_many(arguments, "-i", doc_string(request, "identity"), "-o", "IdentitiesOnly=yes", NULL);
    if (!may_prompt)
        g_strv_builder_add_many(arguments, "-o", "BatchMode=yes", NULL);
    const char *path = doc_string(request, "remote-path") ?: "ringside";
    bool is_at_home = g_str_has_prefix(path, "~/");
    g_autofree char *quoted = g_shell_quote(path + (is_at_home ? 2 : 0));
    g_autofree char *command = g_strconcat(is_at_home ? "~/" : "", quoted, " serve", NULL);
    /* As for scp: what the user's config sets up for a login is not wanted here. */
    g_strv_builder_add_many(arguments, "-o", "RemoteCommand=none", "-o", "ClearAllForwardings=yes", "--", host->name,
                            command, NULL);
    return g_strv_builder_end(arguments);
}

static int start_ssh(struct link *link, json_object *request, bool may_prompt) {
    g_auto(GStrv) arguments = ssh_arguments(link->host, request, may_prompt);
    struct channel *channel = &link->channel;
    g_autoptr(GError) cause = NULL;
    if (!g_spawn_async_with_pipes(
            NULL, arguments, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CLOEXEC_PIPES,
            unblock_signals, NULL, &link->ssh, &channel->out_fd, &channel->in_fd, &channel->log_fd, &cause))
        return error_set(&link->failure, ENOEXEC, "cannot run ssh: %s", cause->message);
    return 0;
}

/* Returns ssh's exit status, or -1 if it had to be killed. */
static int end_ssh(struct link *link, int64_t wait_ns) {
    int status = -1;
    fd_close(&link->channel.out_fd);
    fd_close(&link->channel.in_fd);
    for (int64_t end_ns = clock_now_ns() + wait_ns; link->ssh && waitpid(link->ssh, &status, WNOHANG) == 0;
         g_usleep(EXIT_POLL_US))
        if (clock_now_ns() >= end_ns)
            kill(link->ssh, SIGKILL);
    link->ssh = 0;
    channel_read_log(&link->channel);
    fd_close(&link->channel.log_fd);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* Where the far end went away, ssh's last words say why. */
static int explain(struct link *link, int r) {
    int status = end_ssh(link, r == -EPIPE ? EXIT_WAIT_NS : 0);
    if (r != -EPIPE && r != -ETIMEDOUT)
        return r;
    g_clear_error(&link->failure);
    g_autofree char *timeout = format_duration(link->timeout_ns);
    if (r == -ETIMEDOUT)
        return error_set(&link->failure, ETIMEDOUT, "no answer within %s; --timeout waits longer", timeout);
    g_auto(GStrv) lines = text_split_lines(g_strstrip(link->channel.log));
    const char *last = lines[0] ? lines[g_strv_length(lines) - 1] : "";
    if (status == EXIT_NOT_FOUND)
        return error_set(&link->failure, ENOENT, "ringside was not found there (%s); install it, or use --remote-path",
                         last);
    if (strstr(last, "unknown command 'serve'"))
        return error_set(&link->failure, EPROTO, "its ringside is of an older version, without 'serve'; upgrade it");
    if (status == EXIT_SSH_FAILED && *last)
        return error_set(&link->failure, EPIPE, "%s", last);
    return error_set(&link->failure, EPIPE, "%s%s%s",
                     link->has_greeted ? "the connection ended before the answer did"
                                       : "what ssh ran there ended without ringside's greeting",
                     *last ? "; the last line on its stderr was: " : "", last);
}

int link_send(struct link *link, enum message_type type, json_object *message) {
    if (link->failure)
        return -link->failure->code;
    int r = channel_send(&link->channel, type, message, &link->failure);
    return r < 0 ? explain(link, r) : 0;
}

int link_receive(struct link *link, json_object **ret_message) {
    if (link->failure)
        return -link->failure->code;
    g_autoptr(json_object) message = NULL;
    int type = channel_receive(&link->channel, &message, &link->failure);
    if (type < 0)
        return explain(link, type);
    if (type == MESSAGE_DONE && doc_string(message, "error"))
        return error_set(&link->failure, doc_bool(message, "usage") ? ERROR_USAGE : EREMOTEIO, "%s",
                         doc_string(message, "error"));
    *ret_message = g_steal_pointer(&message);
    return type;
}

/* The reading with the shortest round trip is the surest. */
static int read_clock(struct link *link) {
    g_autoptr(json_object) question = json_object_new_object(), reply = NULL;
    int64_t sent_ns = clock_read_ns(CLOCK_REALTIME);
    int r = link_send(link, MESSAGE_CLOCK, question) ?: link_receive(link, &reply);
    if (r < 0)
        return r;
    if (r != MESSAGE_CLOCK)
        return error_set(&link->failure, EPROTO, "it did not tell its time when asked");
    int64_t trip_ns = clock_read_ns(CLOCK_REALTIME) - sent_ns;
    if (link->greeting && trip_ns >= link->trip_ns)
        return 0;
    link->trip_ns = trip_ns;
    link->offset_ns = CLAMP(doc_int(reply, "time_ns"), 0, WALL_MAX_NS) - (sent_ns + trip_ns / 2);
    json_object_put(link->greeting);
    link->greeting = g_steal_pointer(&reply);
    return 0;
}

int link_open(struct link *link, json_object *request, bool may_prompt) {
    link->channel = (struct channel){-1, -1, -1, clock_now_ns() + link->timeout_ns, .stop_fd = link->stop_fd};
    int r = start_ssh(link, request, may_prompt);
    if (r != 0)
        return r;
    r = channel_await_greeting(&link->channel, &link->failure);
    if (r != 0)
        return explain(link, r);
    link->has_greeted = true;
    /* A banner is not the cause of a later failure. */
    channel_read_log(&link->channel);
    *link->channel.log = '\0';
    for (int i = 0; r == 0 && i < CLOCK_READINGS; i++)
        r = read_clock(link);
    return r;
}

int64_t link_correction_ns(const struct link *link) {
    return ABS(link->offset_ns) > MAX(CORRECTED_FROM_NS, link->trip_ns) ? link->offset_ns : 0;
}

void link_close(struct link *link) {
    end_ssh(link, EXIT_WAIT_NS);
    bytes_clear(&link->channel.received);
}
