#include "terminal.h"

const char *tmux(const char *const *arguments) {
    struct child *client = own(child_start_joined(ARGS("tmux", "-uNS", path_join(scratch, "tmux")), arguments));
    return succeed(client)->out;
}

void terminal_start(void) {
    need_program("tmux");
    g_autofree char *folder = g_path_get_dirname(path_ringside());
    const char *socket = path_join(scratch, "tmux");
    own(child_start(ARGS("tmux", "-uDS", socket, "-f", "/dev/null"), NULL));
    for (gint64 since_us = g_get_monotonic_time();
         own(child_run(ARGS("tmux", "-NS", socket, "list-sessions")))->status;)
        cr_assert(keep_waiting(since_us), "tmux did not start");
    TMUX("new-session", "-d", "-x", "80", "-y", "24", "-c", scratch, "env",
         text_of("PATH=%s:%s", folder, g_getenv("PATH")), text_of("RINGSIDE_STORE=%s", store), "PS1=ready> ",
         "HISTFILE=/dev/null", "bash", "--norc");
    terminal_await("^ready>");
}

void terminal_type(const char *line) {
    TMUX("send-keys", "-l", line);
    TMUX("send-keys", "Enter");
}

const char *terminal_await(const char *pattern) {
    for (gint64 since_us = g_get_monotonic_time();; g_usleep(G_USEC_PER_SEC / 20)) {
        g_autoptr(child) client = child_run(ARGS("tmux", "-uNS", path_join(scratch, "tmux"), "capture-pane", "-p"));
        if (g_regex_match_simple(pattern, client->out, G_REGEX_MULTILINE, 0))
            return text_of("%s", client->out);
        cr_assert(keep_waiting(since_us), "no '%s' on the screen:\n%s", pattern, client->out);
    }
}
