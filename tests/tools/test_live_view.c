/* top --live, as a terminal shows it. */
#include <fcntl.h>
#include <stdio.h>

#include "base/fd.h"
#include "common/terminal.h"
#include "wire/remote_protocol.h"

SUITE(live_view);

static void expect_screen_modes(const char *alternate_cursor_wrap) {
    cr_expect_str_eq(TMUX("display", "-p", "#{alternate_on}#{cursor_flag}#{wrap_flag}"),
                     text_of("%s\n", alternate_cursor_wrap));
}

Test(live_view, misuse_is_refused) {
    expect_refusal(RINGSIDE("top", "--live"), 2, "needs a terminal");
    expect_refusal(RINGSIDE("top", "--live", "--json"), 2, "exclude each other");
    expect_refusal(RINGSIDE("top", "--live", "--interval", "0"), 2, "--interval");
    expect_refusal(RINGSIDE("top", "--live", "--window", "1h"), 2, "--window");
    expect_refusal(RINGSIDE("top", "--interval", "1s"), 2, "goes with --live");
    terminal_start();
    terminal_type("ringside top --live --by colour; echo status $?");
    terminal_await("'colour' is not one of(?s).*^status 2");
}

Test(live_view, follows_a_daemon_and_keeps_names_as_text) {
    need_recording();
    terminal_start();
    terminal_type("ringside top --live --interval 200ms --by thread,function --comm 'evil*'");
    terminal_await("no daemon is recording");
    struct child *daemon = start_daemon(NULL);
    own(child_start(ARGS("env", "THREAD_NAME=evil\033[2J\n\xff", path_workload("named"), "100"), NULL));
    const char *screen = terminal_await("evil\\\\x1b\\[2J\\\\x0a");
    cr_expect(strstr(screen, "Selected: ") && strstr(screen, "DELAY P99"), "%s", screen);
    stop_daemon(daemon);
    terminal_await("no daemon is recording");
    TMUX("send-keys", "q");
    terminal_await("^ready> ?$");
    terminal_type("ringside top --live --pid 4194303 --window 2s");
    terminal_await("no daemon is recording");
}

Test(live_view, gives_the_terminal_back_however_it_ends) {
    terminal_start();
    /* An interactive shell would repair the modes itself. */
    write_script("view", "trap : INT; before=$(stty -g)\nsh -c 'echo $$ >pid; exec ringside top --live'\n"
                         "status=$?; [ \"$before\" = \"$(stty -g)\" ] && echo \"restored $status\"");
    static const struct {
        const char *key;
        int signal;
    } endings[] = {{"q"}, {"C-c"}, {NULL, SIGTERM}, {NULL, SIGHUP}};
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
        terminal_type("clear; ./view");
        terminal_await("q quits");
        expect_screen_modes("100");
        if (endings[i].key)
            TMUX("send-keys", endings[i].key);
        else
            shell(text_of("kill -%d $(cat pid)", endings[i].signal));
        terminal_await(text_of("^restored %d\nready>", endings[i].key ? 0 : 128 + endings[i].signal));
        expect_screen_modes("011");
    }
    terminal_type("ringside top --live");
    terminal_await("q quits");
    TMUX("send-keys", "C-z");
    terminal_await("Stopped");
    expect_screen_modes("011");
    terminal_type("fg; echo status $?");
    terminal_await("q quits");
    TMUX("send-keys", "q");
    terminal_await("^status 0");
    terminal_type("clear; set -b; ringside top --live &");
    terminal_await("Stopped");
    terminal_type("kill %1");
    terminal_await("Terminated");
    expect_screen_modes("011");
}

/* What a server with so many cores would send: the even ones are idle, and the odd ones full. */
static void write_conversation(int cores) {
    auto_fd int fd = open(path_join(scratch, "conversation"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    dprintf(fd, CHANNEL_GREETING "%d\n", WIRE_VERSION);
    struct channel channel = {.out_fd = fd};
    for (int i = 0; i < 2; i++)
        remote_send(&channel, MESSAGE_CLOCK, parsed("{}"), NULL);
    json_object *message =
        parsed("{\"rows\": [{\"recording\": true, \"lost_events\": 3, \"notes\": [\"\\u001b[2Jodd\", null],"
               "\"code\": [{\"f\": \"hottest\"}, 7], \"columns\": [{\"key\": \"f\", \"title\": \"F\"}, 7]}]}");
    json_object *list = doc_add_list(doc_at(doc_get(message, "rows"), 0), "cores");
    for (int cpu = 0; cpu < cores; cpu++) {
        json_object *core = doc_append_map(list);
        doc_set_int(core, "cpu", cpu);
        doc_set_double(core, "load", cpu % 2);
    }
    remote_send(&channel, MESSAGE_ROWS, message, NULL);
}

Test(live_view, many_cores_fit_any_size) {
    write_conversation(256);
    write_script("ssh", "cat conversation; exec cat 3>&1 >/dev/null");
    terminal_start();
    terminal_type("PATH=$PWD:$PATH ringside top --live --host big.invalid");
    const char *screen = terminal_await("^ 192( (\\.#){4}){8}$(?s).*^hottest$.*q quits");
    cr_expect(strstr(screen, "128.0 of 256 CPUs busy") && strstr(screen, "EVENTS WERE LOST") &&
                  strstr(screen, "\\x1b[2Jodd"),
              "%s", screen);
    TMUX("resize-window", "-x", "50", "-y", "12");
    terminal_await("busiest of each 4(?s).*^hottest$.*^q quits\\n\\z");
    TMUX("resize-window", "-x", "2", "-y", "1");
    terminal_await("\\Ab>\\n\\z");
    TMUX("resize-window", "-x", "400", "-y", "120");
    terminal_await(" 255 #{10} 100.0%");
    terminal_await("AS OF \\d+ s AGO");
    TMUX("send-keys", "q");
    terminal_await("^ready> ?$");
}

Test(live_view, hosts_are_logged_in_to_once_and_may_be_read_only) {
    need_recording();
    need_sshd();
    const char *port = NULL;
    g_auto(GStrv) flags = NULL;
    own(sshd_start(scratch, &port, &flags));
    start_daemon(NULL);
    const char *forced =
        write_script("forced", text_of("echo $$ >>'%s/logins'; exec '%s' serve --read-only --store '%s'", scratch,
                                       path_ringside(), store));
    write_file("authorized_keys",
               text_of("restrict,command=\"%s\" %s", forced, read_file(path_join(scratch, "key.pub"))));
    g_autofree char *quoted = g_strjoinv("' '", flags);
    write_file("hosts", text_of("near=127.0.0.1:%s\nwrong=127.0.0.1:%s store=/elsewhere\n", port, port));
    write_script("view", text_of("ringside top --live --interval 200ms --comm named --hosts hosts '%s'; echo status $?",
                                 quoted));
    terminal_start();
    terminal_type("./view");
    terminal_await("\\(near\\): the last(?s).*No samples.*\\(wrong\\): this access is read-only");
    own(child_start(ARGS(path_workload("named"), "100"), NULL));
    terminal_await("% .* named +\\w+$");
    cr_expect_str_eq(shell("wc -l <logins")->out, "2\n");
    TMUX("send-keys", "n", "n");
    terminal_await("\\A.*\\(wrong\\)");
    TMUX("send-keys", "q");
    terminal_await("^status 4");
}
